"""Combining the elements along axes."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.ir import Region

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, region
from ....dialects.core.dim import maximum
from ....dialects.core.ops import OpDef
from ....dialects.core.types import DType, kind_of
from .axes import axes_of, axis_of, ints
from .elementwise import cast, compare, where
from .making import full, iota
from .shaping import expand_dims, pad


def extreme(dtype: DType, highest: bool) -> ArrayLike:
    """The value of `dtype` that no other is above, or below."""
    if kind_of(dtype) == "b":
        return highest
    if kind_of(dtype) in "iu":
        return ml_dtypes.iinfo(dtype).max if highest else ml_dtypes.iinfo(dtype).min
    infinite = np.isinf(np.asarray(np.inf).astype(dtype))
    largest = float(ml_dtypes.finfo(dtype).max)  # pyright: ignore[reportUnknownMemberType, reportUnknownArgumentType]
    return (np.inf if infinite else largest) * (1 if highest else -1)


def identity_of(combine: OpDef, dtype: DType) -> Value:
    """The scalar that add, multiply, maximum, minimum, and_ or or_ starts from."""
    if combine in (hlo.maximum, hlo.minimum):
        return full((), extreme(dtype, highest=combine is hlo.minimum), dtype)
    return full((), {hlo.multiply.name: 1, hlo.and_.name: -1}.get(combine.name, 0), dtype)


def combiner(combine: Callable[[Value, Value], Value], like: Value) -> Region:
    """The body that combines two elements of `like`."""
    return region([like.type.with_shape([])] * 2, combine, hlo.VOCABULARY)


def reduce(
    combine: OpDef, x: Value, axes: int | Iterable[int] | None = None, keepdims: bool = False
) -> Value:
    """`reduce(hlo.add, x, -1)` is a sum over the last axis."""
    if not (dimensions := axes_of(axes, x.rank)):
        return x
    reduced = hlo.reduce(
        x, identity_of(combine, x.dtype), dimensions=dimensions, regions=[combiner(combine, x)]
    )
    return expand_dims(reduced, dimensions) if keepdims else reduced


def reduce_window(combine: OpDef, x: Value, **window: Any) -> Value:
    """`window` has the attributes of StableHLO's op."""
    return hlo.reduce_window(x, identity_of(combine, x.dtype), regions=[combiner(combine, x)], **window)


def cumulative(combine: OpDef, x: Value, axis: int, exclusive: bool, reverse: bool = False) -> Value:
    """Running totals, from the end if `reverse`. An `exclusive` one leaves out its own element."""
    on_axis, length = np.arange(x.rank) == axis_of(axis, x.rank), maximum(x.shape[axis], 1)
    if exclusive:
        shift = on_axis * (-1 if reverse else 1)
        x = pad(x, ints(shift), ints(-shift), identity_of(combine, x.dtype))
    amounts = (0, length - 1) if reverse else (length - 1, 0)
    window, padding = zip(*((length, amounts) if is_on else (1, (0, 0)) for is_on in on_axis))
    return reduce_window(combine, x, window_dimensions=window, padding=padding)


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
