"""The build loop and the states of its tasks."""
