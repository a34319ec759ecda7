"""Last rewrites before a model is written, so that onnxruntime takes the file."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects import onnx
from ...dialects.core.builder import Value
from ...dialects.core.errors import Declined, Unsupported
from ...dialects.core.ops import attributes_of, operands_of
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


def with_padded_attention(module: ModuleOp) -> ModuleOp:
    """onnxruntime's Attention refuses an empty axis, which the layer that was fused into it took."""
    return rewritten(module, _may_newly_be_empty, _padded_attention)


def _may_newly_be_empty(op: Operation) -> bool:
    if op.name != onnx.Attention.name or RESULT_NAMES in op.attributes:  # the latter came from a file
        return False
    operands = [x for x in operands_of(op) if x is not None]
    is_plain = len(op.results) == 1 and len(op.operands) <= 4 and all(x.dims is not None for x in operands)
    return is_plain and not all(x.type.is_static for x in operands)


def _never_empty(x: Value | None, heads: int | None) -> Value | None:
    """An empty axis gets one row of zeros, or one for each head that it holds. Zero values add up to 0."""
    if x is None or x.type.is_static:
        return x
    is_empty = onnx.Cast(onnx.Equal(onnx.Shape(x), 0), to=np.int64)
    rows = is_empty * np.array([1, 1, heads]) if heads and x.dims and x.dims[2:] == (None,) else is_empty
    return onnx.Pad(x, onnx.Concat([0] * x.rank, rows, axis=0))


def _padded_attention(op: Operation) -> Sequence[Value]:
    given, (q, _, v) = onnx.Attention.given(op), map(Value, op.operands[:3])
    q_heads, kv_heads = given.get("q_num_heads"), given.get("kv_num_heads")
    padded = map(_never_empty, operands_of(op), (q_heads, kv_heads, kv_heads, None))
    width = onnx.Shape(v, start=-1)
    if q.rank == 3 and q_heads != kv_heads:
        width = width * q_heads / kv_heads
    ends = onnx.Concat(onnx.Shape(q, end=-1), width, axis=0)
    return [
        onnx.Slice(onnx.Attention(*padded, **given), [0] * q.rank, ends, result=Value(op.results[0]).type)
    ]
