"""How to draw ONNX ops. Importing a module registers its generators."""

from . import (
    classic,
    control,
    custom,
    elementwise,
    estimators,
    fusions,
    host,
    indexing,
    layers,
    reductions,
    sampling,
    shaping,
    standard,
)

__all__ = [
    "classic",
    "control",
    "custom",
    "elementwise",
    "estimators",
    "fusions",
    "host",
    "indexing",
    "layers",
    "reductions",
    "sampling",
    "shaping",
    "standard",
]
