"""Decides whether a rewritten program means what the original did."""
