"""Lowering once for all sizes, to StableHLO in the form that `jax.export` writes."""
