"""Paths to texts."""
