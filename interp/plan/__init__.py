"""Turns a region into one straight-line Python function."""
