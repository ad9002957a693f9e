"""Questions and answers in one SQLite file, searched with an error message and no network."""
