"""Image resizing. Positions are computed in `f32`, step by step as TensorFlow does, since they are then rounded."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core import limits
from ....dialects.core.builder import Value, constant
from ....dialects.core.dim import is_same
from ....dialects.core.errors import check, require
from ....dialects.core.types import Array
from ...engine.rules import rule
from ...stablehlo import arrays
from .guards import guard, guard_range
from .shapes import vector

_F32 = np.float32


def _axes(x: Value, size: Array, conflicts: bool = False) -> list[tuple[int, int, int]]:
    """The width and then the height, each with its old and its new size."""
    check(x.rank == 4 and size.shape == (2,), "it needs images of rank 4, and two sizes")
    check(not conflicts, "`align_corners` and `half_pixel_centers` exclude each other")
    for each in (*x.shape[1:], *(sizes := vector(size))):
        arrays.assume_between(1, each, None, "an image must not be empty")
    return [(axis, x.shape[axis], sizes[axis - 1]) for axis in (2, 1)]


def _positions(old: int, new: int, aligned: bool, offset: float) -> Value:
    inner = int(aligned and new > 1)
    before, after = (arrays.cast(arrays.sizes(size - inner), _F32) for size in (old, new))
    return (arrays.cast(arrays.iota([new], 0), _F32) + offset) * (before / after)


def _pixels(x: Value, axis: int, positions: Value) -> Value:
    places = hlo.minimum(hlo.maximum(arrays.cast(positions, np.int64), 0), arrays.sizes(x.shape[axis] - 1))
    return arrays.take(x, places, axis)


@rule(tf.ResizeNearestNeighbor)
def tf_resize_nearest(x: Value, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    for axis, old, new in _axes(x, size, align_corners and half_pixel_centers):
        at = _positions(old, new, align_corners, half_pixel_centers / 2)
        x = _pixels(x, axis, hlo.round_nearest_afz(at) if align_corners else at)
    return x


@rule(tf.ResizeBilinear)
def tf_resize_bilinear(x: Value, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    axes, x = _axes(x, size, align_corners and half_pixel_centers), arrays.cast(x, _F32)
    if all(is_same(old, new) for _, old, new in axes):
        return x
    for axis, old, new in axes:
        at = _positions(old, new, align_corners, half_pixel_centers / 2) - half_pixel_centers / 2
        low, high = (_pixels(x, axis, rounded(at)) for rounded in (hlo.floor, hlo.ceil))
        x = low + (high - low) * arrays.broadcast_to(at - hlo.floor(at), low.shape, [axis])
    return x


class _Taps(NamedTuple):
    """A row for each new pixel."""

    sources: Array
    weights: Array
    is_read: Array | bool = True
    """Where it is false, not even a NaN counts."""


def _filtered(x: Value, axis: int, taps: _Taps) -> Value:
    sources = np.clip(taps.sources, 0, int(x.shape[axis]) - 1).astype(np.int64)
    taken = arrays.take(arrays.cast(x, _F32), constant(sources), axis)
    spread = partial(arrays.broadcast_to, shape=taken.shape, axes=[axis, axis + 1])
    if not np.all(taps.is_read):
        taken = arrays.where(spread(constant(taps.is_read)), taken, 0)
    return arrays.reduce(hlo.add, taken * spread(constant(taps.weights, _F32)), axis + 1)


def _column(new: int, width: int) -> Array:
    limits.enforce("tensor_bytes", 64 * new * width)
    return np.arange(new, dtype=_F32)[:, None]


def _scale(old: int, new: int, aligned: bool) -> np.float32:
    inner = aligned and min(old, new) > 1
    return _F32(old - inner) / _F32(new - inner)


def _cubic(x: Array, b: float, c: float) -> Array:
    """Mitchell and Netravali's family."""
    near = ((2 - 1.5 * b - c) * x + (2 * b + c - 3)) * x * x + (1 - b / 3)
    far = (((-b / 6 - c) * x + (b + 5 * c)) * x - (2 * b + 8 * c)) * x + (4 * b / 3 + 4 * c)
    return np.where(x < 1, near, far) * (x < 2)


