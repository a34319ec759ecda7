"""How to draw StableHLO and CHLO ops."""

from . import computed, elementwise, indexing, linear, regions, shaping  # noqa: F401
