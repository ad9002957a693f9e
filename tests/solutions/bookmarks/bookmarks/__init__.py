"""A bookmark service over SQLite."""
