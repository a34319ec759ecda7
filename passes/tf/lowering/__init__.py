"""TensorFlow to StableHLO, for static shapes."""

from ...engine.driver import RuleSet
from ...engine.lowering import Lowering
from . import (
    control,
    conversions,
    elementwise,
    images,
    indexing,
    linear,
    lists,
    random,
    reductions,
    shapes,
    strings,
)

__all__ = ["LOWERING"]

LOWERING = Lowering(
    RuleSet.of(
        strings,
        control,
        conversions,
        elementwise,
        shapes,
        indexing,
        reductions,
        linear,
        lists,
        images,
        random,
    ),
    elementwise.TABLE,
)
