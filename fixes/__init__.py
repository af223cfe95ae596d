"""Rewrites a program into append-only form."""
