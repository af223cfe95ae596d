"""Decides what to run, and records the requests."""
