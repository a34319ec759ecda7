"""Mutants that compute what the right code does. Each pattern is of a mutant's whole name."""

EQUIVALENT = {}
