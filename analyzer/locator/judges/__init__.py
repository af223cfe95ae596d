"""Finds the edits in each located part of a conversation from its code alone, with no trace from an entry point."""
