"""Last rewrites before a model is written, so that onnxruntime takes the file."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects import onnx
from ...dialects.core.builder import Value
from ...dialects.core.dim import Dim, are_same, is_same
from ...dialects.core.errors import Declined, Unsupported, require
from ...dialects.core.ops import attributes_of, operands_of
from ...dialects.core.sizes import remembering
from ...dialects.onnx.definitions import RESULT_NAMES
from ...dialects.onnx.domains import identity_of
from ...dialects.onnx.extras import can_spell_out, spell_out
from ...dialects.onnx.retired import RESPELLED
from ...dialects.onnx.versions import rewritten


def without_extra_ops(module: ModuleOp) -> ModuleOp:
    """No runtime has onnx-mlir's own ops."""
    return rewritten(module, can_spell_out, _spelled_out)


def _spelled_out(op: Operation) -> Sequence[Value]:
    try:
        return spell_out(op)
    except Declined as declined:
        raise Unsupported(f"cannot be saved: {declined.message}", op) from None


def without_retired_ops(module: ModuleOp) -> ModuleOp:
    names = {f"onnx.{name}" for name in RESPELLED}
    return rewritten(
        module,
        lambda op: op.name in names,
        lambda op: [RESPELLED[identity_of(op)[1]](*operands_of(op), **attributes_of(op))],
    )


def with_wide_pad_axes(module: ModuleOp) -> ModuleOp:
    """ONNX's shape inference cannot read a constant of 32 bits there, although the op takes one."""

    def is_narrow(op: Operation) -> bool:
        axes = [Value(x) for x in op.operands[3:]] if op.name == onnx.Pad.name else []
        return any(x.constant is not None and x.dtype == np.int32 for x in axes)

    def widened(op: Operation) -> Sequence[Value]:
        x, pads, value, _ = operands_of(op)
        axes = Value(op.operands[3]).known().astype(np.int64)
        return [onnx.Pad(x, pads, value, axes, **onnx.Pad.given(op))]

    return rewritten(module, is_narrow, widened)


def with_guarded_attention(module: ModuleOp) -> ModuleOp:
    """onnxruntime's Attention refuses an empty axis, which the layer that was fused into it took."""
    with remembering():
        return rewritten(module, _may_newly_be_empty, _guarded_attention)


def _may_newly_be_empty(op: Operation) -> bool:
    if op.name != onnx.Attention.name or RESULT_NAMES in op.attributes:  # the latter came from a file
        return False
    operands = [x for x in operands_of(op) if x is not None]
    is_plain = (len(op.results), len(op.operands)) in ((1, 3), (1, 4), (3, 6))
    return (
        is_plain
        and all(x.dims is not None for x in operands)
        and not all(x.type.is_static for x in operands[:3])
    )


def _with_features(x: Value, heads: int | None) -> Value:
    """Heads of size 0 give scores of 0, not an empty result. So does a size of 1 that holds zeros."""
    if isinstance(x.sizes[-1], int):
        return x
    is_empty = onnx.Cast(onnx.Equal(onnx.Shape(x, start=-1), 0), to=np.int64)
    return onnx.Pad(x, onnx.Concat([0], is_empty * (heads if x.rank == 3 else 1), axis=0), None, [-1])


def _guarded_attention(op: Operation) -> Sequence[Value]:
    given, operands = onnx.Attention.given(op), list[Any](operands_of(op))
    (q, k, v), past, types = operands[:3], operands[4:], [Value(result).type for result in op.results]
    if not past:
        q, k = operands[:2] = (
            _with_features(q, given.get("q_num_heads")),
            _with_features(k, given.get("kv_num_heads")),
        )
    require(not past or are_same(q.sizes[-2:-1], k.sizes[-2:-1]), "with no new keys it still attends")
    # An operand need not be measured if each of its dynamic sizes is another's too.
    measured, covered = list[Value](), set[object]()
    for x in (q, k, v):
        if not (own := {size.key for size in x.sizes if isinstance(size, Dim)}) <= covered:
            measured, covered = [*measured, onnx.Size(x)], covered | own

    def by_heads(x: Value) -> Value:
        heads = given.get("kv_num_heads", 1)
        return (
            x
            if x.rank == 4
            else onnx.Transpose(onnx.Reshape(x, [0, 0, heads, x.sizes[2] // heads]), perm=[0, 2, 1, 3])
        )

    def of_nothing() -> list[Value]:
        width = v.sizes[-1] * given["q_num_heads"] // given["kv_num_heads"] if q.rank == 3 else v.sizes[-1]
        if len(measured) == 1 and not q.type.is_static and is_same(width, q.sizes[-1]):
            zeros = onnx.Identity(q)
        else:
            zeros = onnx.ConstantOfShape([*q.sizes[:-1], width], value=np.zeros(1, q.dtype))
        return [zeros, *(onnx.Concat(old, by_heads(new), axis=2) for old, new in zip(past, (k, v)))]

    bodies = {
        "then_branch": lambda: onnx.Attention.many(*operands, result=types, **given),
        "else_branch": of_nothing,
    }
    regions = [onnx.subgraph([], bodies[name]) for name in onnx.If.schema.graphs]
    return onnx.If.many(onnx.Cast(reduce(onnx.Min, measured), to=np.bool_), regions=regions, result=types)
