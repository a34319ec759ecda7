"""Spelled-out layers as single ops. Each module has the rules of one family."""

from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ....dialects.core.sizes import remembering
from ....dialects.onnx.versions import can_raise_opset
from ...cse import CsePass
from ...engine.driver import RuleSet
from ..folding import FOLDING
from ..shapes import infer_shapes
from . import activations, attention, layout, linear, microsoft, microsoft_linear, normalization

__all__ = ["FusePass"]

_TIDYING = FOLDING + RuleSet.of(layout)
_LAYERS = RuleSet(
    rule for rule in RuleSet.of(activations, attention, normalization) if rule not in attention.FINITE
)


@dataclass(frozen=True)
class FusePass(ModulePass):
    """Fuse spelled-out ONNX layers into standard ops, or with {domain=com.microsoft} onnxruntime's."""

    name = "onnx-fuse"
    domain: Literal["ai.onnx", "com.microsoft"] = "ai.onnx"
    finite: bool = False
    """Take attention scores never to be NaN, so that a softmax which hides NaNs can be fused."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        layers = RuleSet(_TIDYING, _LAYERS, attention.FINITE if self.finite else ())
        infer_shapes(op)
        # Products come last, because attention is found by its plain ones. Layers need a recent opset.
        stages = [_TIDYING, *([layers] if can_raise_opset(op) else []), RuleSet.of(linear)]
        for stage in (
            [*stages, RuleSet.of(microsoft, microsoft_linear)] if self.domain == "com.microsoft" else stages
        ):
            with remembering():
                stage.apply(op)
            CsePass().apply(ctx, op)
