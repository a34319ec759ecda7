"""Passes over StableHLO. Importing this package loads none of them."""
