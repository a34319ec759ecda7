"""Convolution and pooling."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, constant
from ....dialects.core.dim import Size, if_zero, maximum, minimum
from ....dialects.core.errors import check
from ....dialects.core.ops import OpDef
from ....dialects.core.types import Array, Ints
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import assume_between, assume_same, cast, compare, ints, reshape, where, widened
from .conversion import quantized, spread
from .guards import guard
from .indexing import scatter_points, take_along
from .reduction import norm


def per_channel(parameter: Value, x: Value) -> Value:
    assume_same(
        parameter.shape, x.shape[1:2], f"{parameter.type} is not one number for each channel of {x.type}"
    )
    return reshape(parameter, [-1] + [1] * (x.rank - 2))


def biased(y: Value, bias: Value | None) -> Value:
    return y if bias is None else y + per_channel(cast(bias, y.dtype), y)


def kernel_of(weights: Value, kernel_shape: Ints | None) -> Ints:
    kernel = tuple(kernel_shape or weights.shape[2:])
    assume_same(kernel, weights.shape[2:], f"its kernel_shape does not suit weights of {weights.type}")
    return kernel


def _each(function: Callable[..., Size], *operands: Array | int) -> Array:
    """Element by element, on sizes that may be symbolic."""
    return np.array(np.asarray(np.frompyfunc(function, len(operands), 1)(*operands)).tolist())


@dataclass(frozen=True)
class Window:
    """How a kernel slides over the spatial axes. Each field has a number for each axis."""

    image: Array
    kernel: Array
    strides: Array
    dilations: Array
    low: Array
    high: Array
    overhang: Array
    """The padding beyond `high` that a pool's last window needs."""

    @classmethod
    def of(
        cls,
        x: Value | Ints,
        kernel_shape: Ints,
        strides: Ints | None = None,
        dilations: Ints | None = None,
        pads: Ints | None = None,
        auto_pad: str = "NOTSET",
        ceil_mode: int | None = None,
    ) -> "Window":
        """Only pools have a `ceil_mode`."""
        image = np.array(x.shape[2:] if isinstance(x, Value) else x)
        ones = (1,) * len(image)
        kernel, steps, gaps = (np.array(given or ones) for given in (kernel_shape, strides, dilations))
        fits = kernel.shape == steps.shape == gaps.shape == image.shape and len(pads or ones * 2) == 2 * len(
            ones
        )
        check(fits, problem := f"its window does not suit {len(ones)} spatial axes")
        for size in (*ints(kernel), *ints(steps), *ints(gaps)):
            assume_between(1, size, None, problem)
        check(
            auto_pad in ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"),
            f"there is no auto_pad {auto_pad!r}",
        )
        span = (kernel - 1) * gaps + 1
        low, high = np.reshape(
            pads if pads and auto_pad != "VALID" else np.zeros(2 * len(ones), int), (2, -1)
        )
        if auto_pad.startswith("SAME"):
            total = _each(maximum, (-(-image // steps) - 1) * steps + span - image, 0)
            low = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            high = total - low
        room = image + low + high - span
        if ceil_mode:  # a last window must start before the padding does
            overhang = _each(minimum, -(-room // steps), (image + low - 1) // steps) * steps - room
        else:  # ONNX's inference and onnxruntime count a pool's window that is less than a stride too long
            short = _each(maximum, -room, 0) * (ceil_mode is not None)
            overhang = _each(if_zero, short // steps, short, 0)
        return cls(image, kernel, steps, gaps, low, high, overhang)

    @property
    def span(self) -> Array:
        return (self.kernel - 1) * self.dilations + 1

    @property
    def output(self) -> Ints:
        return tuple(
            ints((self.image + self.low + self.high + self.overhang - self.span) // self.strides + 1)
        )

    @property
    def padding(self) -> list[tuple[int, int]]:
        return list(zip(ints(self.low), ints(self.high + self.overhang)))

    def taps(self, axis: int) -> Array:
        """Along one axis, the position that each output reads with each element of the kernel."""
        starts = np.arange(self.output[axis]) * self.strides[axis] - self.low[axis]
        return starts[:, None] + np.arange(self.kernel[axis]) * self.dilations[axis]

    def coordinates(self) -> list[Array]:
        """`taps` for every axis, as arrays of (all outputs, all elements of the kernel)."""
        rank, shape = len(self.image), (*self.output, *ints(self.kernel))
        others = ([d for d in range(2 * rank) if d not in (axis, rank + axis)] for axis in range(rank))
        grids = (
            np.broadcast_to(np.expand_dims(self.taps(axis), rest), shape) for axis, rest in enumerate(others)
        )
        return [grid.reshape(math.prod(self.output), self.kernel.prod()) for grid in grids]

    def positions(self, order: Any = "C") -> Array:
        """`coordinates` as indices into the flat image, with -1 for padding."""
        coordinates = self.coordinates()
        inside = np.all([(each >= 0) & (each < size) for each, size in zip(coordinates, self.image)], axis=0)
        return np.where(inside, np.ravel_multi_index(coordinates, ints(self.image), "clip", order), -1)

    def reduce(self, combine: OpDef, x: Value) -> Value:
        return arrays.reduce_window(
            combine,
            x,
            window_dimensions=[1, 1, *ints(self.kernel)],
            window_strides=[1, 1, *ints(self.strides)],
            window_dilations=[1, 1, *ints(self.dilations)],
            padding=[(0, 0), (0, 0), *self.padding],
        )


def _convolution(x: Value, weights: Value, group: int, **window: Any) -> Value:
    spatial = list(range(2, x.rank))
    return hlo.convolution(
        x,
        weights,
        input_batch_dimension=0,
        input_feature_dimension=1,
        input_spatial_dimensions=spatial,
        kernel_output_feature_dimension=0,
        kernel_input_feature_dimension=1,
        kernel_spatial_dimensions=spatial,
        output_batch_dimension=0,
        output_feature_dimension=1,
        output_spatial_dimensions=spatial,
        feature_group_count=group,
        batch_group_count=1,
        **window,
    )


@rule(onnx.Conv)
def lower_conv(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    group: int,
    kernel_shape: Ints | None,
    **sliding: Any,
) -> Value:
    window = Window.of(x, kernel_of(weights, kernel_shape), **sliding)
    steps = {"window_strides": ints(window.strides), "rhs_dilation": ints(window.dilations)}
    for size in window.output:
        assume_between(1, size, None, f"its kernel does not fit in an image of {list(x.shape[2:])}")
    return biased(_convolution(x, weights, group, padding=window.padding, **steps), bias)


def _overlaid(x: Value, filters: Value, window: Window, low: Array, high: Array) -> Value:
    """A transposed convolution, as one shifted image for each tap of filters of (group, input, output, ...)."""
    (group, inputs, outputs, *kernel), (batch, _, *image) = filters.shape, x.shape
    rows = arrays.transpose(reshape(filters, (group, inputs, outputs, math.prod(kernel))), (3, 0, 2, 1))
    columns = reshape(x, (batch, group, inputs, math.prod(image)))

    def shifted(index: int, tap: Ints) -> Value:
        product, offset = (
            arrays.matmul(arrays.slice_axis(rows, 0, index, index + 1), columns),
            tap * window.dilations,
        )
        return hlo.pad(
            reshape(product, (batch, group * outputs, *image)),
            arrays.full((), 0, product.dtype),
            edge_padding_low=[0, 0, *ints(offset - low)],
            edge_padding_high=[0, 0, *ints(window.span - 1 - offset - high)],
            interior_padding=[0, 0, *ints(window.strides - 1)],
        )

    return functools.reduce(hlo.add, (shifted(*each) for each in enumerate(np.ndindex(*kernel))))


@rule(onnx.ConvTranspose)
def lower_conv_transpose(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    auto_pad: str,
    group: int,
    kernel_shape: Ints | None,
    output_padding: Ints | None,
    output_shape: Ints | None,
    **sliding: Any,
) -> Value:
    window = Window.of(x, kernel_of(weights, kernel_shape), **sliding)
    low, high, extra = window.low, window.high, np.array(output_padding or 0)
    if output_shape or auto_pad.startswith("SAME"):
        wanted = np.array(output_shape[2 - x.rank :]) if output_shape else window.image * window.strides
        total = (window.image - 1) * window.strides + window.span + extra - wanted
        low = _each(maximum, total // 2 if auto_pad == "SAME_UPPER" else total - total // 2, 0)
        high = total - low
    (inputs, outputs), kernel = weights.shape[:2], ints(window.kernel)
    check(group > 0, problem := f"its weights do not suit {x.shape[1]} channels in {group} groups")
    assume_same([inputs], [x.shape[1]], problem)
    filters = reshape(weights, (group, inputs // group, outputs, *kernel))
    # A convolution would multiply the zeros between the pixels, and so spread an infinite weight as NaNs.
    if (known := weights.constant) is None or not np.isfinite(known).all():
        return cast(biased(_overlaid(widened(x), widened(filters), window, low, high - extra), bias), x.dtype)
    flipped = hlo.reverse(
        reshape(arrays.moveaxis(filters, 2, 1), (group * outputs, inputs // group, *kernel)),
        dimensions=list(range(2, x.rank)),
    )
    padding = list(zip(ints(window.span - 1 - low), ints(window.span - 1 - high + extra)))
    dilations = {"lhs_dilation": ints(window.strides), "rhs_dilation": ints(window.dilations)}
    return biased(_convolution(x, flipped, group, padding=padding, **dilations), bias)


def centred(codes: Value, zero: Value | None, axis: int) -> Value:
    wide = cast(codes, np.int32)
    return wide if zero is None else wide - spread(cast(zero, np.int32), codes, axis)


@rule(onnx.ConvInteger)
def lower_conv_integer(
    x: Value, weights: Value, x_zero: Value | None = None, weight_zero: Value | None = None, **attributes: Any
) -> Value:
    return lower_conv(centred(x, x_zero, 1), centred(weights, weight_zero, 0), **attributes)


@rule(onnx.QLinearConv)
def lower_qlinear_conv(*operands: Value, **attributes: Any) -> Value:
    x, x_scale, x_zero, weights, weight_scale, weight_zero, y_scale, y_zero, *bias = operands
    total = lower_conv(centred(x, x_zero, 1), centred(weights, weight_zero, 0), *bias, **attributes)
    factor = spread(x_scale * weight_scale / y_scale, total, 1)
    return quantized(cast(total, np.float32) * factor, reshape(y_zero, []), y_zero.dtype)


@rule(onnx.MaxPool)
def lower_max_pool(
    x: Value, *, storage_order: int, op: Operation, **sliding: Any
) -> tuple[Value, Value | None]:
    window = Window.of(x, **sliding)
    y = window.reduce(hlo.maximum, x)
    if len(op.results) == 1:
        return y, None
    planes, area = math.prod(x.shape[:2]), math.prod(x.shape[2:])
    positions = window.positions()
    patches = arrays.take(reshape(x, (planes, area)), constant(positions), 1)
    peaks = reshape(y, (planes, len(positions), 1))
    is_peak = constant(positions >= 0) & (compare(patches, "EQ", peaks) | compare(patches, "NE", patches))
    winner = arrays.expand_dims(arrays.arg_extreme(cast(is_peak, np.int8), 2, highest=True), 2)
    numbered = arrays.broadcast_to(constant(window.positions("F" if storage_order else "C")), patches.shape)
    return y, reshape(take_along(numbered, winner, 2) + arrays.iota(winner.shape, 0) * area, y.shape)


@rule(onnx.AveragePool)
def lower_average_pool(x: Value, *, count_include_pad: int, **sliding: Any) -> Value:
    window = Window.of(x, **sliding)
    total = window.reduce(hlo.add, widened(x))
    counts = arrays.full((), 1, np.int64)
    for axis, size in enumerate(ints(window.image)):
        low, high, stride = (ints(each)[axis] for each in (window.low, window.high, window.strides))
        first, end = (-low, size + high) if count_include_pad else (0, size)
        shape = (window.output[axis], int(window.kernel[axis]))
        taps = arrays.iota(shape, 0) * stride + arrays.iota(shape, 1) * int(window.dilations[axis]) - low
        inside = arrays.reduce(hlo.add, cast((taps >= first) & (taps < end), np.int64), 1)
        counts = arrays.expand_dims(counts, -1) * inside
    return cast(total / cast(hlo.maximum(counts, 1), total.dtype), x.dtype)


@rule(onnx.LpPool)
def lower_lp_pool(x: Value, *, p: int, **sliding: Any) -> Value:
    return cast(norm(x, p, lambda powers: Window.of(x, **sliding).reduce(hlo.add, powers)), x.dtype)


@rule(onnx.MaxUnpool)
def lower_max_unpool(x: Value, indices: Value, shape: Array | None = None, **sliding: Any) -> Value:
    window = Window.of(x, **sliding)
    natural = (
        *x.shape[:2],
        *ints((window.image - 1) * window.strides + window.span - window.low - window.high),
    )
    wanted = natural if shape is None else ints(shape)
    check(indices.shape == x.shape, "it needs an index for each element")
    guard((indices >= 0) & (indices < math.prod(wanted)), "an index is out of range")
    zeros = arrays.full([math.prod(wanted)], 0, x.dtype)
    return reshape(scatter_points(zeros, reshape(indices, (-1, 1)), reshape(x, [-1])), wanted)


@rule(onnx.Col2Im)
def lower_col2im(columns: Value, image: Array, block: Array, **sliding: Any) -> Value:
    window = Window.of(tuple(ints(image)), tuple(ints(block)), **sliding)
    channels, rest = divmod(columns.shape[1], math.prod(ints(block)))
    fits = not rest and columns.shape[2:] == (math.prod(window.output),)
    check(fits, f"{columns.type} does not hold the blocks of an image of {ints(image)}")
    positions = window.positions().T.reshape(-1, 1)
    area, patches = math.prod(ints(image)), arrays.transpose(reshape(columns, (-1, len(positions))), (1, 0))
    points = where(constant(positions >= 0), constant(positions), area)  # out of range, and so dropped
    summed = scatter_points(arrays.full((area, patches.shape[1]), 0, columns.dtype), points, patches, "add")
    return reshape(arrays.transpose(summed, (1, 0)), (columns.shape[0], channels, *ints(image)))
