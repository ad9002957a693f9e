"""The ladder: what is tried next for a file that still fails."""
