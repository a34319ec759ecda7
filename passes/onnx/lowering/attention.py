"""Attention whose scores pass through subgraphs, and rotary embeddings."""

from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.dim import is_same
from ....dialects.core.errors import check, require
from ....dialects.onnx.types import dtype_of
from ...engine.lowering import trace
from ...engine.rules import rule
from ...stablehlo.arrays import (
    assume_between,
    assume_same,
    cast,
    concatenate,
    expand_dims,
    matmul,
    reshape,
    sizes,
    slice_axis,
    softmax,
    stack,
    take,
    transpose,
    widened,
)
from .guards import guard


@rule(onnx.Attention, onnx.CausalConvWithState, onnx.NegativeLogLikelihoodLoss)
def lower_in_32_bits(*operands: Value | None, op: Operation, **attributes: Any) -> list[Value]:
    """ONNX's bodies keep their sums in the operands' type, where they may overflow."""
    wide = [None if x is None else widened(x) for x in operands]
    require(any(new is not old for new, old in zip(wide, operands)), "it has no narrow floats")
    definition: Any = op.definition  # pyright: ignore[reportAttributeAccessIssue]
    results = definition.many(*wide, result=len(op.results), **attributes)
    olds = map(Value, op.results)
    return [cast(new, old.dtype) if old.kind == "f" else new for new, old in zip(results, olds)]


@rule(onnx.preview.FlexAttention)
def lower_flex_attention(
    query: Value,
    key: Value,
    value: Value,
    *,
    scale: float | None,
    softmax_precision: int | None,
    op: Operation,
) -> Value:
    check(query.rank == key.rank == value.rank == 4, "its operands must have rank 4")
    (batch, heads, length, width), groups = query.shape, key.shape[1]
    assume_between(1, groups, None, problem := "its query heads must be a multiple of its key heads")
    assume_same([heads % groups], [0], problem)
    bodies = dict(zip(onnx.preview.FlexAttention.graph_names(op), op.regions))
    usual = np.float64 if query.dtype == np.float64 else np.float32
    working = dtype_of(softmax_precision) if softmax_precision else usual

    def modified(x: Value, name: str) -> Value:
        return trace(bodies[name], [x])[0] if name in bodies else x

    def grouped_product(a: Value, b: Value) -> Value:
        rows = reshape(cast(a, working), (batch, groups, heads // groups * length, a.shape[3]))
        return reshape(matmul(rows, cast(b, working)), (batch, heads, length, b.shape[3]))

    usual_scale = cast(hlo.rsqrt(sizes(width, np.float64)), working)
    factor = usual_scale if scale is None else scale
    scores = grouped_product(query, transpose(key, (0, 1, 3, 2))) * factor
    weights = modified(softmax(modified(scores, "score_mod"), -1), "prob_mod")
    return cast(grouped_product(weights, value), query.dtype)


@rule(onnx.RotaryEmbedding)
def lower_rotary_embedding(
    x: Value,
    cos: Value,
    sin: Value,
    positions: Value | None = None,
    *,
    interleaved: int,
    num_heads: int | None,
    rotary_embedding_dim: int,
) -> Value:
    """ONNX's own body fails on an empty sequence, and takes a negative position to count from the end."""
    check(
        x.rank == 4 or (x.rank == 3 and num_heads), "it needs an input of rank 4, or of rank 3 and num_heads"
    )
    if positions is not None:
        guard((positions >= 0) & (positions < cos.shape[0]), "a position is out of range")
        cos, sin = take(cos, positions), take(sin, positions)
    heads = reshape(x, (*x.shape[:2], num_heads, x.shape[2] // num_heads)) if num_heads and x.rank == 3 else x
    width = rotary_embedding_dim or heads.shape[3]
    check(cos.rank == sin.rank == 3, problem := f"its caches do not hold the angles of {width} features")
    assume_same([2 * cos.shape[2], 2 * sin.shape[2]], [width, width], problem)
    assume_between(0, width, heads.shape[3], problem)
    cos, sin = (expand_dims(widened(each), 1 if x.rank == 4 else 2) for each in (cos, sin))
    bounds = ((0, width, 2), (1, width, 2)) if interleaved else ((0, width // 2), (width // 2, width))
    real, imaginary = (slice_axis(widened(heads), 3, *each) for each in bounds)
    pairs = stack([real * cos - imaginary * sin, real * sin + imaginary * cos], 4 if interleaved else 3)
    turned = cast(reshape(pairs, (*heads.shape[:3], width)), x.dtype)
    rest = [slice_axis(heads, 3, width, None)] * (not is_same(width, heads.shape[3]))
    return reshape(concatenate([turned, *rest], 3), x.shape)
