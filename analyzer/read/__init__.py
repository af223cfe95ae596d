"""Turns a file into a small tree of plain data."""
