"""From source files to conversations: select, read, trace, compare."""

VERSION = "0.1.0"
