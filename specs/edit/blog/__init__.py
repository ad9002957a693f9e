"""Addresses for the posts of a blog."""
