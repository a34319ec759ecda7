"""Cropping, pooling and sampling images of shape (batch, channels, height, width)."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import Ints
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .toolkit import (
    END,
    arange,
    cast,
    larger,
    lowest,
    reshape,
    reshape_like,
    shape_of,
    size,
    slice_axis,
    to_channels_first,
    to_channels_last,
)

_GRID_MODES = {"bilinear": "linear", "nearest": "nearest", "bicubic": "cubic"}


@rule(microsoft.GridSample)
def grid_sample(x: Value, grid: Value, *, mode: str, **attributes: Any) -> Value:
    require(mode in _GRID_MODES, f"mode = {mode!r} is not supported")
    return onnx.GridSample(x, grid, mode=_GRID_MODES[mode], **attributes)


def average_pool(
    x: Value, *, kernel_shape: Ints, pads: Ints | None, strides: Ints | None, **window: Any
) -> Value:
    """With `count_include_pad`, onnxruntime's own pools also count what a window reads beyond the padding."""
    y = onnx.AveragePool(x, kernel_shape=kernel_shape, pads=pads, strides=strides, **window)
    if not window["count_include_pad"] or not strides or window["auto_pad"].startswith("SAME"):
        return y
    space, gaps = len(kernel_shape), window.get("dilations")
    low, high = np.reshape(pads if pads and window["auto_pad"] != "VALID" else [0] * 2 * space, (2, -1))
    least = (np.array(kernel_shape) - 1) * (gaps or 1) + 1 - low - high
    is_short = any(extent is not None and extent < each for extent, each in zip((x.dims or ())[2:], least))
    if not window["ceil_mode"] and not is_short:
        return y
    padded = onnx.Pad(x, np.array([0, 0, *low, 0, 0, *(high + strides - 1)]))
    whole = onnx.AveragePool(padded, kernel_shape=kernel_shape, strides=strides, dilations=gaps)
    axes = [*range(2, 2 + space)]
    return onnx.Slice(whole, [0] * space, shape_of(*(size(y, axis) for axis in axes)), axes)


def _samples(boxes: Value, axis: int, extent: Value, crop_size: Value) -> tuple[Value, Value]:
    """Where each box is read along an axis, and whether that is inside the image."""
    first, last = (slice_axis(boxes, 1, column, column + 1) for column in (axis, axis + 2))
    count, edge = slice_axis(crop_size, 0, axis, axis + 1), cast(extent - 1, boxes.dtype)
    steps = arange(count)
    spread = first * edge + cast(steps, boxes.dtype) * (
        (last - first) * edge / cast(larger(count - 1, 1), boxes.dtype)
    )
    spread = onnx.Where(steps < count - 1, spread, last * edge)
    places = onnx.Where(count > 1, spread, (first + last) * 0.5 * edge)
    is_inside = ~((places < 0.0) | (places > edge))
    added = [2, 3] if axis == 0 else [1, 3]
    return onnx.Unsqueeze(onnx.Where(is_inside, places, 0.0), added), onnx.Unsqueeze(is_inside, added)


@rule(microsoft.CropAndResize)
def crop_and_resize(
    x: Value, boxes: Value, images: Value, crop_size: Value, *, mode: str, extrapolation_value: float
) -> Value:
    require(mode in ("bilinear", "nearest"), f"mode = {mode!r} is not supported")
    height, width, crop_size = size(x, 2), size(x, 3), cast(crop_size, np.int64)
    (ys, has_row), (xs, has_column) = (
        _samples(boxes, 0, height, crop_size),
        _samples(boxes, 1, width, crop_size),
    )
    pixels, tops = (
        reshape(to_channels_last(x), -1, size(x, 1)),
        reshape(cast(images, np.int64), -1, 1, 1, 1) * height,
    )

    def at(rows: Value, columns: Value) -> Value:
        return onnx.Gather(
            pixels, onnx.Squeeze((tops + cast(rows, np.int64)) * width + cast(columns, np.int64), [3])
        )

    def between(places: Value, read: Callable[[Value], Value]) -> Value:
        low = read(below := onnx.Floor(places))
        return low + (read(onnx.Ceil(places)) - low) * (places - below)

    if mode == "nearest":
        sampled = at(ys + 0.5, xs + 0.5)
    else:
        sampled = between(ys, lambda rows: between(xs, lambda columns: at(rows, columns)))
    return to_channels_first(onnx.Where(has_row & has_column, sampled, extrapolation_value))


@rule(microsoft.MaxpoolWithMask)
def max_pool_with_mask(
    x: Value,
    mask: Value,
    *,
    kernel_shape: tuple[int, ...],
    strides: tuple[int, ...] | None,
    pads: tuple[int, ...] | None,
    auto_pad: str,
    storage_order: int,
) -> Value:
    """Each row of a window ends at its first masked element. An image's very first one is never masked."""
    require(auto_pad in ("NOTSET", "VALID"), f"auto_pad = {auto_pad!r} is not supported")
    require(mask.dims and mask.dims[:2] == (1, 1), "a mask for each image or channel is not supported")
    count, last = len(kernel_shape), x.rank - 1
    *steps, step = strides or [1] * count
    margins = [*(pads if pads and auto_pad == "NOTSET" else [0] * 2 * count)]
    along_rows = [*[0] * last, margins[count - 1], *[0] * last, margins[-1]]
    is_masked = cast(onnx.Equal(mask, 0), x.dtype)
    if count > 1:
        is_masked *= reshape_like(cast(arange(reshape(onnx.Size(mask), 1)) > 0, x.dtype), mask)
    x, is_masked = onnx.Pad(x, along_rows, lowest(x)), onnx.Pad(is_masked, along_rows)

    def at(offset: int, y: Value) -> Value:
        return slice_axis(y, last, offset, offset + 1 - kernel_shape[-1] or END, step)

    stops = accumulate((at(offset, is_masked) for offset in range(kernel_shape[-1])), onnx.Add)
    rows = onnx.Max(*(onnx.Where(stop > 0.0, lowest(x), at(offset, x)) for offset, stop in enumerate(stops)))
    margins[count - 1] = margins[-1] = 0
    return onnx.MaxPool(rows, kernel_shape=[*kernel_shape[:-1], 1], strides=[*steps, 1], pads=margins)
