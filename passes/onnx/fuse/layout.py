"""Exporters compute shapes at run time and transpose in steps, which hides what a layer does."""

from typing import Any

from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import Ints
from ...engine.rules import rule


def order_of(x: Value, perm: Ints | None) -> list[int]:
    return list(reversed(range(x.rank)) if perm is None else perm)


@rule(onnx.Reshape, onnx.Expand)
def drop_idle_reshape(x: Value, shape: Value, *, op: Operation, **attributes: Any) -> Value:
    require(Value(op.results[0]).sizes == x.sizes, "it changes the shape")
    return x


@rule(onnx.Reshape)
def fix_reshape_target(x: Value, shape: Value, *, allowzero: int, op: Operation) -> Value:
    """A 0 in the target copies the axis."""
    old, new = dict(enumerate(x.sizes)), (result := Value(op.results[0])).sizes
    target = [size if isinstance(size, int) else 0 for size in new]
    require(all(target[d] > 0 or new[d] == old.get(d) for d in range(len(new))), "a dynamic axis changes")
    require(shape.constant is None or -1 in shape.constant, "its target is fixed already")
    require(shape.constant is None or result.dims != tuple(n or None for n in target), "its type is known")
    return onnx.Reshape(x, target)


@rule(onnx.Transpose)
def drop_idle_transpose(x: Value, *, perm: Ints | None) -> Value:
    require(order_of(x, perm) == list(range(x.rank)), "it moves an axis")
    return x


@rule(lambda x, inner, outer: onnx.Transpose(onnx.Transpose(x, perm=inner), perm=outer), shared=True)
def merge_transposes(x: Value, inner: Ints | None, outer: Ints | None) -> Value:
    return onnx.Transpose(x, perm=[order_of(x, inner)[axis] for axis in order_of(x, outer)])


@rule(
    lambda x, flat, shape: onnx.Reshape(
        onnx.Transpose(onnx.Reshape(x, flat, allowzero=...), perm=[0, 2, 1]), shape, allowzero=...
    )
)
def transpose_without_flattening(x: Value, op: Operation) -> Value:
    """How PyTorch's dynamo exporter transposes the keys of an attention."""
    require(x.rank > 2, "it is not a stack of matrices")
    *batch, rows, columns = x.sizes
    require(Value(op.operands[0]).sizes[1:] == (columns, rows), "it does not keep the matrices")
    require(Value(op.results[0]).sizes == (*batch, columns, rows), "it does not restore the other axes")
    return onnx.Transpose(x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
