"""From whatever a model wrote to fills for a file's holes."""
