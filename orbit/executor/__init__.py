"""Asking a model for code: the prompt, reading the reply and mending it."""
