"""NumPy's vocabulary over StableHLO values of static shape, for writing lowerings.

Axes may be negative. A step that would change nothing builds no op.
"""

import math
from collections.abc import Iterable, Sequence

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ...dialects import stablehlo as hlo
from ...dialects.core.builder import Operand, Value, region
from ...dialects.core.errors import InvalidIR, check
from ...dialects.core.ops import OpDef
from ...dialects.core.types import DType, Ints, kind_of, tensor


def axis_of(axis: int, rank: int) -> int:
    check(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return int(axis) % rank


def axes_of(axes: int | Iterable[int] | None, rank: int) -> Ints:
    """Sorted and non-negative; None means all."""
    listed = range(rank) if axes is None else axes if isinstance(axes, Iterable) else [axes]
    return tuple(sorted({axis_of(axis, rank) for axis in listed}))


def broadcast_shape(*shapes: Ints) -> Ints:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InvalidIR(f"the shapes {' and '.join(str(list(s)) for s in shapes)} do not broadcast") from None


def full(shape: Sequence[int], value: ArrayLike, dtype: DTypeLike) -> Value:
    return hlo.VOCABULARY.constant(np.broadcast_to(np.asarray(value).astype(dtype), tuple(shape)))


def iota(shape: Sequence[int], axis: int, dtype: DTypeLike = np.int64) -> Value:
    return hlo.iota(iota_dimension=axis_of(axis, len(shape)), result=tensor(shape, np.dtype(dtype)))


def cast(x: Value, dtype: DTypeLike) -> Value:
    return x if x.dtype == dtype else hlo.convert(x, result=x.type.with_element(np.dtype(dtype)))


def reshape(x: Value, shape: Iterable[int]) -> Value:
    """One size may be -1."""
    sizes = [int(size) for size in shape]
    if sizes.count(-1) == 1 and (rest := -math.prod(sizes)):
        sizes[sizes.index(-1)] = x.type.size // rest
    fits = min(sizes, default=0) >= 0 and math.prod(sizes) == x.type.size
    check(fits, f"cannot reshape {list(x.shape)} to {sizes}")
    return x if tuple(sizes) == x.shape else hlo.reshape(x, result=x.type.with_shape(sizes))


def expand_dims(x: Value, axes: int | Sequence[int]) -> Value:
    rank = x.rank + np.size(axes)
    new, sizes = axes_of(axes, rank), iter(x.shape)
    check(len(new) == np.size(axes), f"the axes {axes} repeat")
    return reshape(x, [1 if axis in new else next(sizes) for axis in range(rank)])


def squeeze(x: Value, axes: int | Iterable[int]) -> Value:
    gone = axes_of(axes, x.rank)
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in gone])


def transpose(x: Value, permutation: Iterable[int]) -> Value:
    order = [axis_of(axis, x.rank) for axis in permutation]
    return x if order == list(range(x.rank)) else hlo.transpose(x, permutation=order)


def moveaxis(x: Value, source: int, destination: int) -> Value:
    order = [axis for axis in range(x.rank) if axis != axis_of(source, x.rank)]
    order.insert(axis_of(destination, x.rank), source)
    return transpose(x, order)


def broadcast_to(x: Value, shape: Iterable[int], axes: Iterable[int] | None = None) -> Value:
    """`axes` says where each axis of `x` goes; by default they go last."""
    sizes = tuple(int(size) for size in shape)
    placed = list(range(len(sizes) - x.rank, len(sizes)) if axes is None else axes)
    if sizes == x.shape and placed == list(range(x.rank)):
        return x
    return hlo.broadcast_in_dim(x, broadcast_dimensions=placed, result=x.type.with_shape(sizes))


def broadcast(*values: Value) -> list[Value]:
    shape = broadcast_shape(*(value.shape for value in values))
    return [broadcast_to(value, shape) for value in values]


def compare(a: Operand, direction: str, b: Operand) -> Value:
    """`direction` is EQ, NE, LT, LE, GT or GE."""
    return hlo.compare(a, b, comparison_direction=direction)


def where(condition: Value, on_true: Operand, on_false: Operand) -> Value:
    like = next((branch for branch in (on_true, on_false) if isinstance(branch, Value)), None)
    branches = [hlo.VOCABULARY.value(branch, like) for branch in (on_true, on_false)]
    return hlo.select(*broadcast(condition, *branches))


def slice_axis(x: Value, axis: int, start: int | None, stop: int | None, step: int = 1) -> Value:
    """Python's `x[start:stop:step]` along one axis."""
    axis = axis_of(axis, x.rank)
    check(step != 0, "a slice's step is 0")
    picked = range(x.shape[axis])[start:stop:step]
    if picked == range(x.shape[axis]):
        return x
    ascending = picked[::-1] if step < 0 else picked
    starts, limits, strides = [0] * x.rank, list(x.shape), [1] * x.rank
    starts[axis], limits[axis] = (ascending[0], ascending[-1] + 1) if picked else (0, 0)
    strides[axis] = ascending.step if len(picked) > 1 else 1
    part = hlo.slice(x, start_indices=starts, limit_indices=limits, strides=strides)
    return hlo.reverse(part, dimensions=[axis]) if step < 0 else part


def concatenate(values: Sequence[Value], axis: int) -> Value:
    dimension = axis_of(axis, values[0].rank)
    return values[0] if len(values) == 1 else hlo.concatenate(*values, dimension=dimension)


