"""The abstract values and heap of the interpreter, and how the states of two branches are joined."""
