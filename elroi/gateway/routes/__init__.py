"""The gateway's routes. Whatever reads the disk or the database does so in a thread."""
