"""prefixlint."""
