"""The front end: finds and parses a project's files, and resolves their names, types and calls."""
