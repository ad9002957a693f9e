"""What a model plans: a new spec, a split or a replan."""
