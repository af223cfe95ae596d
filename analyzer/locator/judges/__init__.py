"""Judges each located part where it stands, with no entry point."""
