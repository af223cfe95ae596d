"""Runs the interpreter from the entry points of each call chain, and collects the traces."""
