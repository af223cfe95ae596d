"""What is known about libraries: `catalog` lists their calls, and `models` simulates them for the interpreter."""
