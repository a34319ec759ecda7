"""Sliding windows: `reduce_window`, `select_and_scatter`, and the geometry that convolution shares."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, Ints, kind_of, view
from ...registry import Body, Kernel, Makes, binder
from .bodies import as_ufunc, vectorizer, with_ordered_zeros, yielded_dtypes
from .control import results_for
from .conversion import cast
from .elementwise import select
from .numerics import LARGE, along, strided, working_dtype
from .shapes import padded
from .summation import LONG_SUM, LONGEST_RUN, long_sum, running_dtype

_LONGEST_UNROLLED = 16


@dataclass(frozen=True)
class Window:
    """How windows of `sizes` slide over axes of `shape`."""

    shape: Ints
    sizes: Ints
    strides: Ints
    low: Ints
    high: Ints
    base_dilations: Ints
    dilations: Ints

    @classmethod
    def of(
        cls,
        shape: Ints,
        sizes: Ints,
        strides: Any,
        padding: Any,
        base_dilations: Any = None,
        dilations: Any = None,
    ) -> "Window":
        """From an op's attributes, which may be absent."""
        ones = (1,) * len(shape)
        pairs = np.zeros((len(shape), 2), int) if padding is None else np.reshape(padding, (-1, 2))
        low, high = (tuple(side.tolist()) for side in pairs.T)
        return cls(shape, sizes, strides or ones, low, high, base_dilations or ones, dilations or ones)

    @cached_property
    def counts(self) -> Ints:
        """How many windows fit along each axis."""
        extents = (
            max(size - 1, 0) * dilation + min(size, 1) + low + high
            for size, dilation, low, high in zip(self.shape, self.base_dilations, self.low, self.high)
        )
        return tuple(
            max(0, (extent - (size - 1) * dilation - 1) // stride + 1)
            for extent, size, dilation, stride in zip(extents, self.sizes, self.dilations, self.strides)
        )

    def pad(self, x: Array, value: Any, first_axis: int = 0) -> Array:
        before, after = [0] * first_axis, [0] * (x.ndim - first_axis - len(self.shape))
        amounts = self.low, self.high, [dilation - 1 for dilation in self.base_dilations]
        return padded(x, value, *([*before, *amount, *after] for amount in amounts))

    def at(self, axis: int, offset: int) -> slice:
        """Along one axis of the padded array, the element at `offset` in every window."""
        start, stride = offset * self.dilations[axis], self.strides[axis]
        return slice(start, start + self.counts[axis] * stride, stride)

    def offsets(self) -> Iterator[tuple[Any, ...]]:
        for offset in np.ndindex(self.sizes):
            yield (*(self.at(axis, index) for axis, index in enumerate(offset)), ...)

    def patches(self, x: Array, first_axis: int) -> Array:
        """A view of the padded `x` in which the windows' axes count windows, with their elements last."""
        last_axis = first_axis + len(self.shape)
        steps = x.strides[first_axis:last_axis]
        between = (step * stride for step, stride in zip(steps, self.strides))
        within = (step * dilation for step, dilation in zip(steps, self.dilations))
        shape = (*x.shape[:first_axis], *self.counts, *x.shape[last_axis:], *self.sizes)
        return strided(x, shape, (*x.strides[:first_axis], *between, *x.strides[last_axis:], *within))


def _window_of(op: Operation) -> Window:
    get = attributes_of(op).get
    names = "window_strides", "padding", "base_dilations", "window_dilations"
    return Window.of(view(op.operands[0].type).shape, get("window_dimensions") or (), *map(get, names))


@binder("stablehlo.reduce_window", makes=Makes.FRESH)
def bind_reduce_window(op: Operation) -> Kernel:
    window, body = _window_of(op), op.regions[0]
    dtypes, ufunc, vectorize = yielded_dtypes(body), as_ufunc(body), vectorizer(body)
    if 0 in window.counts:
        return lambda *_: results_for(op, [np.empty(window.counts, dtype) for dtype in dtypes])

    def by_body(body: Body, *operands: Array) -> Any:
        arrays = [cast(x, dtype) for x, dtype in zip(operands, dtypes * 2)]
        combine, totals = vectorize(body), arrays[len(dtypes) :]
        inputs = [window.pad(x, init) for x, init in zip(arrays, totals)]
        terms = ([x[offset] for x in inputs] for offset in window.offsets())
        totals = _fold(combine, chain([totals], terms), math.prod(window.sizes) + 1)
        return results_for(op, [np.array(total) for total in totals])

    # While it costs little, floats are summed in the spec's own order, and rounded at each step.
    is_small = math.prod(window.counts) < LARGE and math.prod(window.sizes) <= _LONGEST_UNROLLED
    if ufunc is None or (is_small and ufunc in (np.add, np.multiply) and kind_of(dtypes[0]) in "fc"):
        return by_body
    wide = working_dtype(dtypes[0])

    def reduce(x: Array, init: Array) -> Array:
        axis = _cumulative_axis(window)
        if axis is not None and ufunc(init, init) == init:
            order = along(axis, slice(None, None, 1 if window.low[axis] else -1))
            running = running_dtype(wide, x.shape[axis]) if ufunc is np.add else wide
            totals = ufunc.accumulate(x[order], axis, running).astype(wide, copy=False)
            return ufunc(totals, init, out=totals)[order]
        return ufunc(_slide(ufunc, window, window.pad(x, init)), init)

    return lambda _, x, init: cast(
        with_ordered_zeros(reduce, ufunc, cast(x, wide), cast(init, wide)), dtypes[0]
    )


def _fold(combine: Body, terms: Iterator[Sequence[Array]], count: int) -> Sequence[Array]:
    """The next `count` terms, in order. Many are combined by halves, so that a sum does not drift."""
    if count > LONGEST_RUN:
        return combine(*_fold(combine, terms, count // 2), *_fold(combine, terms, count - count // 2))
    totals = next(terms)
    for term in islice(terms, count - 1):
        totals = combine(*totals, *term)
    return totals


def _cumulative_axis(window: Window) -> int | None:
    """The axis along which each window holds all that comes before, or after: how JAX writes `cumsum`."""
    moving = [axis for axis, size in enumerate(window.sizes) if size > 1]
    if len(moving) != 1 or {*window.strides, *window.dilations, *window.base_dilations} != {1}:
        return None
    length = window.shape[axis := moving[0]]
    padding = [(a, amount) for side in (window.low, window.high) for a, amount in enumerate(side) if amount]
    return axis if window.sizes[axis] == length and padding == [(axis, length - 1)] else None


def _slide(ufunc: np.ufunc, window: Window, x: Array) -> Array:
    """One axis at a time, outermost first, so that the strided passes see the least data."""
    for axis, size in enumerate(window.sizes):
        if size > _LONGEST_UNROLLED:
            step = x.strides[axis]
            shape = (*x.shape[:axis], window.counts[axis], *x.shape[axis + 1 :], size)
            steps = (*x.strides[:axis], step * window.strides[axis], *x.strides[axis + 1 :])
            x = strided(x, shape, (*steps, step * window.dilations[axis]))
            if ufunc is np.add and x.dtype.kind in "fc" and size > LONG_SUM:
                x = long_sum(x, (x.ndim - 1,), -x.dtype.type(0))
            else:
                x = ufunc.reduce(x, -1, x.dtype)
            continue
        first, *others = (x[along(axis, window.at(axis, offset))] for offset in range(size))
        x = ufunc(first, others[0]) if others else first
        for other in others[1:]:
            ufunc(x, other, out=x)
    return x


@binder("stablehlo.select_and_scatter", makes=Makes.FRESH)
def bind_select_and_scatter(op: Operation) -> Kernel:
    window, (dtype,) = _window_of(op), yielded_dtypes(op.regions[1])
    vectorize_select, vectorize_scatter = map(vectorizer, op.regions)
    is_padded = any(window.low) or any(window.high)
    unpad: Sequence[Any] = (
        [-low for low in window.low],
        [-high for high in window.high],
        [0] * len(window.low),
    )
    overlaps = any(size > stride for size, stride in zip(window.sizes, window.strides))

    def run(keeps: Body, scatter: Body, x: Array, source: Array, init: Array) -> Array:
        keeps, scatter, offsets = vectorize_select(keeps), vectorize_scatter(scatter), list(window.offsets())
        inside = window.pad(np.ones(x.shape, bool), False) if is_padded else None
        x, source, init = window.pad(x, 0), cast(source, dtype), cast(init, dtype)
        # `takes[i]` marks the windows in which element i beats the best before it.
        best, seen = x[offsets[0]].copy(), np.True_ if inside is None else inside[offsets[0]]
        takes = [seen]
        for offset in offsets[1:]:
            candidate = x[offset].copy()
            take = ~keeps(best, candidate)[0]
            if inside is not None:
                take, seen = inside[offset] & (take | ~seen), seen | inside[offset]
            takes.append(take)
            best = select(take, candidate, best)
        # Last to first, so that overlapping windows add up in the order of the source.
        result, undecided = np.full(x.shape, init, dtype), np.True_
        alone = None if overlaps else scatter(init, source)[0]
        for offset, take in zip(offsets[::-1], takes[::-1]):
            old = result[offset] if overlaps else init
            result[offset] = select(
                np.asarray(take & undecided), scatter(old, source)[0] if alone is None else alone, old
            )
            undecided = undecided & ~take
        return padded(result, init, *unpad)

    return run
