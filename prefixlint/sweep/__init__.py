"""Checks many repositories."""
