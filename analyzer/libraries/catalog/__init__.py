"""Tables of libraries' calls, which both the locator and the interpreter read."""
