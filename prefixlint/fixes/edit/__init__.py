"""Source edits that preserve a file's formatting."""
