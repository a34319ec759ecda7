"""`gather` and `scatter`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.ops import attributes_of
from ....dialects.core.regions import yielded
from ....dialects.core.types import Array, Ints, kind_of, view
from ...registry import Body, Kernel, Makes, binder
from .bodies import as_ufunc, vectorizer, yielded_dtypes
from .control import results_for
from .conversion import cast
from .numerics import inverse, strided, working_dtype
from .shapes import clamped, placed

_WIDE_WINDOW = 256
_REMEMBERED_SHAPES = 4


@dataclass(frozen=True)
class _Starts:
    """Where the window of each index vector starts, along each axis of the operand."""

    rank: int
    vector_axis: int
    indexed_axes: Ints
    operand_batching: Ints
    indices_batching: Ints

    def __call__(self, indices: Array) -> tuple[Ints, list[Any]]:
        """The shape of the batch of index vectors, and for each axis 0 or an array that broadcasts to it."""
        if indices.dtype == np.uint64:
            indices = np.minimum(indices, np.iinfo(np.int64).max)
        vectors = np.asarray(indices, np.int64)
        if self.vector_axis == vectors.ndim:
            vectors = vectors[None]
        elif self.vector_axis:
            vectors = np.moveaxis(vectors, self.vector_axis, 0)
        batch = vectors.shape[1:]
        starts: list[Any] = [0] * self.rank
        for axis, component in zip(self.indexed_axes, vectors):
            starts[axis] = component
        for axis, paired in zip(self.operand_batching, self.indices_batching):
            paired -= paired > self.vector_axis
            starts[axis] = np.arange(batch[paired]).reshape(placed((-1,), (paired,), len(batch)))
        return batch, starts


def _starts(op: Operation, *names: str) -> _Starts:
    attributes = attributes_of(op)
    lists = (tuple(attributes[name] or ()) for name in names)
    return _Starts(view(op.operands[0].type).rank, attributes["index_vector_dim"] or 0, *lists)


def _batch_first(rank: int, window_axes: Sequence[int]) -> list[int]:
    return [*(axis for axis in range(rank) if axis not in window_axes), *window_axes]


def _taken_axis(op: Operation, starts: _Starts, gone: Ints) -> int | None:
    """The axis along which the gather is `np.take`, if its slices span all the others."""
    indices, rank = view(op.operands[1].type), view(op.results[0].type).rank
    is_plain = starts.vector_axis == indices.rank and rank > 0 and indices.dtype in (np.int32, np.int64)
    if not is_plain or len(gone) != 1 or starts.indexed_axes != gone:
        return None
    offsets = [*range(gone[0]), *range(gone[0] + indices.rank, rank)]
    return gone[0] if list(attributes_of(op)["offset_dims"] or ()) == offsets else None


@binder("stablehlo.gather", "stablehlo.dynamic_gather", makes=Makes.FRESH)
def bind_gather(op: Operation) -> Kernel:
    attributes, result = attributes_of(op), view(op.results[0].type)
    starts_of = _starts(op, "start_index_map", "operand_batching_dims", "start_indices_batching_dims")
    gone = (*(attributes["collapsed_slice_dims"] or ()), *starts_of.operand_batching)
    kept = [axis for axis in range(starts_of.rank) if axis not in gone]
    to_result = inverse(_batch_first(result.rank, attributes["offset_dims"] or ()))

    taken = _taken_axis(op, starts_of, gone)

    def run(x: Array, indices: Array, sizes: Sequence[int]) -> Array:
        if taken is not None and x.size and (*x.shape[:taken], 1, *x.shape[taken + 1 :]) == tuple(sizes):
            if not indices.ndim:  # as a loop takes its rows
                return x[(*[slice(None)] * taken, clamped(indices, x.shape[taken] - 1))].copy()
            if x.flags.c_contiguous:
                return x.take(indices, taken, mode="clip")
        batch, starts = starts_of(indices)
        shape = [*batch, *(sizes[axis] for axis in kept)]
        if 0 in shape or 0 in sizes:
            return np.zeros([shape[axis] for axis in to_result], result.dtype)
        places = [whole - size + 1 for whole, size in zip(x.shape, sizes)]
        for axis in starts_of.indexed_axes:
            starts[axis] = np.maximum(np.minimum(starts[axis], places[axis] - 1), 0)
        # The first index is always an array of the whole batch, so NumPy copies, and to the right shape.
        windows = strided(np.asarray(x), (1, *places, *sizes), (0, *x.strides, *x.strides))
        return windows[(np.zeros((1, *batch), np.intp), *starts)].reshape(shape).transpose(to_result)

    if len(op.operands) == 2:
        return partial(run, sizes=tuple(attributes["slice_sizes"]))
    return lambda x, indices, sizes: run(x, indices, sizes.tolist())


@binder("stablehlo.scatter", makes=Makes.UPDATE)
def bind_scatter(op: Operation) -> Kernel:
    types = view(op.operands[0].type), view(op.operands[-1].type)
    if all(type.is_static for type in types):
        return _scatter(op, *(type.shape for type in types))
    made = lru_cache(_REMEMBERED_SHAPES)(partial(_scatter, op))
    return lambda body, *operands, **out: made(operands[0].shape, operands[-1].shape)(body, *operands, **out)


def _scatter(op: Operation, shape: Ints, update_shape: Ints) -> Kernel:
    attributes, region, count = attributes_of(op), op.regions[0], len(op.results)
    starts_of = _starts(
        op, "scatter_dims_to_operand_dims", "input_batching_dims", "scatter_indices_batching_dims"
    )
    window_axes = attributes["update_window_dims"] or ()
    absent = (*(attributes["inserted_window_dims"] or ()), *starts_of.operand_batching)
    present = tuple(axis for axis in range(len(shape)) if axis not in absent)
    sizes = placed(tuple(update_shape[axis] for axis in window_axes), present, len(shape))
    order = _batch_first(len(update_shape), window_axes)
    dtypes, vectorize, ufunc = yielded_dtypes(region), vectorizer(region), as_ufunc(region)
    replaces = list(yielded(region)) == list(region.block.args[count:])
    orders_zeros = ufunc in (np.maximum, np.minimum) and kind_of(dtypes[0]) == "f"
    if orders_zeros or working_dtype(dtypes[0]) != dtypes[0]:
        ufunc = None

    def by_window(combine: Body, results: list[Array], starts: list[Any], updates: list[Array]) -> None:
        for number, start in enumerate(zip(*starts) if starts else [()] * len(updates[0])):
            if all(0 <= first <= whole - size for first, whole, size in zip(start, shape, sizes)):
                window = (*(slice(first, first + size) for first, size in zip(start, sizes)), ...)
                new = [update[number] for update in updates]
                for result, value in zip(
                    results, new if replaces else combine(*(r[window] for r in results), *new)
                ):
                    result[window] = value

    def by_element(combine: Body, results: list[Array], starts: list[Array], updates: list[Array]) -> None:
        fits = np.all(
            [(first >= 0) & (first <= whole - size) for first, whole, size in zip(starts, shape, sizes)], 0
        )
        corners = np.ravel_multi_index([first[fits] for first in starts], shape)
        targets = (corners[:, None] + np.ravel_multi_index(tuple(np.indices(sizes)), shape).ravel()).ravel()
        flat, new = [result.reshape(-1) for result in results], [update[fits].ravel() for update in updates]
        if ufunc is not None:
            ufunc.at(flat[0], targets, new[0])
            return
        for turn in [slice(None)] if replaces else _turns(targets):
            values = [update[turn] for update in new]
            if not replaces:
                values = combine(*(result[targets[turn]] for result in flat), *values)
            for result, value in zip(flat, values):
                result[targets[turn]] = value

    def run(body: Body, *operands: Array, out: Array | None = None) -> Any:
        if out is not None and out.flags.c_contiguous and [out.dtype] == dtypes:
            results = [out]
        else:
            results = [np.array(cast(x, dtype), order="C") for x, dtype in zip(operands, dtypes)]
        if 0 not in shape and 0 not in update_shape:
            batch, starts = starts_of(operands[count])
            number = math.prod(batch)
            updates = [cast(x, dtype) for x, dtype in zip(operands[count + 1 :], dtypes)]
            updates = [x.transpose(order).reshape(number, *sizes) for x in updates]
            if batch:
                starts = [np.broadcast_to(first, batch).ravel() for first in starts]
            else:
                starts = [np.array([int(first)]) for first in starts]
            is_few = number <= 2 or math.prod(sizes) >= _WIDE_WINDOW or not shape
            (by_window if is_few else by_element)(vectorize(body), results, starts, updates)
        return results_for(op, results)

    def overwrite_one(_: Body, x: Array, indices: Array, update: Array, out: Array | None = None) -> Array:
        """How JAX writes `x.at[i].set(row)`, as a decoder does for its cache at each step."""
        result, window = np.array(x, order="C") if out is None else out, at_origin[:]
        for axis, start in zip(starts_of.indexed_axes, indices.ravel().tolist()):
            if not 0 <= start <= shape[axis] - sizes[axis]:
                return result
            window[axis] = slice(start, start + sizes[axis])
        result[tuple(window)] = update.reshape(sizes)
        return result

    # As in XLA, a window that is partly out of bounds is skipped whole.
    at_origin, is_one = [slice(size) for size in sizes], math.prod(update_shape) == math.prod(sizes) > 0
    is_plain = replaces and dtypes == [view(op.operands[0].type).dtype] and math.prod(shape) > 0 and shape
    return overwrite_one if is_one and is_plain else run


def _turns(targets: Array) -> list[Array]:
    """Positions in `targets`, in groups without a repeated target, that keep the order of repeats."""
    order = np.argsort(targets, kind="stable")
    ordered = targets[order]
    repeats = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    by_turn = order[np.argsort(repeats, kind="stable")]
    return np.split(by_turn, np.cumsum(np.bincount(repeats))[:-1])
