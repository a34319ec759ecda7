"""The `stablehlo-simplify` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter

from ....dialects.core.structure import erase_dead
from ....dialects.core.types import view
from ....dialects.core.xdsl_private import operand_values
from ....dialects.stablehlo.quant import quantization
from ...engine.driver import RuleSet
from ...engine.screening import Screened
from .. import refinement
from . import algebra, control, fast_math, folding, shapes


class _Unquantized(Screened):
    """A stored 0 or 1 stands for another number in a quantized tensor, so no rule holds for those."""

    def rewrite_once(self, op: Operation, rewriter: PatternRewriter) -> str | None:
        for value in (*operand_values(op), *op.results):
            if quantization(view(value.type)):
                return None
        return super().rewrite_once(op, rewriter)


_ALWAYS = RuleSet(folding.RULES, RuleSet.of(algebra, shapes, control), refinement.STATIC_FORMS)
EXACT = _Unquantized(_ALWAYS, fast_math.ON_INTEGERS)
FAST_MATH = _Unquantized(_ALWAYS, RuleSet.of(fast_math))


@dataclass(frozen=True)
class SimplifyPass(ModulePass):
    """Fold constants and simplify StableHLO; {fast_math=true} may change NaN, infinities and signed zeros."""

    name = "stablehlo-simplify"
    fast_math: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rules = FAST_MATH if self.fast_math else EXACT
        erase_dead(op)
        # A rule declines while a value has other users, and those may be dead by the end of a round.
        while rules.apply(op) and erase_dead(op):
            pass
