"""A tensor list of a constant length, whose items have one shape, is a tensor with a row for each item.

Between two rules it is spelled as the host ops that would make that very list from the rows. The next rule
reads the rows from those ops, which leaves them unused. So a list that something else needs is still right.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core.builder import Value, constant
from ....dialects.core.dim import bounds
from ....dialects.core.errors import Declined, require
from ....dialects.core.ops import OpDef
from ....dialects.core.types import Array, Dims, Type, tensor, view
from ...engine.lowering import GUARD
from ...engine.rules import rule
from ...stablehlo import arrays

_SPELLED = "_passwright_stacked"
"""Marks the last op of that spelling. TensorFlow ignores a name that starts with an underscore."""
_UNSET = "no item has been set, so their shape is not known"
_MOST_ELEMENTS = 1 << 28
"""The host stores only the items that were set, so a longer list may fit there and not here."""


@dataclass(frozen=True)
class Stacked:
    type: Type
    dims: Dims | None
    """What the list was told of its items' shape."""
    length: int
    arrays: tuple[Value, Value] | None = None
    """The rows, and which of them were set; the others are zeros. None until an item shows their type."""

    def holding(self, item: Type) -> tuple[Value, Value]:
        """Its arrays, if its items may have this type."""
        shape = (self.length, *item.shape)
        require(item.kind != "O" and item.admits(self.dims), f"the list cannot hold a {item} as a row")
        if self.arrays is None:
            require(
                max(bounds(math.prod(shape))[0], self.length) <= _MOST_ELEMENTS,
                "the list is too large to stack",
            )
            return arrays.full(shape, 0, item.dtype), arrays.full(shape[:1], False, np.bool_)
        rows = self.arrays[0]
        require((rows.shape, rows.dtype) == (shape, item.dtype), "the list's items differ in type")
        return self.arrays

    @property
    def item(self) -> Type | None:
        return self.arrays and self.arrays[0].type.with_shape(self.arrays[0].shape[1:])

    def spelled(self, rows: Value, is_set: Value) -> Value:
        """The list with these arrays."""
        found = tf.Where.many(is_set, result=tensor((None, 1), np.int64))[0]
        flat = tf.Reshape.many(found, np.array([-1]), result=tensor((None,), np.int64))[0]
        places = tf.Cast.many(flat, result=tensor((None,), np.int32))[0]
        items = tf.Gather.many(rows, places, result=rows.type.with_shape((None, *rows.shape[1:])))[0]
        shape = -1 if self.dims is None else [-1 if size is None else size for size in self.dims]
        sizes = constant(shape, np.int32), constant(self.length, np.int32)
        empty = tf.TensorListReserve.many(*sizes, result=self.type)[0]
        scatter = tf.TensorListScatterIntoExistingList
        return scatter.many(empty, items, places, result=self.type, regions=(), **{_SPELLED: True})[0]


def _operands(value: Value, maker: OpDef) -> list[Value]:
    if value.op is None or value.op.name != maker.name:
        raise Declined("its list is made on the host")
    return [Value(operand) for operand in value.op.operands]


def _constant(x: Value) -> Array:
    if (array := x.constant) is None or x.kind != "i":
        raise Declined("a size or a place in its list is known only at run time")
    return array


def _dims(shape: Value) -> Dims | None:
    require((sizes := _constant(shape)).ndim <= 1, "the shape of its items is not a list of sizes")
    return tuple(None if size < 0 else size for size in sizes.tolist()) if sizes.ndim else None


def _reserved(handle: Value) -> Stacked:
    shape, count = _operands(handle, tf.TensorListReserve)
    require(count.shape == () and _constant(count) >= 0, "the list's length is not a count")
    return Stacked(handle.type, _dims(shape), int(_constant(count)))


def _opened(handle: Value) -> Stacked:
    if handle.op is not None and handle.op.name == tf.TensorListFromTensor.name:
        rows, shape = _operands(handle, tf.TensorListFromTensor)
        require(rows.rank, "a scalar has no rows")
        held = Stacked(handle.type, _dims(shape), int(rows.shape[0]))
        is_set = arrays.full([held.length], True, np.bool_)
    elif handle.op is not None and _SPELLED in handle.op.attributes:
        empty, items, places = _operands(handle, tf.TensorListScatterIntoExistingList)
        rows, _ = _operands(items, tf.Gather)
        [is_set] = _operands(_operands(_operands(places, tf.Cast)[0], tf.Reshape)[0], tf.Where)
        held = _reserved(empty)
    else:
        return _reserved(handle)
    held = replace(held, arrays=(rows, is_set))
    held.holding(rows.type.with_shape(rows.shape[1:]))
    return held