def pad(x: Value, low: Sequence[int], high: Sequence[int], value: Operand = 0) -> Value:
    if not any(low) and not any(high):
        return x
    filler = reshape(hlo.VOCABULARY.value(value, x), [])
    return hlo.pad(x, filler, edge_padding_low=low, edge_padding_high=high, interior_padding=[0] * x.rank)


def take(x: Value, indices: Value, axis: int = 0) -> Value:
    """`np.take` for indices from 0. As everywhere in StableHLO, those out of range are clamped."""
    axis = axis_of(axis, x.rank)
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if 0 in shape:
        return full(shape, 0, x.dtype)
    return hlo.gather(
        x,
        indices,
        offset_dims=[d for d in range(len(shape)) if not axis <= d < axis + indices.rank],
        collapsed_slice_dims=[axis],
        start_index_map=[axis],
        index_vector_dim=indices.rank,
        slice_sizes=[1 if d == axis else size for d, size in enumerate(x.shape)],
    )


def extreme(dtype: DType, highest: bool) -> ArrayLike:
    """The value of `dtype` that no other is above, or below."""
    if kind_of(dtype) == "b":
        return highest
    if kind_of(dtype) in "iu":
        return ml_dtypes.iinfo(dtype).max if highest else ml_dtypes.iinfo(dtype).min
    infinite = np.isinf(np.asarray(np.inf).astype(dtype))
    return (np.inf if infinite else float(ml_dtypes.finfo(dtype).max)) * (1 if highest else -1)


def identity_of(combine: OpDef, dtype: DType) -> Value:
    """The scalar that add, multiply, maximum, minimum, and_ or or_ starts from."""
    if combine in (hlo.maximum, hlo.minimum):
        return full((), extreme(dtype, highest=combine is hlo.minimum), dtype)
    return full((), {hlo.multiply.name: 1, hlo.and_.name: -1}.get(combine.name, 0), dtype)


def reduce(
    combine: OpDef, x: Value, axes: int | Iterable[int] | None = None, keepdims: bool = False
) -> Value:
    """`reduce(hlo.add, x, -1)` is a sum over the last axis."""
    if not (dimensions := axes_of(axes, x.rank)):
        return x
    body = region([x.type.with_shape([])] * 2, combine, hlo.VOCABULARY)
    reduced = hlo.reduce(x, identity_of(combine, x.dtype), dimensions=dimensions, regions=[body])
    return expand_dims(reduced, dimensions) if keepdims else reduced


def mean(x: Value, axes: int | Iterable[int] | None = None, keepdims: bool = False) -> Value:
    dimensions = axes_of(axes, x.rank)
    count = math.prod(x.shape[axis] for axis in dimensions)
    if kind_of(x.dtype) == "f" and x.dtype.itemsize < 4:  # the sum, or the count, may not fit
        return cast(mean(cast(x, np.float32), dimensions, keepdims), x.dtype)
    return hlo.divide(reduce(hlo.add, x, dimensions, keepdims), full((), count, x.dtype))


def softmax(x: Value, axes: int | Iterable[int]) -> Value:
    powers = hlo.exponential(hlo.subtract(x, reduce(hlo.maximum, x, axes, keepdims=True)))
    return hlo.divide(powers, reduce(hlo.add, powers, axes, keepdims=True))


def log_softmax(x: Value, axes: int | Iterable[int]) -> Value:
    shifted = hlo.subtract(x, reduce(hlo.maximum, x, axes, keepdims=True))
    return hlo.subtract(shifted, hlo.log(reduce(hlo.add, hlo.exponential(shifted), axes, keepdims=True)))


def arg_extreme(x: Value, axis: int, highest: bool, last: bool = False, dtype: DTypeLike = np.int64) -> Value:
    """`np.argmax` or `np.argmin`: a NaN wins, and so does the first of equals unless `last`."""
    best = reduce(hlo.maximum if highest else hlo.minimum, x, axis, keepdims=True)
    wins = hlo.or_(compare(x, "EQ", best), compare(x, "NE", x))
    positions = where(wins, iota(x.shape, axis), -1 if last else x.shape[axis])
    return cast(reduce(hlo.maximum if last else hlo.minimum, positions, axis), dtype)


def matmul(a: Value, b: Value, dtype: DTypeLike | None = None) -> Value:
    """`np.matmul`, accumulating in `dtype` if one is given."""
    check(a.rank and b.rank, "a matrix product needs operands of rank 1 or more")
    batch: Ints = ()
    if a.rank > 1 and b.rank > 2:
        batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
        a, b = broadcast_to(a, batch + a.shape[-2:]), broadcast_to(b, batch + b.shape[-2:])
    inner = max(b.rank - 2, 0)
    shape = a.shape[:-1] + b.shape[len(batch) : inner] + b.shape[inner + 1 :]
    check(a.shape[-1] == b.shape[inner], f"cannot multiply {list(a.shape)} by {list(b.shape)}")
    return hlo.dot_general(
        a,
        b,
        lhs_batching_dimensions=list(range(len(batch))),
        rhs_batching_dimensions=list(range(len(batch))),
        lhs_contracting_dimensions=[a.rank - 1],
        rhs_contracting_dimensions=[inner],
        result=tensor(shape, a.dtype if dtype is None else np.dtype(dtype)),
    )
