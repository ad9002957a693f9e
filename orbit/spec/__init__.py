"""Reading and validating `spec.json`."""
