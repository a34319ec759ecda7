"""Running StableHLO, to which the other dialects lower."""
