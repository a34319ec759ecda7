"""Constants, and ops that move elements without computing."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from xdsl.ir import Operation

from ..core.attributes import to_python
from ..core.errors import InvalidIR, check
from ..core.types import Array, Ints, Type, tensor, view
from . import forms
from .codecs import INTS, Axis, I64s, Literal
from .constraints import (
    Accepts,
    AxisTensor,
    ScalarIndex,
    StaticTensor,
    Tensor,
    agree,
    bounded,
    bounds,
    check_axes,
    check_lengths,
    common_element,
    dims,
    same_element,
    shapes_agree,
    with_element,
    without,
)
from .definition import I32_SCALAR, op
from .quant import UniformQuantized, quantization
from .syntax import SAME, Syntax

_LONGEST_VIEW_CHAIN = 8


def constant_value(op: Operation) -> Array | None:
    value = to_python(op.properties["value"])
    return value if isinstance(value, np.ndarray) else None  # else its weights are elided


def _viewed(op: Operation) -> Array | None:
    """The value of a short chain of broadcasts and reshapes of a constant, if that takes no copy."""
    chain: list[Operation] = []
    source: Any = op
    while getattr(source, "name", "") in ("stablehlo.broadcast_in_dim", "stablehlo.reshape"):
        if len(chain) == _LONGEST_VIEW_CHAIN or not view(source.results[0].type).is_static:
            return None
        chain.append(source)
        source = source.operands[0].owner
    array = constant_value(source) if getattr(source, "name", "") == "stablehlo.constant" else None
    for step in reversed(chain):
        if array is None:
            break
        shape = view(step.results[0].type).shape
        if step.name == "stablehlo.broadcast_in_dim":
            array = broadcast_view(array, INTS.decode(step.properties["broadcast_dimensions"]), shape)
        else:
            array = array.reshape(shape) if array.flags.c_contiguous or not any(array.strides) else None
    return array


def broadcast_view(array: Array, axes: Ints, shape: Ints) -> Array:
    sizes = dict(zip(axes, array.shape))
    ordered = array.transpose(sorted(range(array.ndim), key=axes.__getitem__))
    return np.broadcast_to(ordered.reshape([sizes.get(axis, 1) for axis in range(len(shape))]), shape)


def literal_type(value: Any) -> Type:
    return tensor(value.shape, value.dtype) if isinstance(value, np.ndarray) else view(value.type)


@op(forms.Constant(), view_of=constant_value)
def constant(*, value: Literal, result: StaticTensor | None = None) -> Type:
    stored = literal_type(value)
    holds_quantized = result is not None and quantization(result) and result.dtype == stored.dtype
    return with_element(stored, result) if result and holds_quantized else stored


@op(Syntax(SAME, dim="iota_dimension"))
def iota(*, iota_dimension: Axis, result: Annotated[Type, Accepts("iufcq", static=True)]) -> Type:
    check_axes("iota_c1", "iota_dimension", [iota_dimension], result.rank)
    return result


def check_moved_quantization(label: str, operand: Type, result: Type, axes: Sequence[int] | None) -> None:
    """The element types are equal, but for the quantized dimension, which `axes` maps if it is given."""
    before, after = quantization(operand), quantization(result)
    if before is None or after is None or before.axis is None or after.axis is None:
        if not same_element(operand, result):
            raise InvalidIR(f"{label}: the element types of {operand} and {result} differ")
        return
    repeats = len(after.scales) if len(before.scales) == 1 else 1
    moved = before._replace(
        axis=after.axis if axes is None else axes[before.axis],
        scales=before.scales * repeats,
        zero_points=before.zero_points * repeats,
    )
    check(moved == after, f"{label}: the result must be quantized as the operand is")


def check_broadcast(label: str, operand: Type, result: Type, axes: Ints) -> None:
    check_lengths(f"{label}_c2", operand.rank, broadcast_dimensions=axes)
    check_axes(f"{label}_c3", "broadcast_dimensions", axes, result.rank)
    check_moved_quantization(f"{label}_c1", operand, result, axes)
    for size, axis in zip(dims(operand), axes):
        if size != 1 and not agree(size, dims(result)[axis]):
            raise InvalidIR(f"{label}_c5: {operand} does not broadcast to {result} along {list(axes)}")


@op(Syntax(dims="broadcast_dimensions"), view_of=_viewed)
def broadcast_in_dim(operand: AxisTensor, *, broadcast_dimensions: I64s, result: StaticTensor) -> Type:
    check_broadcast("broadcast_in_dim", operand, result, broadcast_dimensions)
    if result.is_static:
        return result
    sizes = dict(zip(broadcast_dimensions, dims(operand)))
    return result.with_shape(
        [sizes.get(axis) if size is None else size for axis, size in enumerate(dims(result))]
    )


@op(Syntax(sizes="broadcast_sizes"))
def broadcast(operand: Tensor, *, broadcast_sizes: I64s) -> Type:
    check(min(broadcast_sizes, default=0) >= 0, "broadcast_sizes cannot be negative")
    return operand.with_shape(broadcast_sizes + dims(operand))


def check_reshape(label: str, operand: Type, result: Type) -> None:
    check_moved_quantization(f"{label}_c1", operand, result, None)
    if not (operand.is_static and result.is_static):
        return
    if operand.size != result.size:
        raise InvalidIR(f"{label}_c2: {operand} and {result} differ in their number of elements")
    before, after = quantization(operand), quantization(result)
    if before and after and before.axis is not None and after.axis is not None:
        sides = [
            (math.prod(t.shape[:a]), t.shape[a]) for t, a in ((operand, before.axis), (result, after.axis))
        ]
        check(sides[0] == sides[1], f"{label}_c3: the quantized dimension must stay whole and in place")


@op(Syntax(), view_of=_viewed)
def reshape(operand: AxisTensor, *, result: StaticTensor) -> Type:
    check_reshape("reshape", operand, result)
    if result.is_static or not operand.is_static:
        return result
    rest = math.prod(size for size in dims(result) if size is not None)
    return result.with_shape([operand.size // (rest or 1) if size is None else size for size in dims(result)])


@op(Syntax(dims="permutation"))
def transpose(operand: AxisTensor, *, permutation: I64s, result: AxisTensor | None = None) -> Type:
    check_lengths("transpose_c2", operand.rank, permutation=permutation)
    check_axes("transpose_c2", "permutation", permutation, operand.rank)
    moved = operand.with_shape([dims(operand)[axis] for axis in permutation])
    if (q := quantization(operand)) and q.axis is not None:
        moved = moved.with_element(UniformQuantized(q._replace(axis=permutation.index(q.axis))))
    check(result is None or same_element(moved, result), "transpose_c1: the element type must not change")
    return moved if (limits := bounds(operand)) is None else bounded(moved, [limits[a] for a in permutation])


@op(Syntax(SAME, dims="dimensions"))
def reverse(operand: Tensor, *, dimensions: I64s) -> Type:
    check_axes("reverse_c2", "dimensions", dimensions, operand.rank)
    return operand


@op(Syntax(dim="dimension"))
def concatenate(first: Tensor, *others: Tensor, dimension: Axis) -> Type:
    check_axes("concatenate_c4", "dimension", [dimension], first.rank)
    common_element("concatenate_c1", first, *others)
    shape = list(dims(first))
    for other in others:
        if other.rank != first.rank or not shapes_agree(
            *(without(s, [dimension]) for s in (shape, dims(other)))
        ):
            raise InvalidIR(f"concatenate_c2: {first} and {other} differ outside dimension {dimension}")
        a, b = shape[dimension], dims(other)[dimension]
        shape = [theirs if ours is None else ours for ours, theirs in zip(shape, dims(other))]
        shape[dimension] = None if a is None or b is None else a + b
    return first.with_shape(shape)


def sliced(operand: Type, starts: Ints, limits: Ints, strides: Ints) -> Type:
    check_lengths("slice_c2", operand.rank, start_indices=starts, limit_indices=limits, strides=strides)
    most = [
        bound if size is None else size
        for size, bound in zip(dims(operand), bounds(operand) or dims(operand))
    ]
    for size, start, limit, stride in zip(most, starts, limits, strides):
        if not 0 <= start <= limit <= (limit if size is None else size):
            raise InvalidIR(f"slice_c3: {start}:{limit} does not lie in a dimension of {operand}")
        check(stride > 0, "slice_c4: strides must be positive")
    return operand.with_shape([-((a - b) // step) for a, b, step in zip(starts, limits, strides)])


@op(forms.Slice())
def slice(operand: Tensor, *, start_indices: I64s, limit_indices: I64s, strides: I64s) -> Type:
    return sliced(operand, start_indices, limit_indices, strides)


def padded(operand: Type, low: Ints, high: Ints, interior: Ints) -> Type:
    check_lengths(
        "pad_c2", operand.rank, edge_padding_low=low, edge_padding_high=high, interior_padding=interior
    )
    check(min(interior, default=0) >= 0, "pad_c3: interior padding cannot be negative")
    shape = [
        None if size is None else before + size + max(size - 1, 0) * between + after
        for size, before, after, between in zip(dims(operand), low, high, interior)
    ]
    check(all(size is None or size >= 0 for size in shape), "pad_c4: the padding leaves a negative size")
    return operand.with_shape(shape)


@op(Syntax(low="edge_padding_low", high="edge_padding_high", interior="interior_padding"))
def pad(
    operand: Tensor,
    padding_value: Tensor,
    *,
    edge_padding_low: I64s,
    edge_padding_high: I64s,
    interior_padding: I64s,
) -> Type:
    check(padding_value.rank == 0, "pad_i2: the padding value must have rank 0")
    common_element("pad_c1", operand, padding_value)
    return padded(operand, edge_padding_low, edge_padding_high, interior_padding)


def _check_window(label: str, operand: Type, starts: Sequence[Type], sizes: Sequence[int | None]) -> None:
    check_lengths(label, operand.rank, start_indices=starts, sizes=sizes)
    check(all(same_element(starts[0], start) for start in starts), f"{label}: the indices differ in type")
    for size, whole in zip(sizes, dims(operand)):
        if size is not None and not 0 <= size <= (size if whole is None else whole):
            raise InvalidIR(f"{label}: a window of {list(sizes)} does not fit in {operand}")


@op(Syntax(sizes="slice_sizes"))
def dynamic_slice(operand: Tensor, *start_indices: ScalarIndex, slice_sizes: I64s) -> Type:
    _check_window("dynamic_slice_c2", operand, start_indices, slice_sizes)
    return operand.with_shape(slice_sizes)


@op(Syntax())
def dynamic_update_slice(operand: Tensor, update: Tensor, *start_indices: ScalarIndex) -> Type:
    common_element("dynamic_update_slice_c2", operand, update)
    _check_window("dynamic_update_slice_c3", operand, start_indices, dims(update))
    return operand


@op(Syntax(dim="dimension"))
def get_dimension_size(operand: AxisTensor, *, dimension: Axis) -> Type:
    check_axes("get_dimension_size_c1", "dimension", [dimension], operand.rank)
    return I32_SCALAR
