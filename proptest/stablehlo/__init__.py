"""Drawing and judging StableHLO."""
