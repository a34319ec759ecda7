"""Runs on a grid of replicas and partitions."""
