"""The libcst pass: from text to the intermediate representation that the interpreter, the rules and the fixes read."""
