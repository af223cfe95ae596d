"""Facts about the Messages API."""
