"""Resize."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core import limits
from ....dialects.core.builder import Value, constant
from ....dialects.core.dim import Dim, Undecided, is_same
from ....dialects.core.errors import check, require
from ....dialects.core.types import Array, Ints
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, ints, reshape, where, widened
from .conversion import quantized

_ROUNDING: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_PERIODIC = ("asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn")
_POLICIES = ("stretch", "not_larger", "not_smaller")


def near_cubic(distance: Any, a: float) -> Any:
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def far_cubic(distance: Any, a: float) -> Any:
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a


def _sources(mode: str, size: int, count: int, scale: Any, start: Any, end: Any) -> Array:
    """Where along an axis of `size` each of `count` outputs lies, in the precision of `scale`.

    The steps are in onnxruntime's order, since a rounding decides which pixel is the nearest.
    """
    x, exact = np.arange(count, dtype=scale.dtype), scale * size
    match mode:
        case "half_pixel":
            return (x + 0.5) / scale - 0.5
        case "half_pixel_symmetric":
            return (size / 2 * (1 - count / exact) + (x.astype(float) + 0.5) / scale - 0.5).astype(x.dtype)
        case "pytorch_half_pixel":
            return (x + 0.5) / scale - 0.5 if count > 1 else 0 * x
        case "align_corners":
            return x * (size - 1) / (count - 1) if count > 1 else 0 * x
        case "tf_half_pixel_for_nn":
            return (x + 0.5) / scale
        case "tf_crop_and_resize":
            if count == 1:
                return 0 * x + (start + end) / 2 * (size - 1)
            return start * (size - 1) + x * (end - start) * (size - 1) / (count - 1)
        case _:
            require(mode == "asymmetric", f"coordinate_transformation_mode = {mode!r} is not supported")
            return x / scale


def _interpolate(
    x: Value, axis: int, sources: Array, stretch: float, cubic: float | None, exclude_outside: int
) -> Value:
    """`stretch` widens the filter, to average away what a smaller image cannot hold."""
    reach = math.ceil((1 if cubic is None else 2) * stretch)
    taps = np.floor(sources)[:, None] + np.arange(1 - reach, reach + 1)
    distance = np.abs(taps - sources[:, None]) / stretch
    weights = np.maximum(1 - distance, 0)
    if cubic is not None:
        weights = np.select(
            [distance <= 1, distance < 2], [near_cubic(distance, cubic), far_cubic(distance, cubic)]
        )
    if exclude_outside:
        weights *= (taps >= 0) & (taps < x.shape[axis])
    weights /= np.where((total := weights.sum(1, keepdims=True)) == 0, 1, total)
    terms = (
        _taken(x, tap, axis) * _along(weight.astype(x.dtype), axis, x)
        for tap, weight in zip(taps.T, weights.T)
    )
    return functools.reduce(hlo.add, terms)


def _along(numbers: Array, axis: int, x: Value) -> Value:
    """On a symbolic axis, here and in `_taken`, the numbers are those of one pixel, and repeat."""
    ones = [1] * (x.rank - axis - 1)
    if not isinstance(size := x.shape[axis], Dim):
        return constant(numbers.reshape([-1, *ones]))
    return reshape(arrays.broadcast_to(constant(numbers), (size, len(numbers))), [size * len(numbers), *ones])


def _taken(x: Value, pixels: Array, axis: int) -> Value:
    if not isinstance(size := x.shape[axis], Dim):
        return arrays.take(x, constant(pixels.clip(0, size - 1), np.int64), axis)
    every = arrays.iota((size, len(pixels)), 0) + constant(pixels, np.int64)
    return arrays.take(x, reshape(hlo.clamp(0, every, size - 1), [size * len(pixels)]), axis)


def _whole_factors(
    x: Value, axes: Sequence[int], scales: Array | None, sizes: Array | None
) -> dict[int, int]:
    """For each symbolic axis. Only growth by a whole number looks the same from every pixel."""
    factors: dict[int, int] = {}
    for index, axis in enumerate(axes):
        if isinstance(size := x.shape[axis], Dim):
            has_sizes = sizes is not None and sizes.size == len(axes)
            check(has_sizes or (scales is not None and scales.size == len(axes)), "it needs scales or sizes")
            factor = np.ravel(sizes)[index] // size if has_sizes else np.ravel(scales)[index]
            is_whole = is_same(int(factor) * size, np.ravel(sizes)[index]) if has_sizes else factor % 1 == 0
            if not is_whole or factor < 1:
                raise Undecided(f"it resizes the axis {axis}, of size {size}, by no whole factor")
            factors[axis] = int(factor)
    return factors


@rule(onnx.Resize)
def lower_resize(
    x: Value,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    antialias: int,
    axes: Ints | None,
    coordinate_transformation_mode: str,
    cubic_coeff_a: float,
    exclude_outside: int,
    extrapolation_value: float,
    keep_aspect_ratio_policy: str,
    mode: str,
    nearest_mode: str,
) -> Value:
    require(
        mode in ("nearest", "linear", "cubic") and nearest_mode in _ROUNDING,
        f"mode = {mode!r} is not supported",
    )
    chosen = [arrays.axis_of(axis, x.rank) for axis in axes or range(x.rank)]
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    whole = _whole_factors(x, chosen, scales, sizes)
    is_periodic = coordinate_transformation_mode in _PERIODIC or set(whole.values()) == {1}
    if whole and (crops or keep_aspect_ratio_policy != "stretch" or not is_periodic):
        raise Undecided("its coordinates depend on the size of the image")
    # A symbolic axis is worked out for one pixel.
    old = np.array([1 if axis in whole else x.shape[axis] for axis in chosen], np.int64)
    if whole and sizes is not None and sizes.size == len(chosen):
        sizes = np.array([whole.get(axis, size) for axis, size in zip(chosen, sizes)], np.int64)
    if sizes is not None and sizes.size:
        check(sizes.shape == old.shape and (scales is None or not scales.size), "it needs scales or sizes")
        check(keep_aspect_ratio_policy in _POLICIES, f"there is no policy {keep_aspect_ratio_policy!r}")
        check(np.array_equal(sizes > 0, old > 0) and sizes.min() >= 0, f"it cannot resize {old} to {sizes}")
        factors = np.maximum(sizes, 1) / np.maximum(old, 1)
        if keep_aspect_ratio_policy != "stretch":
            factors[:] = factors.min() if keep_aspect_ratio_policy == "not_larger" else factors.max()
            sizes = np.floor(factors * old + 0.5)
    else:
        check(
            scales is not None and scales.size == len(chosen) and scales.min() > 0, "it needs scales or sizes"
        )
        factors = np.asarray(scales, np.float64)
        sizes = np.floor(factors.astype(np.float32) * old.astype(np.float32))
    limits.enforce("tensor_bytes", 8 * max(ints(sizes), default=0))
    boxes = (
        roi.reshape(2, -1).T.tolist()
        if crops and roi is not None and roi.size
        else [(0.0, 1.0)] * len(chosen)
    )
    y = x if mode == "nearest" else as_real(x)
    precision = np.float64 if mode != "nearest" and x.dtype == np.float64 else np.float32
    outside: list[Value] = []
    for axis, size, count, scale, box in zip(chosen, ints(old), ints(sizes), factors, boxes):
        if not size or (scale == 1 and tuple(box) == (0, 1)):
            continue
        sources = _sources(coordinate_transformation_mode, size, count, *map(precision, (scale, *box)))
        if mode == "nearest":
            y = _taken(y, _ROUNDING[nearest_mode](sources), axis)
        else:
            stretch = max(1 / scale, 1) if antialias else 1
            y = _interpolate(
                y,
                axis,
                sources.astype(float),
                stretch,
                cubic_coeff_a if mode == "cubic" else None,
                exclude_outside,
            )
        if crops:
            outside.append(_along((sources < 0) | (sources > size - 1), axis, x))
    if outside:
        y = where(functools.reduce(hlo.or_, outside), arrays.full((), extrapolation_value, y.dtype), y)
    if y.kind == x.kind:
        return cast(y, x.dtype)
    # The standard does not say how to get integers. onnxruntime truncates, unless it antialiases.
    return quantized(y if antialias else _truncated(y), None, x.dtype)


def _truncated(x: Value) -> Value:
    x *= 1 + 4 * float(np.finfo(x.dtype).eps)  # or weights that sum to just under 1 would darken a flat image
    return where(x < 0, hlo.ceil(x), hlo.floor(x))


def as_real(x: Value) -> Value:
    return widened(x) if x.kind == "f" else cast(x, np.float32 if x.dtype.itemsize < 4 else np.float64)
