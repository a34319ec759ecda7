"""Looking inside a run: profiles, intermediate values and NaNs."""
