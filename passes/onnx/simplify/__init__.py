"""Fewer ops for the same results. Each module has the rules of one family."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ....dialects import onnx
from ....dialects.core.sizes import remembering
from ....dialects.core.structure import erase_dead, walk
from ....dialects.onnx.definitions import NODE_NAME
from ...cse import CsePass
from ...engine.driver import RuleSet
from ...engine.screening import Screened
from ..folding import FOLDING
from ..refinement import returning_in_parts
from ..shapes import infer_shapes
from . import affine, control, gemm, idle, pairs, reshapes, sequences, sizes, slices, transposes

__all__ = ["SimplifyPass"]

LAYOUT = RuleSet(
    FOLDING, RuleSet.of(sizes, reshapes), transposes.drop_idle_transpose, transposes.merge_transposes
)
"""What shows the shape of a layer, and leaves its arithmetic as it is."""
GEMM = RuleSet.of(gemm)
RULES = RuleSet(
    dict.fromkeys(LAYOUT + RuleSet.of(idle, pairs, slices, transposes, affine, gemm, control, sequences))
)


def apply_and_merge(rules: RuleSet, ctx: Context, module: ModuleOp) -> None:
    """Merging equal ops shows the rules that two values are one, and the rules make ops equal."""
    rules = Screened(rules)
    while True:
        with remembering(), returning_in_parts(module):
            rules.apply(module)
        count = sum(1 for op in walk(module) if op.operands)
        CsePass().apply(ctx, module)
        if count == sum(1 for op in walk(module) if op.operands):
            return


@dataclass(frozen=True)
class SimplifyPass(ModulePass):
    """Remove and merge ONNX ops, and work out arithmetic on sizes. Results change only by rounding."""

    name = "onnx-simplify"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        erase_dead(op)
        infer_shapes(op)
        apply_and_merge(RULES, ctx, op)
        for constant in (each for each in walk(op) if each.name == onnx.Constant.name):
            constant.attributes.pop(NODE_NAME, None)  # so that it is saved as an initializer
