"""Once a call's shapes are known, shape arithmetic becomes constants, and the other ops get static types."""

from ..engine.driver import RuleSet
from ..engine.lowering import Lowering
from . import folding, regions, retyping

LOWERING = Lowering(RuleSet.of(folding, retyping, regions))
