"""Folders that are packages, imported through `sys.path` as if they were not."""
