"""Reductions by key, of dicts and of Arrow data."""
