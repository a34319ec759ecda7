"""How to draw StableHLO and CHLO ops."""

from . import elementwise, indexing, linear, regions, shaping

__all__ = ["elementwise", "indexing", "linear", "regions", "shaping"]
