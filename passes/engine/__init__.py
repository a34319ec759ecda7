"""Rules, the drivers that apply them, and pipelines."""
