"""Decides which files and functions are worth reading."""
