"""What a hunt needs to know of StableHLO and XLA."""
