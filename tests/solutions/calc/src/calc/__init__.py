"""A calculator with variables and functions."""
