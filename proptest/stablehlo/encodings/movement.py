"""Ops that move elements. Their kernels run as they are, once for each value that an index may have."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, Ints, view
from ....interp.registry import Kernel, own_kernel
from ...prove.terms import BOOL, Term, compare, constant, each, select
from .table import binds, encodes


@binds("broadcast_in_dim", "concatenate", "pad", "reshape", "reverse", "slice", "transpose")
@binds("get_tuple_element", "optimization_barrier", "tuple")
def bind_own_kernel(op: Operation) -> Kernel | None:
    is_lone = op.name == "stablehlo.reverse" and view(op.result_types[0]).rank == 0
    return np.asarray if is_lone else own_kernel(op)  # NumPy would take the term out of its array


def is_at(index: Term, start: int, last: int | None = None) -> Term:
    """Whether an index is `start`, once it is clamped to lie from 0 to any `last`."""
    if start > np.iinfo(index.dtype).max:
        return constant(False, BOOL)
    if last is None or 0 < start < last:
        return compare("eq", index, start)
    if last == 0:
        return constant(True, BOOL)
    return compare("le", start, index) if start else compare("le", index, 0)


def is_possible(condition: Term) -> bool:
    return condition.number is not False


def cases(indices: Sequence[Term], lasts: Sequence[int], clamps: bool) -> Iterator[tuple[Ints, Term]]:
    """Each value that the indices may have, up to `lasts`, and when they have it."""
    options: list[list[tuple[int, Term]]] = []
    for index, last in zip(indices, lasts):
        every = ((start, is_at(index, start, last if clamps else None)) for start in range(last + 1))
        options.append([(start, when) for start, when in every if is_possible(when)])
    for chosen in itertools.product(*options):
        when = reduce(Term.__and__, (when for _, when in chosen), constant(True, BOOL))
        yield tuple(start for start, _ in chosen), when


def _whichever(options: Iterator[tuple[Any, Any]]) -> Array:
    """Of arrays with conditions, exactly one of which holds for each element."""
    result, _ = next(options)
    for array, when in options:
        result = each(select, when, array, result)
    return np.asarray(result, object)


@encodes("dynamic_slice", "dynamic_update_slice")
def at_any_start(op: Operation, *operands: Array) -> Array:
    kernel, count = own_kernel(op), len(operands) - operands[0].ndim
    assert kernel is not None
    sizes = attributes_of(op)["slice_sizes"] if count == 1 else operands[1].shape
    lasts = [whole - size for whole, size in zip(operands[0].shape, sizes)]
    found = cases([index.item() for index in operands[count:]], lasts, clamps=True)
    return _whichever((kernel(*operands[:count], *starts), when) for starts, when in found)


def index_vectors(indices: Array, axis: int) -> Array:
    """With each vector along the last axis."""
    return indices[..., None] if axis == indices.ndim else np.moveaxis(indices, axis, -1)


@encodes("gather")
def gather(op: Operation, x: Array, indices: Array) -> Array:
    """The kernel gathers the elements' places, with all index vectors alike."""
    attributes, result, kernel = attributes_of(op), view(op.result_types[0]), own_kernel(op)
    assert kernel is not None
    sizes, axis = attributes["slice_sizes"], attributes["index_vector_dim"] or 0
    if result.size == 0 or 0 in sizes:
        return np.full(result.shape, constant(0, result.dtype), object)
    lasts = [x.shape[each] - sizes[each] for each in attributes["start_index_map"] or ()]
    vectors, places = index_vectors(indices, axis), np.arange(x.size).reshape(x.shape)

    def option(starts: Ints) -> tuple[Array, Array]:
        alike = np.empty(indices.shape, np.int64)
        index_vectors(alike, axis)[...] = starts
        when = np.full(vectors.shape[:-1], constant(True, BOOL), object)
        for component, (start, last) in enumerate(zip(starts, lasts)):
            when = each(
                Term.__and__, when, each(partial(is_at, start=start, last=last), vectors[..., component])
            )
        return x.reshape(-1)[kernel(places, alike)], np.expand_dims(
            when, tuple(attributes["offset_dims"] or ())
        )

    return _whichever(map(option, itertools.product(*(range(last + 1) for last in lasts))))
