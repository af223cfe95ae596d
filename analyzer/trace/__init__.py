"""Follows values through a program without running it."""
