"""V1's tensor arrays. Unlike a list, one changes in place, and a `flow` number only orders its ops."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ....dialects import tf
from ....dialects.core.errors import ExecutionError
from ....dialects.core.types import Array, Dims, DType
from ...registry import kernel
from ..resources import expect
from .lists import merged_dims
from .ragged import filled

_FLOW = np.float32(0)


@dataclass(eq=False)
class _TensorArray:
    size: int
    dtype: DType
    dims: Dims | None
    grows: bool
    clears: bool
    has_one_shape: bool
    items: dict[int, Array | None] = field(default_factory=dict[int, Array | None])
    """None was read, and so cleared."""

    def write(self, indices: Sequence[int], values: Sequence[Array]) -> Array | np.float32:
        expect(len(indices) == len(values), "it needs an index for each item")
        for index, value in zip(indices, values):
            self.size = max(self.size, index + 1) if self.grows else self.size
            expect(0 <= index < self.size, f"the index {index} is not in [0, {self.size})")
            expect(index not in self.items, f"the item {index} was already written or read")
            expect(value.dtype == self.dtype, f"the array holds {self.dtype}, not {value.dtype}")
            dims = merged_dims(self.dims, value.shape)
            self.dims, self.items[index] = dims if self.has_one_shape else self.dims, value.copy()
        return _FLOW

    def zeros(self, *count: int) -> Array:
        expect(
            self.dims is not None and None not in self.dims,
            "the shape of an item that was not written is not known",
        )
        return filled(
            [*count, *(size or 0 for size in self.dims or ())],
            np.array(b"" if self.dtype == object else 0, self.dtype),
        )

    def read(self, index: int) -> Array:
        expect(0 <= index < self.size, f"the index {index} is not in [0, {self.size})")
        if (value := self.items[index] if index in self.items else self.zeros()) is None:
            raise ExecutionError(f"the item {index} was cleared when it was read")
        self.items[index] = None if self.clears else value
        return value


def _open(handle: Array) -> _TensorArray:
    if not isinstance(found := np.ravel(handle)[0], _TensorArray):
        raise ExecutionError("its handle does not refer to a tensor array")
    return found


@kernel(tf.TensorArrayV3)
def create(
    size: Array,
    *,
    dtype: DType,
    element_shape: Dims | None,
    dynamic_size: bool,
    clear_after_read: bool,
    identical_element_shapes: bool,
) -> tuple[Array, np.float32]:
    expect(np.ndim(size) == 0 and size >= 0, "the size must be a count")
    array = _TensorArray(
        int(size), dtype, element_shape, dynamic_size, clear_after_read, identical_element_shapes
    )
    return np.array([array, None], object), _FLOW


@kernel(tf.TensorArrayWriteV3)
def write(handle: Array, index: Array, value: Array, _flow: Array) -> Array | np.float32:
    return _open(handle).write([int(index)], [np.asarray(value)])


@kernel(tf.TensorArrayScatterV3)
def scatter(handle: Array, indices: Array, values: Array, _flow: Array) -> Array | np.float32:
    expect(np.ndim(values) and np.ndim(indices) == 1, "it needs rows, and a vector of indices")
    return _open(handle).write(indices.tolist(), [values[row, ...] for row in range(len(values))])


@kernel(tf.TensorArraySplitV3)
def split(handle: Array, values: Array, lengths: Array, _flow: Array) -> Array | np.float32:
    array = _open(handle)
    expect(
        np.ndim(values) and lengths.sum() == len(values) and (lengths >= 0).all(),
        "the lengths must add up to the rows",
    )
    expect(
        len(lengths) == array.size or (array.grows and len(lengths) > array.size),
        "it needs a length for each item",
    )
    return array.write(range(len(lengths)), np.split(values, np.cumsum(lengths))[:-1])


@kernel(tf.TensorArrayReadV3)
def read(handle: Array, index: Array, _flow: Array) -> Array:
    return _open(handle).read(int(index))


@kernel(tf.TensorArrayGatherV3)
def gather(handle: Array, indices: Array, _flow: Array, *, element_shape: Dims | None) -> Array:
    array = _open(handle)
    array.dims = merged_dims(array.dims, element_shape)
    items = list(map(array.read, indices.tolist()))
    expect(len({item.shape for item in items}) < 2, "its items differ in shape")
    return np.stack(items) if items else array.zeros(0)


@kernel(tf.TensorArrayConcatV3)
def concatenate(handle: Array, _flow: Array, *, element_shape_except0: Dims | None) -> tuple[Array, Array]:
    array = _open(handle)
    if not (items := list(map(array.read, range(array.size)))):
        return replace(array, dims=element_shape_except0).zeros(0), np.zeros(0, np.int64)
    expect(len({item.shape[1:] for item in items}) == 1 and items[0].ndim, "its items' rows differ in shape")
    return np.concatenate(items), np.array(list(map(len, items)), np.int64)


@kernel(tf.TensorArraySizeV3)
def size(handle: Array, _flow: Array) -> Array:
    return np.array(_open(handle).size, np.int32)


@kernel(tf.TensorArrayCloseV3)
def close(handle: Array) -> tuple[()]:
    array = _open(handle)
    array.items, array.size, array.grows = {}, 0, False
    return ()
