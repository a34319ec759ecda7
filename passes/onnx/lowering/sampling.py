"""Ops that read an image between its pixels."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core import limits
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import check, require
from ....dialects.core.types import Array, Ints
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, ints, reshape, stack, where, widened
from .conversion import quantized
from .guards import guard
from .indexing import gather_points
from .windows import Window, biased, kernel_of

_ROUNDING: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_POLICIES = ("stretch", "not_larger", "not_smaller")


def _near_cubic(distance: Any, a: float) -> Any:
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def _far_cubic(distance: Any, a: float) -> Any:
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
            [distance <= 1, distance < 2], [_near_cubic(distance, cubic), _far_cubic(distance, cubic)]
        )
    if exclude_outside:
        weights *= (taps >= 0) & (taps < x.shape[axis])
    weights /= np.where((total := weights.sum(1, keepdims=True)) == 0, 1, total)
    terms = (
        arrays.take(x, constant(tap.clip(0, x.shape[axis] - 1), np.int64), axis)
        * _along(weight.astype(x.dtype), axis, x)
        for tap, weight in zip(taps.T, weights.T)
    )
    return functools.reduce(hlo.add, terms)


def _along(numbers: Array, axis: int, x: Value) -> Value:
    return constant(numbers.reshape([-1] + [1] * (x.rank - axis - 1)))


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
    old, crops = np.take(x.shape, chosen), coordinate_transformation_mode == "tf_crop_and_resize"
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
    y = x if mode == "nearest" else _real(x)
    precision = np.float64 if mode != "nearest" and x.dtype == np.float64 else np.float32
    outside: list[Value] = []
    for axis, count, scale, box in zip(chosen, ints(sizes), factors, boxes):
        size = x.shape[axis]
        if not size or (scale == 1 and tuple(box) == (0, 1)):
            continue
        sources = _sources(coordinate_transformation_mode, size, count, *map(precision, (scale, *box)))
        if mode == "nearest":
            nearest = _ROUNDING[nearest_mode](sources)
            y = arrays.take(y, constant(nearest.clip(0, size - 1), np.int64), axis)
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


def _real(x: Value) -> Value:
    return widened(x) if x.kind == "f" else cast(x, np.float32 if x.dtype.itemsize < 4 else np.float64)


Taps = list[tuple[Value, Value]]
"""The pixels that a coordinate falls between along one axis, and their weights."""


def _taps(coordinate: Value, mode: str) -> Taps:
    if mode == "nearest":
        return [(hlo.round_nearest_even(coordinate), arrays.full((), 1, coordinate.dtype))]
    fraction = coordinate - (floor := hlo.floor(coordinate))
    if mode == "linear":
        return [(floor, 1 - fraction), (floor + 1, fraction)]
    require(mode == "cubic", f"mode = {mode!r} is not supported")
    curves = (_far_cubic, _near_cubic, _near_cubic, _far_cubic)
    return [(floor + step, curve(hlo.abs(fraction - step), -0.75)) for step, curve in enumerate(curves, -1)]


def _weighted(image: Value, batch: Value, taps: Sequence[Taps], is_framed: bool = True) -> list[Value]:
    """One term for each corner, of shape (*points, channels).

    A pixel outside the image is the nearest inside, or else 0. A weight of 0 would not hide an infinity.
    """
    if is_framed:
        image = arrays.pad(image, *[[0, 0] + [1] * len(taps)] * 2)
        taps = [[(pixel + 1, weight) for pixel, weight in along] for along in taps]
    pixels_last, terms = arrays.moveaxis(image, 1, -1), []
    for corner in itertools.product(*taps):
        pixels, weights = zip(*corner)
        points = stack(arrays.broadcast(batch, *(cast(pixel, np.int64) for pixel in pixels)))
        terms.append(
            gather_points(pixels_last, points)
            * arrays.expand_dims(functools.reduce(hlo.multiply, weights), -1)
        )
    return terms


def _reflected(x: Value, low: float, high: float) -> Value:
    if high == low:
        return arrays.full(x.shape, low, x.dtype)
    return high - hlo.abs(hlo.remainder(hlo.abs(x - low), 2 * (high - low)) - (high - low))


@rule(onnx.GridSample)
def lower_grid_sample(x: Value, grid: Value, *, align_corners: int, mode: str, padding_mode: str) -> Value:
    require(
        padding_mode in ("zeros", "border", "reflection"), f"padding_mode = {padding_mode!r} is not supported"
    )
    image, margin, every = _real(x), 0 if align_corners else 0.5, []
    for index, size in zip(reversed(range(x.rank - 2)), x.shape[2:]):
        unit = cast(arrays.pick(grid, -1, index), image.dtype)
        coordinate = (unit + 1) / 2 * (size - 1) if align_corners else ((unit + 1) * size - 1) / 2
        bounds = (-margin, size - 1 + margin)
        if padding_mode == "reflection":
            taps = [(_reflected(pixel, *bounds), weight) for pixel, weight in _taps(coordinate, mode)]
        else:
            taps = _taps(coordinate, mode)
        every.append(taps)
    terms = _weighted(image, arrays.iota(grid.shape[:-1], 0), every, is_framed=padding_mode == "zeros")
    return cast(arrays.moveaxis(functools.reduce(hlo.add, terms), -1, 1), x.dtype)


@rule(onnx.AffineGrid)
def lower_affine_grid(theta: Value, size: Array, *, align_corners: int) -> Value:
    batch, _, *space = ints(size)
    check(theta.shape == (batch, len(space), len(space) + 1), f"{theta.type} does not suit the size {size}")
    limits.enforce("tensor_bytes", 8 * math.prod(space) * theta.shape[2])
    # The only pixel of an axis is both corners. onnxruntime takes it for the last.
    edges = [1 if align_corners else 1 - 1 / max(count, 1) for count in space]
    axes = np.meshgrid(*(np.linspace(e, -e, count)[::-1] for e, count in zip(edges, space)), indexing="ij")
    points = np.stack([*axes[::-1], np.ones(space)], -1).reshape(-1, len(space) + 1)
    matrix = arrays.transpose(widened(theta), (0, 2, 1))
    grid = arrays.matmul(constant(points, matrix.dtype), matrix)
    return cast(reshape(grid, (batch, *space, len(space))), theta.dtype)


def _guard_images(batch: Value, x: Value) -> None:
    guard((batch >= 0) & (batch < x.shape[0]), f"a batch index is out of range for {x.shape[0]} images")


@rule(onnx.RoiAlign)
def lower_roi_align(
    x: Value,
    rois: Value,
    batch: Value,
    *,
    coordinate_transformation_mode: str,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Value:
    require(sampling_ratio > 0, "with sampling_ratio = 0 the number of samples depends on the data")
    check(mode in ("avg", "max"), f"there is no mode {mode!r}")
    _guard_images(batch, x)
    is_shifted, every = coordinate_transformation_mode == "half_pixel", []
    corners = reshape(widened(rois) * spatial_scale - (0.5 if is_shifted else 0.0), (rois.shape[0], 4, 1))
    for axis, count, size in zip((0, 1), (output_height, output_width), x.shape[2:]):
        start, end = (arrays.slice_axis(corners, 1, index, index + 1) for index in (1 - axis, 3 - axis))
        extent = end - start if is_shifted else hlo.maximum(end - start, 1)
        steps = (np.arange(count * sampling_ratio) + 0.5) / (count * sampling_ratio)
        coordinate = start + extent * np.expand_dims(steps, 1 - axis).astype(start.dtype)
        is_near = (coordinate >= -1) & (coordinate <= size)
        taps = _taps(hlo.clamp(0, coordinate, size - 1), "linear")
        every.append([(where(is_near, pixel, -1), weight) for pixel, weight in taps])
    terms = _weighted(widened(x), reshape(batch, (rois.shape[0], 1, 1)), every)
    bins = (rois.shape[0], output_height, sampling_ratio, output_width, sampling_ratio, x.shape[1])
    samples = reshape(functools.reduce(hlo.add if mode == "avg" else hlo.maximum, terms), bins)
    pooled = arrays.mean(samples, (2, 4)) if mode == "avg" else arrays.reduce(hlo.maximum, samples, (2, 4))
    return cast(arrays.moveaxis(pooled, -1, 1), x.dtype)


@rule(onnx.MaxRoiPool)
def lower_max_roi_pool(x: Value, rois: Value, *, pooled_shape: Ints, spatial_scale: float) -> Value:
    """Each bin is a mask over a whole axis, because its size depends on the data."""
    check(x.rank == 4 and rois.shape[1:] == (5,), "it needs a batch of images, and rows of five numbers")
    corners = hlo.round_nearest_afz(reshape(widened(rois) * spatial_scale, (rois.shape[0], 5, 1)))
    batch = cast(reshape(arrays.slice_axis(rois, 1, 0, 1), rois.shape[:1]), np.int64)
    _guard_images(batch, x)
    y = arrays.take(x, batch, 0)
    for axis, count in enumerate(pooled_shape):
        start, end = (arrays.slice_axis(corners, 1, index, index + 1) for index in (2 - axis, 4 - axis))
        step, bins = hlo.maximum(end - start + 1, 1) / count, arrays.iota((count, 1), 0, start.dtype)
        pixels = arrays.iota((1, y.shape[2]), 1, start.dtype) - start
        inside = (pixels >= hlo.floor(bins * step)) & (pixels < hlo.ceil((bins + 1) * step))
        inside = reshape(inside, (rois.shape[0], 1, 1, count, y.shape[2]))
        rows = arrays.expand_dims(arrays.moveaxis(y, 2, 3), 3)
        peaks = arrays.reduce(hlo.maximum, where(inside, rows, -np.inf), 4)
        y = where(arrays.reduce(hlo.or_, inside, 4), peaks, 0)
    return y


@rule(onnx.DeformConv)
def lower_deform_conv(
    x: Value,
    weights: Value,
    offsets: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    *,
    group: int,
    kernel_shape: Ints | None,
    offset_group: int,
    **sliding: Any,
) -> Value:
    window, (batch, channels, *image) = Window.of(x, kernel_of(weights, kernel_shape), **sliding), x.shape
    points = (batch * offset_group, math.prod(weights.shape[2:]), math.prod(window.output))
    offsets, every = reshape(widened(offsets), (*points[:2], len(image), points[2])), []
    for axis, regular in enumerate(window.coordinates()):
        moved = reshape(arrays.slice_axis(offsets, 2, axis, axis + 1), points) + regular.T.astype(
            offsets.dtype
        )
        every.append(_taps(moved, "linear"))
    grouped = reshape(widened(x), (points[0], channels // offset_group, *image))
    samples = functools.reduce(hlo.add, _weighted(grouped, arrays.iota(points, 0), every))
    samples = samples if mask is None else samples * reshape(widened(mask), (*points, 1))
    columns = reshape(
        arrays.moveaxis(samples, -1, 1), (batch, group, channels // group * points[1], points[2])
    )
    y = arrays.matmul(reshape(widened(weights), (group, -1, columns.shape[2])), columns)
    return cast(biased(reshape(y, (batch, weights.shape[0], *window.output)), bias), x.dtype)
