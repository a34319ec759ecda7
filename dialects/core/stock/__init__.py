"""Ops that are written as xDSL's own IRDL classes, as most users' are."""
