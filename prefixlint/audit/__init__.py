"""Checks what was really sent, offline."""
