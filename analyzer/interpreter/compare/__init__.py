"""Links requests into conversations and finds what changed between them."""
