"""Runs Python over abstract values."""
