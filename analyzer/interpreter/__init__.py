"""Runs a program on abstract values, and compares each request that it makes with the one before."""
