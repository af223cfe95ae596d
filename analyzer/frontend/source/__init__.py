"""Finds, loads, decodes and searches source files, without parsing them."""
