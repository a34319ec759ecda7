"""`reduce` and `map`."""

import math
from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.ops import attributes_of
from ....dialects.core.regions import yielded
from ....dialects.core.types import Array, DType, Ints, view
from ...registry import Body, Kernel, Makes, binder, for_shapes
from .bodies import as_ufunc, formulas, vectorizer, with_ordered_zeros, yielded_dtypes
from .control import results_for
from .conversion import cast
from .numerics import LARGE, working_dtype
from .summation import LONG_SUM, long_sum

_LONGEST_FOLD = 64
# The body that JAX writes for argmax (GT) and argmin (LT).
_WINS = "or({0}(%0,%2),NE(%0,%0))"
_ARG_BODY = (f"select({_WINS},%0,%2)", f"select(or({_WINS},and(EQ(%0,%2),LT(%1,%3))),%1,%3)")
_ARG_EXTREMES = {
    tuple(text.format(direction) for text in _ARG_BODY): found
    for direction, found in (("GT", ("argmax", -np.inf)), ("LT", ("argmin", np.inf)))
}


@binder("stablehlo.reduce", makes=Makes.FRESH)
def bind_reduce(op: Operation) -> Kernel:
    axes = tuple(sorted(attributes_of(op)["dimensions"]))
    if (ufunc := as_ufunc(op.regions[0])) is not None:
        return _by_ufunc(op, ufunc, axes)
    general = _by_body(op, axes)
    return _arg_extreme(op, axes, general) or general


def _reducer(ufunc: np.ufunc, axes: Ints, wide: DType, shape: Ints) -> Kernel:
    kept, size = [axis for axis in range(len(shape)) if axis not in axes], math.prod(shape)
    count = math.prod([shape[axis] for axis in axes])
    is_long_sum = ufunc is np.add and wide.kind in "fc" and count > LONG_SUM
    by_einsum = ufunc is np.add and wide.kind == "f" and size >= LARGE and count > 1
    # `reduce` sets up its iterator anew for each row.
    by_segments = ufunc in (np.maximum, np.minimum) and size >= LARGE > count and kept == [*range(len(kept))]
    starts = np.arange(0, size, count) if by_segments else ()

    def reduce(x: Array, init: Array) -> Array:
        if is_long_sum:
            return long_sum(x, axes, init)
        if by_einsum and init == 0 and not np.signbit(init):
            return np.einsum(x, range(x.ndim), kept)
        if by_segments and x.flags.c_contiguous:
            return ufunc(ufunc.reduceat(x.reshape(-1), starts).reshape(x.shape[: len(kept)]), init)
        return ufunc.reduce(x, axes, wide, initial=init[()])

    return reduce


def _by_ufunc(op: Operation, ufunc: np.ufunc, axes: Ints) -> Kernel:
    (dtype,), given = yielded_dtypes(op.regions[0]), view(op.operands[0].type).dtype
    wide = working_dtype(dtype)
    reduce = for_shapes(op.operands[:1], partial(_reducer, ufunc, axes, wide))

    def run(_: Body, x: Array, init: Array) -> Array:
        return cast(with_ordered_zeros(reduce, ufunc, cast(x, wide), cast(init, wide)), dtype)

    if given == wide and ufunc not in (np.maximum, np.minimum):
        return lambda _, x, init: reduce(x, init)
    if given == wide:
        return lambda _, x, init: with_ordered_zeros(reduce, ufunc, x, init)
    return run


def _by_body(op: Operation, axes: Ints) -> Kernel:
    vectorize, dtypes = vectorizer(op.regions[0]), yielded_dtypes(op.regions[0])
    type, shape = view(op.operands[0].type), view(op.results[0].type).shape
    order = [*axes, *(axis for axis in range(type.rank) if axis not in axes)]
    count = math.prod(type.shape[axis] for axis in axes)

    def run(body: Body, *operands: Array) -> Any:
        combine, arrays = vectorize(body), [cast(x, dtype) for x, dtype in zip(operands, dtypes * 2)]
        rows = [x.transpose(order).reshape(count, *shape) for x in arrays[: len(dtypes)]]
        # Neighbours are paired, which keeps the order that a body that does not commute needs.
        while (length := len(rows[0])) > _LONGEST_FOLD:
            even = length - length % 2
            pairs = combine(*(x[0:even:2] for x in rows), *(x[1:even:2] for x in rows))
            rows = [np.concatenate([paired, x[even:]]) for paired, x in zip(pairs, rows)]
        totals = [np.broadcast_to(init, shape) for init in arrays[len(dtypes) :]]
        for row in zip(*rows):
            totals = combine(*totals, *row)
        return results_for(op, [np.array(total) for total in totals])

    return run


def _arg_extreme(op: Operation, axes: Ints, general: Kernel) -> Kernel | None:
    if len(op.results) != 2 or len(axes) != 1 or not isinstance(iota := op.operands[1].owner, Operation):
        return None
    values, indices = (view(operand.type) for operand in op.operands[:2])
    counts_along_axis = iota.name == "stablehlo.iota" and attributes_of(iota)["iota_dimension"] == axes[0]
    if not counts_along_axis or values.size == 0 or indices.dtype not in (np.int32, np.int64):
        return None
    if values.dtype not in (np.float32, np.float64) or yielded_dtypes(op.regions[0]) != [
        values.dtype,
        indices.dtype,
    ]:
        return None
    texts = formulas(op.regions[0])
    body = tuple(texts[value] for value in yielded(op.regions[0]))
    if body not in _ARG_EXTREMES:
        return None
    find, start = _ARG_EXTREMES[body]

    def run(body: Body, x: Array, positions: Array, init: Array, first: Array) -> Any:
        if init != start or first != 0:
            return general(body, x, positions, init, first)
        found = getattr(x, find)(axes[0], keepdims=True)
        best = x[found] if x.ndim == 1 else np.take_along_axis(x, found, axes[0])
        return best.squeeze(axes[0]), found.squeeze(axes[0]).astype(indices.dtype)

    return run


@binder("stablehlo.map")
def bind_map(op: Operation) -> Kernel:
    vectorize = vectorizer(op.regions[0])
    return lambda body, *operands: vectorize(body)(*operands)[0]
