"""One module a command. Each exposes `command`, and imports what it needs only when it runs."""
