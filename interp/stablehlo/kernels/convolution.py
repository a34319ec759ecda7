"""`convolution`: a matrix product with the input's patches, or shifted multiply-adds if it is depthwise."""

import math
from dataclasses import dataclass, replace

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, Ints, view
from ...registry import Kernel, Makes, binder, for_shapes
from .contraction import on_blas
from .numerics import inverse
from .windows import Window

_PATCH_BYTES = 1 << 21
"""Patches are copied about this much at a time, so that BLAS finds them in cache."""


@binder("stablehlo.convolution", makes=Makes.FRESH)
def bind_convolution(op: Operation) -> Kernel:
    get = attributes_of(op).get
    lhs, rhs, result = (view(value.type) for value in (*op.operands, op.results[0]))

    def order(side: str, first: str, second: str) -> list[int]:
        leading = [get(f"{side}_{role}_dimension") for role in (first, second)]
        return [*leading, *(get(f"{side}_spatial_dimensions") or ())]  # pyright: ignore[reportReturnType]

    input_order, output_order = order("input", "batch", "feature"), order("output", "batch", "feature")
    kernel_order, to_output = order("kernel", "output_feature", "input_feature"), inverse(output_order)
    geometry = [*map(get, ("window_strides", "padding", "lhs_dilation", "rhs_dilation"))]
    flips = (..., *(slice(None, None, -1 if flip else 1) for flip in get("window_reversal") or ()))
    batch_groups, feature_groups = get("batch_group_count") or 1, get("feature_group_count") or 1

    def make(image: Ints, filters: Ints) -> Kernel:
        batch, channels, *shape = (image[axis] for axis in input_order)
        features, depth, *sizes = (filters[axis] for axis in kernel_order)
        if channels != depth * feature_groups:
            raise ValueError(f"{channels} channels do not suit filters of {depth} in {feature_groups} groups")
        window = Window.of(tuple(shape), tuple(sizes), *geometry)
        if 0 in (*image, *filters, *window.counts):
            empty = (batch // batch_groups, features, *window.counts)
            empty = result.shape if result.is_static else [empty[axis] for axis in to_output]
            return lambda *_: np.zeros(empty, result.dtype)
        channels_last = input_order[1] == lhs.rank - 1 and channels > 1
        convolve = _Convolution(window, feature_groups * batch_groups, channels_last)
        convolve = _Phases.of(convolve) or convolve

        def product(x: Array, weights: Array) -> Array:
            x = x.transpose(input_order)
            if batch_groups > 1:
                x = np.concatenate(np.split(x, batch_groups), axis=1)
            return convolve(x, weights.transpose(kernel_order)[flips]).transpose(to_output)

        return on_blas(product, (lhs.dtype, rhs.dtype), result.dtype, depth * math.prod(sizes))

    return for_shapes(op.operands, make)


@dataclass(frozen=True)
class _Phases:
    """A convolution of an input with holes along its last axis, as a transposed one has.

    Every n-th result meets the input's elements with the same taps, so each phase is a convolution without holes.
    """

    whole: "_Convolution"
    parts: list[tuple[slice, "_Convolution"]]
    """For each phase, its taps and their convolution."""

    @classmethod
    def of(cls, whole: "_Convolution") -> "_Phases | None":
        window = whole.window
        if not window.sizes or (window.strides[-1], window.dilations[-1]) != (1, 1):
            return None
        step, size, count = window.base_dilations[-1], window.sizes[-1], window.counts[-1]
        if not 1 < step <= min(size, count):
            return None
        parts: list[tuple[slice, _Convolution]] = []
        for phase in range(step):
            low, first_tap = divmod(window.low[-1] - phase, step)
            taps, results = len(range(first_tap, size, step)), len(range(phase, count, step))
            last = {
                "sizes": taps,
                "low": low,
                "high": results + taps - 1 - window.shape[-1] - low,
                "base_dilations": 1,
            }
            own = replace(window, **{name: (*getattr(window, name)[:-1], n) for name, n in last.items()})
            parts.append((slice(first_tap, None, step), replace(whole, window=own)))
        return cls(whole, parts)

    def __call__(self, x: Array, weights: Array) -> Array:
        if not np.isfinite(weights).all():  # times a hole, such a weight gives NaN
            return self.whole(x, weights)
        result = np.empty((len(x), len(weights), *self.whole.window.counts), x.dtype)
        for phase, (taps, convolve) in enumerate(self.parts):
            result[..., phase :: len(self.parts)] = convolve(x, np.ascontiguousarray(weights[..., taps]))
        return result


@dataclass(frozen=True)
class _Convolution:
    """On [batch, channel, *space] and [out, in, *window] axes, however they lie in memory."""

    window: Window
    groups: int
    channels_last: bool

    def __call__(self, x: Array, weights: Array) -> Array:
        if self.channels_last:
            x = np.moveaxis(self.window.pad(np.moveaxis(x, 1, -1), 0, 1), -1, 1)
        else:
            x = self.window.pad(x, 0, 2)
        if self.groups == x.shape[1] == len(weights) > 1:
            return self._depthwise(x, weights)
        patches = self.window.patches(x, 2)
        patches = patches.reshape(len(x), self.groups, -1, *patches.shape[2:])
        weights = weights.reshape(self.groups, -1, *weights.shape[1:])
        # Copying patches is quick when its innermost loop is long.
        if self.channels_last or self.window.sizes[-1:] > self.window.counts[-1:]:
            return self._patches_as_rows(patches, weights)
        return self._patches_as_columns(patches, weights)

    def _blocks(self, patches: Array) -> list[tuple[slice, slice]]:
        """Ranges of the batch and of the first spatial axis."""
        batch, rows = len(patches), (self.window.counts or (1,))[0]
        needs_no_copy = math.prod(self.window.sizes + self.window.strides) == 1
        pieces = 1 if needs_no_copy else -(-patches.nbytes // _PATCH_BYTES)
        if pieces <= batch:
            step = -(-batch // pieces)
            return [(slice(n, n + step), slice(None)) for n in range(0, batch, step)]
        # BLAS packs the weights for every block, so blocks must not be too narrow.
        step = max(-(-rows * batch // pieces), -(-512 * rows // math.prod(self.window.counts)))
        return [(slice(n, n + 1), slice(r, r + step)) for n in range(batch) for r in range(0, rows, step)]

    def _patches_as_columns(self, patches: Array, weights: Array) -> Array:
        rank, (groups, features) = len(self.window.sizes), weights.shape[:2]
        matrix = weights.reshape(groups, features, -1)
        result = np.empty((len(patches), groups, features, *(self.window.counts or (1,))), patches.dtype)
        patches = patches.transpose(0, 1, 2, *range(3 + rank, 3 + 2 * rank), *range(3, 3 + rank))
        for images, rows in self._blocks(patches):
            block = patches[(images, *[slice(None)] * (2 + rank), rows)[: patches.ndim]]
            columns = block.reshape(len(block), groups, matrix.shape[2], -1)
            np.matmul(
                matrix, columns, out=result[images, :, :, rows].reshape(len(block), groups, features, -1)
            )
        return result.reshape(len(result), -1, *self.window.counts)

    def _patches_as_rows(self, patches: Array, weights: Array) -> Array:
        rank, (groups, features) = len(self.window.sizes), weights.shape[:2]
        places, offsets = range(3, 3 + rank), range(3 + rank, 3 + 2 * rank)
        blocks = self._blocks(patches)
        result = np.empty((len(patches), *(self.window.counts or (1,)), groups, features), patches.dtype)
        if self.channels_last:
            patches, weights = patches.transpose(1, 0, *places, *offsets, 2), np.moveaxis(weights, 2, -1)
        else:
            patches = patches.transpose(1, 0, *places, 2, *offsets)
        matrix = weights.reshape(groups, features, -1).swapaxes(1, 2)
        for images, rows in blocks:
            block = patches[:, images, rows if rank else slice(None)].reshape(groups, -1, matrix.shape[1])
            np.matmul(block, matrix, out=result[images, rows].reshape(-1, groups, features).swapaxes(0, 1))
        return np.moveaxis(result.reshape(len(result), *self.window.counts, -1), -1, 1)

    def _depthwise(self, x: Array, weights: Array) -> Array:
        rank = len(self.window.sizes)
        places, offsets = list(range(2, 2 + rank)), list(range(2 + rank, 2 + 2 * rank))
        patches = self.window.patches(x, 2)
        if not self.channels_last or not rank:
            return self._patches_as_columns(patches[:, :, None], weights[:, None])
        # einsum is quick when its innermost loop is long and contiguous: the weights repeat along a whole row.
        weights = np.moveaxis(weights[:, 0], 0, -1)[..., None, :].repeat(self.window.counts[-1], -2)
        order = [0, *places[:-1], *offsets, places[-1], 1]
        summed = np.empty((len(x), *self.window.counts, x.shape[1]), x.dtype)
        np.einsum(patches.transpose(order), order, weights, order[rank:], [0, *places, 1], out=summed)
        return np.moveaxis(summed, -1, 1)
