"""Changes to text that keep a file as its author wrote it."""
