"""What is lowered before StableHLO runs: dynamic shapes, quantized arithmetic, and ops made of others."""

from xdsl.ir import Operation

from ...dialects.core.attributes import to_python
from ..engine.driver import RuleSet
from ..engine.lowering import Lowering
from . import expansions, manual, quantized, refinement, regions
from .chlo import structured

_ALWAYS = RuleSet.of(structured, expansions, refinement)
LOWERING = Lowering(quantized.RULES, manual.RULES, _ALWAYS, regions.RULES)
REWRITTEN = {name for rule in _ALWAYS for name in getattr(rule, "roots", ())}


def needs_lowering(op: Operation) -> bool:
    """Whether an op has no kernel as it stands, even if its shapes are static."""
    if op.name == "stablehlo.custom_call":
        is_dynamic = "indices_of_shape_operands" in op.attributes
        is_rewritten = to_python(op.properties["call_target_name"]) in refinement.TARGETS
        return is_dynamic or is_rewritten or manual.lacks_its_tiles(op)
    return op.name in REWRITTEN or quantized.computes_on_quantized(op) or regions.names_a_mesh(op)
