"""Checks captured requests."""
