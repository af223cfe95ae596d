"""Models of library calls: what each does to the interpreter's abstract values."""
