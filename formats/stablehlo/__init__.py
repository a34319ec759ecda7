"""StableHLO's own files."""
