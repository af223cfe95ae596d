"""From source files to conversations: source, syntax, index, slicing, tracing, compare."""

VERSION = "0.5.0"
