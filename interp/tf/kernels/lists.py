"""Tensor lists, which `tf.map_fn`, `TensorArray` and recurrent layers become. Each is a scalar variant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....dialects import tf
from ....dialects.core import limits
from ....dialects.core.errors import ExecutionError
from ....dialects.core.types import Array, Dims, DType
from ...registry import kernel
from ..resources import expect
from .ragged import filled


@dataclass(frozen=True, eq=False)
class _List:
    dims: Dims | None
    """What is known of the shape of every item."""
    items: tuple[Array | None, ...]
    """None was never set, and reads as zeros."""
    capacity: int = -1


def _open(handle: Array) -> _List:
    if not isinstance(found := np.asarray(handle, object).item(), _List):
        raise ExecutionError("its operand is not a tensor list")
    return found


def _dims(shape: Array) -> Dims | None:
    return tuple(None if size < 0 else size for size in shape.tolist()) if np.ndim(shape) else None


def merged_dims(old: Dims | None, new: Dims | None) -> Dims | None:
    if old is None or new is None:
        return new if old is None else old
    if len(old) != len(new) or any(a != b and None not in (a, b) for a, b in zip(old, new)):
        raise ExecutionError(f"the list's items have shape {list(old)}, not {list(new)}")
    return tuple(b if a is None else a for a, b in zip(old, new))


def _items(tensor: Array) -> tuple[Array, ...]:
    expect(np.ndim(tensor), "a scalar has no rows")
    return tuple(tensor[index, ...] for index in range(len(tensor)))


def _written(old: _List, indices: Sequence[int], values: Sequence[Array], may_grow: bool) -> Array:
    size = max(len(old.items), max(indices, default=-1) + 1) if may_grow else len(old.items)
    expect(old.capacity < 0 or size <= old.capacity, f"the list has room for only {old.capacity} items")
    limits.enforce("tensor_bytes", 8 * size)
    items = [*old.items, *[None] * (size - len(old.items))]
    for index, value in zip(indices, values, strict=True):
        expect(0 <= index < size, f"the index {index} is not in [0, {size})")
        merged_dims(old.dims, value.shape)
        items[index] = value
    return np.array(replace(old, items=tuple(items)), object)


@kernel(tf.TensorListReserve)
def reserve(shape: Array, count: Array) -> Array:
    expect(count >= 0, "the number of items is negative")
    limits.enforce("tensor_bytes", 8 * int(count))
    return np.array(_List(_dims(shape), (None,) * int(count)), object)


@kernel(tf.EmptyTensorList)
def empty(shape: Array, capacity: Array) -> Array:
    return np.array(_List(_dims(shape), (), int(capacity)), object)


@kernel(tf.TensorListFromTensor)
def from_tensor(tensor: Array, shape: Array) -> Array:
    merged_dims(_dims(shape), np.shape(tensor)[1:])
    return np.array(_List(_dims(shape), _items(tensor)), object)


@kernel(tf.TensorListLength)
def length(handle: Array) -> Array:
    return np.array(len(_open(handle).items), np.int32)


@kernel(tf.TensorListSetItem)
def set_item(handle: Array, index: Array, item: Array, *, resize_if_index_out_of_bounds: bool) -> Array:
    return _written(_open(handle), [int(index)], [item], resize_if_index_out_of_bounds)


@kernel(tf.TensorListPushBack)
def push_back(handle: Array, item: Array) -> Array:
    return _written(old := _open(handle), [len(old.items)], [item], may_grow=True)


@kernel(tf.TensorListScatterIntoExistingList)
def scatter(handle: Array, tensor: Array, indices: Array) -> Array:
    return _written(_open(handle), indices.tolist(), _items(tensor), may_grow=True)


def _picked(held: _List, indices: Array) -> list[Array | None]:
    expect(((indices >= 0) & (indices < len(held.items))).all(), f"an index is not in [0, {len(held.items)})")
    return [held.items[index] for index in indices.tolist()]


def _zeros(count: int, dims: Dims | None, items: Sequence[Array | None], dtype: DType) -> Array:
    """So many rows, of the one shape that `dims` and the items allow."""
    for item in items:
        dims = dims if item is None else merged_dims(dims, item.shape)
    if dims is None or len(sizes := [size for size in dims if size is not None]) < len(dims):
        raise ExecutionError("no item has been set, so their shape is not known")
    return filled([count, *sizes], np.array(b"" if dtype.kind == "O" else 0, dtype))


@kernel(tf.TensorListGather)
def gather(handle: Array, indices: Array, shape: Array, *, result_dtype: DType) -> Array:
    picked = _picked(held := _open(handle), indices)
    stacked = _zeros(len(picked), merged_dims(held.dims, _dims(shape)), picked, result_dtype)
    for index, item in enumerate(picked):
        if item is not None:
            stacked[index, ...] = item
    return stacked


@kernel(tf.TensorListGetItem)
def get_item(handle: Array, index: Array, shape: Array, *, result_dtype: DType) -> Array:
    """The shape matters only for an item that was never set."""
    [item] = _picked(held := _open(handle), np.reshape(index, 1))
    if item is not None:
        return item
    dims = merged_dims(held.dims, _dims(shape))
    return _zeros(1, dims, held.items if dims is None or None in dims else (), result_dtype)[0, ...]


@kernel(tf.TensorListStack)
def stack(handle: Array, shape: Array, *, num_elements: int, result_dtype: DType) -> Array:
    count = len(_open(handle).items)
    expect(num_elements in (-1, count), f"the list has {count} items, not {num_elements}")
    return gather(handle, np.arange(count), shape, result_dtype=result_dtype)
