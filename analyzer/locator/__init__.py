"""Finds the parts of a conversation: its requests, holders, passes, prompts and adapter."""