@rule(tf.ResizeBicubic)
def tf_resize_bicubic(x: Value, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    for axis, old, new in _axes(x, size, align_corners and half_pixel_centers)[::-1]:
        old, new, half, around = int(old), int(new), _F32(half_pixel_centers / 2), np.arange(-1, 3)
        at = (_column(new, 4) + half) * _scale(old, new, align_corners) - half
        sources = np.floor(at) + around
        steps = np.rint((at - np.floor(at)) * 1024)  # TensorFlow looks the weights up in a table
        weights = _cubic(abs(steps / 1024 - around), 0, 0.5 if half_pixel_centers else 0.75)
        if half_pixel_centers:
            weights *= (sources >= 0) & (sources < old)
            weights /= weights.sum(1, keepdims=True)
        x = _filtered(x, axis, _Taps(sources, weights))
    return x


@rule(tf.ResizeArea)
def tf_resize_area(x: Value, size: Array, *, align_corners: bool) -> Value:
    for axis, old, new in _axes(x, size):
        scale = _scale(int(old), int(new), align_corners)
        column = _column(int(new), width := int(scale) + 2)
        start, end = column * scale, (column + 1) * scale
        sources = np.floor(start) + np.arange(width)
        weights = np.clip(np.minimum(sources + 1, end) - np.maximum(sources, start), 0, None) / scale
        x = _filtered(x, axis, _Taps(sources, weights, sources < np.ceil(end)))
    return x


def _lanczos(radius: int, x: Array) -> Array:
    angle = _F32(np.pi) * np.maximum(x, 1e-3)
    return np.where(x <= 1e-3, 1, radius * np.sin(angle) * np.sin(angle / radius) / angle**2 * (x <= radius))


_KERNELS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    **{f"lanczos{radius}": (radius, partial(_lanczos, radius)) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "box": (1, lambda x: (x < 0.5) + (x == 0.5) / 2),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, partial(_cubic, b=0, c=0.5)),
    "mitchellcubic": (2, partial(_cubic, b=1 / 3, c=1 / 3)),
}
"""Each with its radius."""


@rule(tf.ScaleAndTranslate)
def tf_scale_and_translate(
    x: Value, size: Array, scale: Array, translation: Array, *, kernel_type: str, antialias: bool
) -> Value:
    check(kernel_type.lower() in _KERNELS, f"there is no kernel named {kernel_type!r}")
    check(scale.shape == translation.shape == (2,), "it needs two scales and two translations")
    check(all(scale > 0), "a scale must be positive")
    require(np.isfinite([*scale, *translation]).all(), "a scale or a translation is not finite")
    radius, weigh = _KERNELS[kernel_type.lower()]
    for axis, old, new in _axes(x, size)[::-1]:
        old, inverse = int(old), _F32(1) / scale[axis - 1]
        stretch = max(inverse, _F32(1)) if antialias else _F32(1)
        width = int(min(2 * np.ceil(radius * stretch) + 1, old))
        at = (_column(int(new), width) + 0.5) * inverse - inverse * translation[axis - 1]
        is_inside = (at >= 0) & (at <= old)
        first = np.clip(np.ceil(at - radius * stretch - 0.5), 0, old - 1) * is_inside
        last = np.clip(np.floor(at + radius * stretch - 0.5), 0, old - 1)
        sources = first + np.arange(width, dtype=_F32)
        distances = abs((sources + 0.5 - at) * (1 / stretch))
        weights = weigh(distances) * ((sources <= last) & is_inside)
        total = weights.sum(1, keepdims=True)
        x = _filtered(x, axis, _Taps(sources, weights / np.where(total == 0, np.inf, total), sources < old))
    return x


def _samples(first: Value, last: Value, old: int, new: int) -> Value:
    """For each box, the positions of its pixels along one axis."""
    span, first, last = (
        arrays.cast(arrays.sizes(old - 1), _F32),
        *(arrays.expand_dims(x, 1) for x in (first, last)),
    )
    if new == 1:
        return (first + last) * span * 0.5
    return first * span + constant(np.arange(new), _F32) * ((last - first) * span / float(new - 1))


@rule(tf.CropAndResize)
def tf_crop_and_resize(
    x: Value, boxes: Value, owners: Value, size: Array, *, method: str, extrapolation_value: float
) -> Value:
    check(method in ("bilinear", "nearest"), f"there is no method named {method!r}")
    check(boxes.rank == 2 and boxes.shape[1] == 4, "a box is four numbers")
    arrays.assume_same(owners.shape, boxes.shape[:1], "each box needs the index of its image")
    guard(hlo.is_finite(boxes), "a box is not finite")
    (_, width, columns), (_, height, rows) = _axes(x, size)
    across, down = (
        _samples(arrays.pick(boxes, 1, side), arrays.pick(boxes, 1, side + 2), old, int(new))
        for side, old, new in ((1, width, columns), (0, height, rows))
    )
    across, down = arrays.expand_dims(across, 1), arrays.expand_dims(down, 2)
    first_rows = arrays.expand_dims(guard_range(owners, x.shape[0]) * arrays.sizes(height), [1, 2])
    flat = arrays.reshape(arrays.cast(x, _F32), [x.shape[0] * height * width, x.shape[3]])

    def pixels(row: Value, column: Value) -> Value:
        return arrays.take(
            flat,
            (first_rows + arrays.cast(row, np.int64)) * arrays.sizes(width) + arrays.cast(column, np.int64),
        )

    def between(at: Value, taken: Callable[[Value], Value]) -> Value:
        if method == "nearest":
            return taken(hlo.round_nearest_afz(at))
        low = taken(hlo.floor(at))
        return low + (taken(hlo.ceil(at)) - low) * arrays.expand_dims(at - hlo.floor(at), 3)

    def is_inside(at: Value, old: int) -> Value:
        return (at >= 0) & (at <= arrays.cast(arrays.sizes(old - 1), _F32))

    crops = between(down, lambda row: between(across, partial(pixels, row)))
    return arrays.where(
        arrays.expand_dims(is_inside(down, height) & is_inside(across, width), 3), crops, extrapolation_value
    )
