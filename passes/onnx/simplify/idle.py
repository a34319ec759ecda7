"""Ops, operands and results that change nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.broadcasting import aligned, fits
from ....dialects.core.builder import Value, constant
from ....dialects.core.dense_syntax import is_splat
from ....dialects.core.dim import are_same, broadcast
from ....dialects.core.errors import require
from ....dialects.core.types import Array
from ....dialects.onnx.entries import known_entries
from ....dialects.onnx.sizes import REDUCTIONS
from ...engine.matching import Matched
from ...engine.recording import either
from ...engine.rules import rule
from ..guards import BROADCASTING, require_same_shape

_KEEP_A_LONE_ELEMENT = (onnx.ReduceMax, onnx.ReduceMin, onnx.ReduceMean, onnx.ReduceProd, onnx.ReduceSum)
REDUCING = tuple(getattr(onnx, name) for name in sorted(REDUCTIONS))


@rule(
    lambda x: either(onnx.Add(x, -0.0), x - 0.0, x * 1, x / 1, x**1),
    lambda x: either(onnx.And(x, True), x | False, x ^ False),
)
def drop_neutral_operand(x: Value, op: Operation) -> Value:
    """`x + 0.0` stays, because it turns -0.0 into 0.0."""
    require(op.name != onnx.Pow.name or x.kind == "f", "runtimes raise an integer through a float")
    require_same_shape(op, x)
    return x


@rule(onnx.Concat, onnx.Max, onnx.Mean, onnx.Min, onnx.Sum)
def drop_op_of_one_operand(x: Value, *, axis: int = 0) -> Value:
    return x


@rule(onnx.Split)
def drop_split_in_one(x: Value, sizes: Value | None = None, *, op: Operation, **attributes: Any) -> Value:
    require(len(op.results) == 1, "it has several parts")
    return x


@rule(onnx.Dropout)
def drop_idle_dropout(
    x: Value, ratio: Value | None = None, training: Array | None = None, *, seed: int | None
) -> Value:
    require(
        training is None or not training.any() or (ratio is not None and not ratio.known().any()),
        "it is training",
    )
    return x


@rule(onnx.Pad)
def drop_idle_pad(x: Value, pads: Array, *others: Value | None, mode: str) -> Value:
    require(not pads.any(), "it pads or crops")
    return x


@rule(onnx.MaxPool, onnx.AveragePool)
def drop_idle_pool(x: Value, *, kernel_shape: Sequence[int], op: Operation, **window: Any) -> Value:
    require({*kernel_shape, *(window["strides"] or ())} == {1} and not any(window["pads"] or ()), "it pools")
    return x


@rule(*REDUCING)
def drop_idle_reduction(
    x: Value, axes: Array | None = None, *, keepdims: int, noop_with_empty_axes: int, op: Operation
) -> Value:
    require(op.name in {each.name for each in _KEEP_A_LONE_ELEMENT}, "it changes even one element")
    chosen = [] if axes is None else axes.tolist()
    chosen = chosen or ([] if noop_with_empty_axes else list(range(x.rank)))
    require(all(x.sizes[axis] == 1 for axis in chosen), "it reduces several elements")
    return x if keepdims or not chosen else onnx.Squeeze(x, sorted({axis % x.rank for axis in chosen}))


@rule(onnx.Gather)
def drop_idle_gather(x: Value, indices: Array, *, axis: int) -> Value:
    require(x.sizes[axis] == indices.size and indices.ndim == 1, "it changes the shape")
    require(np.array_equal(indices, np.arange(indices.size)), "it moves elements")
    return x


@rule(onnx.Where)
def take_known_side(test: Value, then: Value, otherwise: Value, *, op: Operation) -> Value:
    if then != otherwise:
        require(is_splat(known := test.known()) and known.size, "it takes from both sides")
        then = then if known.flat[0] else otherwise
    require_same_shape(op, then)
    return then


@rule(onnx.CastLike)
def cast_to_known_type(x: Value, like: Value, **attributes: Any) -> Value:
    return onnx.Cast(x, to=like.dtype, **attributes)


@rule(lambda shape, value, cast=onnx.Cast: cast(onnx.ConstantOfShape(shape, value=value)), shared=True)
def cast_of_filled(shape: Value, value: Array | None, cast: Matched) -> Value:
    number = np.zeros(1, np.float32) if value is None else value
    require(
        cast.result.dtype.isbuiltin == 1 and cast.result.kind in "biuf",
        "ConstantOfShape may not take its type",
    )
    require(number.item() in (0, 1), "its number may not survive")
    return onnx.ConstantOfShape(shape, value=number.astype(cast.result.dtype))


@rule(
    lambda *before, after, shape, x, value, f=BROADCASTING: f(
        *before, either(onnx.Expand(x, shape), onnx.ConstantOfShape(shape, value=value)), *after
    ),
    shared=True,
)
def drop_idle_expansion(
    before: tuple[Value, ...],
    after: tuple[Value, ...],
    f: Matched,
    x: Value | None = None,
    value: Array | None = None,
) -> Value:
    """The op broadcasts by itself."""
    x = constant(np.float32(0) if value is None else value.reshape(())) if x is None else x
    sizes = map(broadcast, aligned(*(each.sizes for each in (*before, x, *after))))
    require(are_same(sizes, f.result.sizes), "only the expansion gives the result its shape")
    return f(*before, x, *after)


@rule(lambda x, a, b: onnx.Expand(onnx.Expand(x, a), b), shared=True)
def merge_expansions(x: Value, a: Value, b: Value, op: Operation) -> Value:
    wanted = known_entries(b)
    require(
        wanted is not None and fits(Value(op.operands[0]).sizes, [*map(broadcast, aligned(x.sizes, wanted))]),
        "the first adds a size",
    )
    return onnx.Expand(x, b)


@rule(onnx.MaxPool, onnx.LayerNormalization)
def drop_unused_results(*operands: Value | None, op: Operation, **attributes: Any) -> Value:
    require(len(op.results) > 1, "it has one result")
    return Matched(op)(*operands, result=1)
