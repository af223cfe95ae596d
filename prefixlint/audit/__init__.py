"""`prefixlint audit`: finds prefix edits in recorded API traffic, offline."""
