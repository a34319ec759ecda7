"""Drawing and judging `arith`, `math`, `tensor`, `scf` and `shape`."""
