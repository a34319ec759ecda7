"""How to draw StableHLO and CHLO ops."""

from . import elementwise, indexing, linear, regions, shaping  # noqa: F401
