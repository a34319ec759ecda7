"""Ops that read an image between its pixels."""

import functools
import itertools
import math
from collections.abc import Sequence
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
from .guards import guard
from .indexing import gather_points
from .resizing import as_real, far_cubic, near_cubic
from .windows import Window, biased, kernel_of

Taps = list[tuple[Value, Value]]
"""The pixels that a coordinate falls between along one axis, and their weights."""


def _taps(coordinate: Value, mode: str) -> Taps:
    if mode == "nearest":
        return [(hlo.round_nearest_even(coordinate), arrays.full((), 1, coordinate.dtype))]
    fraction = coordinate - (floor := hlo.floor(coordinate))
    if mode == "linear":
        return [(floor, 1 - fraction), (floor + 1, fraction)]
    require(mode == "cubic", f"mode = {mode!r} is not supported")
    curves = (far_cubic, near_cubic, near_cubic, far_cubic)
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


def _reflected(x: Value, size: int, margin: float) -> Value:
    low, high = -margin, arrays.full((), size - 1, x.dtype) + margin
    folded = high - hlo.abs(hlo.remainder(hlo.abs(x - low), 2 * (high - low)) - (high - low))
    return where(high > low, folded, low)


@rule(onnx.GridSample)
def lower_grid_sample(x: Value, grid: Value, *, align_corners: int, mode: str, padding_mode: str) -> Value:
    require(
        padding_mode in ("zeros", "border", "reflection"), f"padding_mode = {padding_mode!r} is not supported"
    )
    image, margin, every = as_real(x), 0 if align_corners else 0.5, []
    for index, size in zip(reversed(range(x.rank - 2)), x.shape[2:]):
        unit = cast(arrays.pick(grid, -1, index), image.dtype)
        coordinate = (unit + 1) / 2 * (size - 1) if align_corners else ((unit + 1) * size - 1) / 2
        if padding_mode == "reflection":
            taps = [(_reflected(pixel, size, margin), weight) for pixel, weight in _taps(coordinate, mode)]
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
