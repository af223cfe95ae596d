"""The fixes, by rule."""
