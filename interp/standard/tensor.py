"""`tensor`. A kernel that moves elements takes any dtype, so that it can also move marks of poison."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ...dialects.core import limits
from ...dialects.core.types import Array, DType, Ints
from ...dialects.standard.sizes import RESHAPES, ensure, mixed_lists, numbers, shape_of_result
from ..registry import Body, Makes, kernel


def _room(op: Operation, operands: Sequence[Any], dtype: DType) -> Ints:
    """The result's shape, if it is within the limit."""
    shape = shape_of_result(op, operands)
    limits.enforce("tensor_bytes", math.prod(shape) * dtype.itemsize)
    return shape


def _position(x: Array, indices: Sequence[Array]) -> Ints:
    position = numbers(indices)
    is_inside = len(position) == x.ndim and all(0 <= index < size for index, size in zip(position, x.shape))
    ensure(is_inside, f"the position {position} is outside the shape {list(x.shape)}")
    return tuple(position)


def _window(op: Operation, x: Array, operands: Sequence[Array]) -> tuple[Any, ...]:
    lists = [*map(numbers, mixed_lists(op, operands, "offsets", "sizes", "strides"))]
    ensure(
        all(len(each) == x.ndim for each in lists), "it needs an offset, a size and a stride for each axis"
    )
    parts: list[slice] = []
    for whole, first, size, stride in zip(x.shape, *lists):
        last = first + (size - 1) * stride
        is_inside = (
            0 <= first <= whole
            if size == 0
            else size > 0 and 0 <= min(first, last) <= max(first, last) < whole
        )
        ensure(
            is_inside, f"{size} elements from {first}, in steps of {stride}, leave an axis of size {whole}"
        )
        ensure(stride or size < 2, "a stride of 0 is not supported")
        stop = last + (-1 if stride < 0 else 1)
        parts.append(slice(first, None if stop < 0 else stop, stride or 1) if size else slice(0))
    return (*parts, ...)


@kernel("tensor.dim", "shape.dim")
def dim(x: Array, axis: Array) -> np.int64:
    ensure(0 <= axis < x.ndim, f"a tensor of rank {x.ndim} has no axis {axis}")
    return np.int64(x.shape[int(axis)])


@kernel("tensor.rank")
def rank(x: Array) -> np.int64:
    return np.int64(x.ndim)


@kernel("tensor.cast", *RESHAPES, makes=Makes.VIEW)
def reshape(*operands: Array, op: Operation) -> Array:
    return operands[0].reshape(shape_of_result(op, operands))


@kernel("tensor.bitcast", makes=Makes.VIEW)
def bitcast(x: Array, *, op: Operation, result_dtype: DType) -> Array:
    return reshape(x, op=op).view(result_dtype)


@kernel("tensor.empty", makes=Makes.FRESH)
def empty(*sizes: Array, op: Operation, result_dtype: DType) -> Array:
    return np.zeros(_room(op, sizes, result_dtype), result_dtype)


@kernel("tensor.splat", makes=Makes.FRESH)
def splat(*operands: Array, op: Operation) -> Array:
    return np.full(_room(op, operands, operands[0].dtype), operands[0])


@kernel("tensor.from_elements", makes=Makes.FRESH)
def from_elements(*elements: Array, result_shape: Ints, result_dtype: DType) -> Array:
    ensure(len(elements) == math.prod(result_shape), "it needs an operand for each element")
    return np.array(elements, elements[0].dtype if elements else result_dtype).reshape(result_shape)


@kernel("tensor.concat", makes=Makes.FRESH)
def concat(*parts: Array, dim: int, op: Operation) -> Array:
    _room(op, parts, parts[0].dtype)
    return np.concatenate(parts, dim)


@kernel("tensor.extract")
def extract(x: Array, *indices: Array) -> Array:
    return x[_position(x, indices)]


@kernel("tensor.insert", makes=Makes.FRESH)
def insert(element: Array, x: Array, *indices: Array) -> Array:
    result = np.array(x)
    result[_position(x, indices)] = element
    return result


@kernel("tensor.extract_slice", makes=Makes.VIEW)
def extract_slice(x: Array, *indices: Array, op: Operation) -> Array:
    return np.asarray(x)[_window(op, x, indices)].reshape(shape_of_result(op, (x, *indices)))


@kernel("tensor.insert_slice", makes=Makes.FRESH)
def insert_slice(part: Array, x: Array, *indices: Array, op: Operation) -> Array:
    result = np.array(x)
    window = result[_window(op, x, indices)]
    fits = part.ndim <= window.ndim and part.squeeze().shape == window.squeeze().shape
    ensure(fits, f"a part of shape {list(part.shape)} does not fill a slice of {list(window.shape)}")
    window[...] = part.reshape(window.shape)
    return result


def _fill(result: Array, body: Body, op: Operation, wanted: Array) -> Array:
    """Set the `wanted` elements to what the op's region gives for their positions."""
    if any(argument.first_use for argument in op.regions[0].block.args):
        limits.enforce("loop_steps", int(np.count_nonzero(wanted)))
        for position in np.argwhere(wanted).astype(np.int64):
            result[tuple(position)] = np.asarray(body(*position)[0])
    elif wanted.any():
        np.copyto(result, np.asarray(body(*np.zeros(result.ndim, np.int64))[0]), where=wanted)
    return result


@kernel("tensor.generate", makes=Makes.FRESH)
def generate(body: Body, *sizes: Array, op: Operation, result_dtype: DType) -> Array:
    result = empty(*sizes, op=op, result_dtype=result_dtype)
    return _fill(result, body, op, np.broadcast_to(True, result.shape))


@kernel("tensor.pad", makes=Makes.FRESH)
def pad(body: Body, x: Array, *amounts: Array, op: Operation) -> Array:
    shape, low = _room(op, (x, *amounts), x.dtype), numbers(mixed_lists(op, amounts, "low")[0])
    inside = tuple(slice(first, first + size) for first, size in zip(low, x.shape))
    result, is_border = np.empty(shape, x.dtype), np.ones(shape, bool)
    result[inside], is_border[inside] = x, False
    return _fill(result, body, op, is_border)
