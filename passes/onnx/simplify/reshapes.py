"""Ops that change the shape and keep the order of the elements."""

import math
from typing import Any

from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.dim import are_same, bounds, is_same
from ....dialects.core.errors import Declined, InvalidIR, require
from ....dialects.core.sizes import Sizes
from ....dialects.onnx.entries import known_entries
from ...engine.matching import Matched
from ...engine.rules import rule

VIEWS = (onnx.Reshape, onnx.Flatten, onnx.Squeeze, onnx.Unsqueeze)


def _units_added(old: Sizes, new: Sizes) -> list[int] | None:
    """The axes of `new` that `old` lacks, if they all have size 1."""
    left, added = list(old), list[int]()
    for axis, size in enumerate(new):
        if left and is_same(size, left[0]):
            left.pop(0)
        elif is_same(size, 1):
            added.append(axis)
        else:
            return None
    return None if left else added


def _target(old: Sizes, new: Sizes) -> list[int]:
    """A 0 copies the axis. A -1 stands only among fixed sizes, since it fails beside an empty axis."""
    target = [
        size if isinstance(size, int) and size else 0 if are_same([size], old[axis : axis + 1]) else -1
        for axis, size in enumerate(new)
    ]
    require(-1 not in target or (target.count(-1) == 1 and 0 not in target), "a dynamic axis changes")
    return target


def reshaped(x: Value, sizes: Sizes) -> Value:
    """By at most one op, with no computed shape."""
    if (added := _units_added(x.sizes, sizes)) is not None:
        return onnx.Unsqueeze(x, added) if added else x
    if (removed := _units_added(sizes, x.sizes)) is not None:
        return onnx.Squeeze(x, removed)
    try:
        return onnx.Reshape(x, _target(x.sizes, sizes))
    except InvalidIR:
        raise Declined("the reshapes cannot run") from None


@rule(*VIEWS, onnx.Expand, onnx.Tile)
def drop_idle_reshape(x: Value, shape: Value | None = None, *, op: Operation, **attributes: Any) -> Value:
    require(Value(op.results[0]).sizes == x.sizes, "it changes the shape")
    return x


@rule(onnx.Reshape)
def fix_reshape_target(x: Value, shape: Value, *, allowzero: int, op: Operation) -> Value:
    target = _target(x.sizes, (result := Value(op.results[0])).sizes)
    if shape.constant is not None:
        require(-1 in shape.constant and -1 not in target, "its target is fixed already")
        require(result.dims != tuple(n or None for n in target), "its type is known")
    return onnx.Reshape(x, target)


@rule(lambda x, *a, b, inner=VIEWS, outer=VIEWS: outer(inner(x, *a), *b), shared=True)
def merge_reshapes(x: Value, b: tuple[Value, ...], inner: Matched, outer: Matched) -> Value:
    try:
        return reshaped(x, outer.result.sizes)
    except Declined:
        require(outer.name == onnx.Reshape.name, "one op would need a computed shape")
    if not outer.attributes["allowzero"]:
        if (target := known_entries(b[0])) is None:
            raise Declined("its target may have a 0")
        may_copy = (
            slice(axis, axis + 1) for axis, n in enumerate(target) if bounds(n)[0] <= 0 <= bounds(n)[1]
        )
        require(
            all(are_same(x.sizes[at], inner.result.sizes[at]) for at in may_copy),
            "a 0 would copy another size",
        )
    return outer(x, *b)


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


@rule(
    lambda x, flat, w, shape, bias=None, inner=onnx.Reshape, outer=onnx.Reshape: outer(
        onnx.Gemm(inner(x, flat), w, bias), shape
    )
)
def product_without_flattening(x: Value, w: Value, outer: Matched, bias: Value | None = None) -> Value:
    """How GPT-2 multiplies a batch of sequences."""
    *batch, columns = outer.result.sizes or (0,)
    require(len(batch) > 1 and w.rank == 2 and math.prod(w.shape), "it is not a stack of matrices")
    require(columns == w.shape[1], "it does not keep the rows")
    require(bias is None or bias.rank <= 1, "its bias differs by row")
    rows = reshaped(x, (*batch, w.shape[0]))
    return rows @ w if bias is None else rows @ w + bias
