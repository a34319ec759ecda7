"""Slices, and the concatenations and splits that they meet."""

from collections.abc import Sequence
from itertools import accumulate, groupby

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.dim import Size, is_same
from ....dialects.core.errors import Declined, require
from ....dialects.core.ops import operands_of
from ....dialects.core.types import Array
from ....dialects.onnx.entries import known_entries
from ....dialects.onnx.sizes import clamped
from ...engine.matching import Matched
from ...engine.rules import rule

_Bounds = dict[int, tuple[int, int, int]]
"""By axis: the start, the end and the step."""
_FAR = np.iinfo(np.int64).max


def _numbers(value: Value) -> list[int]:
    return value.known().ravel().tolist()


def bounds_of(op: Operation) -> _Bounds:
    x, starts, ends, axes, steps = [*operands_of(op), None, None][:5]
    assert x is not None and starts is not None and ends is not None
    count = len(_numbers(starts))
    chosen = [axis % x.rank for axis in (range(count) if axes is None else _numbers(axes))]
    require(len({*chosen}) == count, "it names an axis twice")
    return dict(
        zip(chosen, zip(_numbers(starts), _numbers(ends), [1] * count if steps is None else _numbers(steps)))
    )


def _sliced(x: Value, bounds: _Bounds) -> Value:
    starts, ends, steps = ([each[place] for each in bounds.values()] for place in range(3))
    return onnx.Slice(x, starts, ends, list(bounds), None if {*steps} <= {1} else steps)


@rule(onnx.Slice)
def drop_idle_slice(
    x: Value, starts: Value, ends: Value, axes: Array | None = None, steps: Array | None = None
) -> Value:
    firsts, lasts = known_entries(starts), known_entries(ends)
    if firsts is None or lasts is None:
        raise Declined("its bounds are not known")
    require(steps is None or (steps == 1).all(), "it has a stride")
    for axis, start, end in zip(range(len(firsts)) if axes is None else axes.tolist(), firsts, lasts):
        first, last = clamped(start, size := x.sizes[axis]), clamped(end, size)
        require(
            first is not None and last is not None and first == 0 and last == size, "it leaves something out"
        )
    return x


def _composed(first: tuple[int, int, int], then: tuple[int, int, int], size: Size) -> tuple[int, int, int]:
    require(first[2] > 0 and then[2] > 0, "one of them runs backwards")
    if isinstance(size, int):
        taken = range(size)[slice(*first)][slice(*then)]
        return (taken[0], taken[-1] + 1, taken.step if len(taken) > 1 else 1) if taken else (0, 0, 1)
    require(first[2] == 1 and min(*first, *then) >= 0, "a bound counts from the end of a dynamic axis")
    return min(first[0] + then[0], _FAR), min(first[1], first[0] + then[1]), then[2]


@rule(lambda x, *a, b, inner=onnx.Slice, outer=onnx.Slice: outer(inner(x, *a), *b))
def merge_slices(x: Value, inner: Matched, outer: Matched) -> Value:
    first, then = bounds_of(inner.op), bounds_of(outer.op)
    require(all(step > 0 for *_, step in (first | then).values()), "one of them runs backwards")
    both = {axis: _composed(first[axis], then[axis], x.sizes[axis]) for axis in first.keys() & then.keys()}
    return _sliced(x, dict(sorted((first | then | both).items())))


@rule(lambda *parts, axis, bounds: onnx.Slice(onnx.Concat(*parts, axis=axis), *bounds), shared=True)
def slice_of_one_part(*parts: Value, axis: int, op: Operation) -> Value:
    bounds, axis = bounds_of(op), axis % parts[0].rank
    require(
        axis in bounds and all(step > 0 for *_, step in bounds.values()), "it does not cut along the parts"
    )
    ends = [0, *accumulate(int(part.sizes[axis]) for part in parts)]
    require(wanted := range(ends[-1])[slice(*bounds[axis])], "it is empty")
    for part, start, end in zip(parts, ends, ends[1:]):
        if start <= wanted[0] and wanted[-1] < end:
            step = wanted.step if len(wanted) > 1 else 1
            return _sliced(part, bounds | {axis: (wanted[0] - start, wanted[-1] + 1 - start, step)})
    raise Declined("it spans several parts")


@rule(lambda *inner, before, after, a, b: onnx.Concat(*before, onnx.Concat(*inner, axis=a), *after, axis=b))
def merge_concatenations(
    *inner: Value, before: Sequence[Value], after: Sequence[Value], a: int, b: int
) -> Value:
    require(a == b or a % inner[0].rank == b % inner[0].rank, "they join along different axes")
    return onnx.Concat(*before, *inner, *after, axis=b)


@rule(
    lambda *before, after, x, a, b, sizes=None: onnx.Concat(
        *before, *onnx.Split.many(x, sizes, axis=a, num_outputs=...), *after, axis=b
    ),
    shared=True,
)
def rejoin_split(*before: Value, after: Sequence[Value], x: Value, a: int, b: int) -> Value:
    require(a == b or a % x.rank == b % x.rank, "it joins along another axis")
    return onnx.Concat(*before, x, *after, axis=b) if before or after else x


@rule(onnx.Concat)
def drop_empty_parts(*parts: Value, axis: int) -> Value:
    filled = [part for part in parts if part.dims is None or not is_same(part.sizes[axis], 0)]
    require(filled and len(filled) < len(parts), "no part is empty along the axis")
    return onnx.Concat(*filled, axis=axis)


@rule(onnx.Concat)
def join_constant_parts(*parts: Value, axis: int) -> Value:
    runs = [
        [*run]
        for _, run in groupby(parts, lambda x: (x.constant is not None and x.type.size < 64) or object())
    ]
    require(len(runs) < len(parts), "no two neighbours are small constants")
    joined = (
        run[0] if len(run) == 1 else constant(np.concatenate([x.known() for x in run], axis)) for run in runs
    )
    return onnx.Concat(*joined, axis=axis)
