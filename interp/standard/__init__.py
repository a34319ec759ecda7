"""Running `arith`, `math`, `tensor`, `scf` and `shape`."""
