"""This folder goes on the command's `PYTHONPATH`, so it holds nothing that could shadow a module."""
