"""From source files to conversations: select, read, trace, compare."""

VERSION = "0.2.0"
