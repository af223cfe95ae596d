"""Watches a program as it runs: `prefixlint run` and the pytest plugin."""
