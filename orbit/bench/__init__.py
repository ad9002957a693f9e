"""`orbit bench`: the same tasks and model through several harnesses, metered and scored alike."""
