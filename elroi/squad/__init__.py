"""What a squad is: its schema, its files, and the formats that convert to it."""
