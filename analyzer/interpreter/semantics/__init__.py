"""The semantics of Python's statements, expressions and built-ins over abstract values."""
