"""The libcst pass: text to a small tree."""