def stacked(value: Value) -> Stacked | None:
    """None unless this is a list that fits."""
    with suppress(Declined):
        return _opened(value)
    return None


def _guard(holds: Value, message: str) -> None:
    """Unlike TensorFlow's other guards, it holds on the XLA back end too, as a list's host kernels do."""
    if (known := holds.constant) is None or not known.all():
        hlo.custom_call.many(
            holds, call_target_name=GUARD, has_side_effect=True, backend_config=message, result=()
        )


def _checked(indices: Value, length: int, rank: int) -> Value:
    """A constant that is out of range is left to the host, so it fails even where guards are dropped."""
    require(indices.rank == rank and indices.kind == "i" and length, "the list has no such items")
    known, message = indices.constant, f"an index is not in [0, {length})"
    require(known is None or ((known >= 0) & (known < length)).all(), message)
    indices = indices if length <= np.iinfo(indices.dtype.name).max else arrays.cast(indices, np.int64)
    _guard((indices >= 0) & (indices < length), message)
    return indices


def _readable(held: Stacked, shape: Value, op: Operation) -> tuple[Value, Value, bool]:
    """The arrays, and whether their shape would be known even if no item was set."""
    result, told = view(op.result_types[0]), [dims for dims in (held.dims, _dims(shape)) if dims is not None]
    sizes = [max(-1 if size is None else size for size in axis) for axis in zip(*told)]
    is_told = bool(told) and -1 not in sizes
    require(is_told or held.arrays, _UNSET)
    item = result.with_shape(sizes if held.item is None else held.item.shape)
    require(all(map(item.admits, told)), "the list's items have another shape")
    return *held.holding(item), is_told


def _guard_any(is_set: Value) -> None:
    require(is_set.type.size, _UNSET)
    _guard(arrays.reduce(hlo.or_, is_set), _UNSET)


@rule(tf.TensorListLength)
def tf_list_length(handle: Value) -> Value:
    return constant(_opened(handle).length, np.int32)


@rule(tf.TensorListSetItem)
def tf_list_set_item(
    handle: Value, index: Value, item: Value, *, resize_if_index_out_of_bounds: bool
) -> Value:
    rows, is_set = (held := _opened(handle)).holding(item.type)
    require(not resize_if_index_out_of_bounds or index.constant is not None, "the list may grow")
    index = _checked(index, held.length, 0)
    return held.spelled(
        arrays.with_row(rows, 0, index, item), arrays.with_row(is_set, 0, index, constant(True))
    )


@rule(tf.TensorListScatterIntoExistingList)
def tf_list_scatter(handle: Value, items: Value, indices: Value) -> Value:
    require(
        items.rank and items.shape[0] and items.shape[:1] == indices.shape, "it needs an index for each row"
    )
    rows, is_set = (held := _opened(handle)).holding(items.type.with_shape(items.shape[1:]))
    places, sources = _constant(indices), np.arange(held.length)
    _checked(indices, held.length, 1)
    for row, place in enumerate(places.tolist(), held.length):
        sources[place] = row
    merged = arrays.take(arrays.concatenate([rows, items], 0), constant(sources))
    return held.spelled(merged, is_set | constant(sources >= held.length))


@rule(tf.TensorListGetItem)
def tf_list_get_item(handle: Value, index: Value, shape: Value, *, op: Operation) -> Value:
    """The shape matters only for an item that was never set."""
    held = _opened(handle)
    is_full = held.arrays is not None and (known := held.arrays[1].constant) is not None and known.all()
    rows, is_set, is_told = _readable(held, constant(-1) if is_full else shape, op)
    index = _checked(index, held.length, 0)
    if not is_told:
        _guard_any(is_set)
    # A slice of symbolic sizes would have its bounds built anew at each step of a loop.
    return arrays.row(rows, 0, index) if rows.type.is_static else arrays.take(rows, index)


@rule(tf.TensorListGather)
def tf_list_gather(handle: Value, indices: Value, shape: Value, *, op: Operation) -> Value:
    rows, is_set, is_told = _readable(held := _opened(handle), shape, op)
    indices = _checked(indices, held.length, 1)
    if not is_told:
        _guard_any(arrays.take(is_set, indices))
    return arrays.take(rows, indices)


@rule(tf.TensorListStack)
def tf_list_stack(handle: Value, shape: Value, *, num_elements: int, op: Operation) -> Value:
    rows, is_set, is_told = _readable(held := _opened(handle), shape, op)
    require(num_elements in (-1, held.length), f"the list has {held.length} items, not {num_elements}")
    if not is_told:
        _guard_any(is_set)
    return rows
