"""Lowering `arith`, `math`, `tensor`, `scf` and `shape`."""
