"""Looks for the faults of optimizers that were not written with passwright."""
