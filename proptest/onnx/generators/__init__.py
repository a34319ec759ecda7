"""How to draw ONNX ops. Importing a module registers its generators."""

from . import (  # noqa: F401
    classic,
    computed,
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
