"""Spelled-out layers as single ops. Each module has the rules of one family."""

from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ....dialects.onnx.versions import can_raise_opset
from ...engine.driver import RuleSet
from ..shapes import infer_shapes
from ..simplify import GEMM, LAYOUT, apply_and_merge
from . import (
    activations,
    attention,
    embedding,
    heads,
    microsoft,
    microsoft_attention,
    microsoft_linear,
    normalization,
    projections,
    rotary,
)

__all__ = ["FusePass"]

LAYERS = RuleSet.of(activations, attention, normalization, rotary)
HEADS = RuleSet.of(heads)
MICROSOFT = RuleSet.of(embedding, microsoft, microsoft_attention, microsoft_linear)
PACKING = RuleSet.of(projections)
FINITE = (
    attention.fuse_attention_of_finite_scores,
    microsoft_attention.multi_head_attention_of_finite_scores,
)
"""The rules that hold only while scores are finite."""
BINARY_MASKS = (microsoft_attention.binary_key_mask,)


@dataclass(frozen=True)
class FusePass(ModulePass):
    """Fuse spelled-out ONNX layers into standard ops, or with {domain=com.microsoft} onnxruntime's."""

    name = "onnx-fuse"
    domain: Literal["ai.onnx", "com.microsoft"] = "ai.onnx"
    finite: bool = False
    """Take attention scores never to be NaN or infinite, so that ops which hide those can be fused."""
    binary_masks: bool = False
    """Take an input that only masks keys to hold nothing but 0 and 1, so that onnxruntime's op can take it."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unpromised = (*FINITE * (not self.finite), *BINARY_MASKS * (not self.binary_masks))
        infer_shapes(op)
        # Products come last, because attention is found by its plain ones. Layers need a recent opset.
        stages = [LAYOUT, *[LAYOUT + LAYERS + HEADS] * can_raise_opset(op)]
        stages.append(GEMM + MICROSOFT + LAYOUT if self.domain == "com.microsoft" else GEMM)
        for stage in (*stages, PACKING):
            apply_and_merge(RuleSet(rule for rule in stage if rule not in unpromised), ctx, op)
