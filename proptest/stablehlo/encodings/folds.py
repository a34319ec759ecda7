"""Ops that combine many elements: products, reductions, scatters and sorts."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, DType, kind_of, view
from ....interp.registry import Body, Kernel
from ....interp.stablehlo.kernels.bodies import as_ufunc, yielded_dtypes
from ....interp.stablehlo.kernels.control import results_for
from ....interp.stablehlo.kernels.numerics import inverse, working_dtype
from ....interp.stablehlo.kernels.shapes import placed
from ....interp.stablehlo.kernels.windows import Window
from ...prove.terms import Term, compare, constant, each, filled, leaf, make, pair, parts, select
from .elementwise import cast, cast_all, total_order
from .movement import cases, index_vectors
from .table import binds, encodes, opaque

_UNORDERED: dict[Any, str] = {np.add: "sum", np.multiply: "product"}
_INDEX = np.dtype(np.int32)


def _called(body: Body, *scalars: Term) -> list[Term]:
    return [result.item() for result in body(*(np.asarray(x, object) for x in scalars))]


def _rows(x: Array, inner: Sequence[int]) -> Array:
    """A matrix with a row for each place along the other axes."""
    outer = [axis for axis in range(x.ndim) if axis not in inner]
    return x.transpose([*outer, *inner]).reshape(
        [math.prod(x.shape[a] for a in axes) for axes in (outer, inner)]
    )


def _products(x: Term, y: Term) -> list[list[Term]]:
    """The addends of each part of a product."""
    if x.kind != "c":
        return [[x * y]]
    (a, b), (c, d) = x.args, y.args
    return [[a * c, -(b * d)], [a * d, b * c]]


def _inner_product(op: Operation) -> Callable[[Array, Array], Term]:
    """Of two vectors. The kernels sum in the widest of the three types."""
    dtypes = [view(type).dtype for type in (*op.operand_types, *op.result_types)]
    kinds = [kind_of(dtype) for dtype in dtypes]
    wide: DType = working_dtype(dtypes[2]) if kinds[2] != "b" else np.dtype(np.int64)
    if {"f", "c"} & {*kinds[:2]}:
        wide = np.result_type(*map(working_dtype, dtypes), np.float32)

    def product(a: Array, b: Array) -> Term:
        products = [_products(cast(x, wide), cast(y, wide)) for x, y in zip(a.flat, b.flat)]
        totals: list[Term] = []
        for part, zero in enumerate(parts(constant(0, wide))):
            addends = [zero, *(x for each in products for x in each[part])]
            is_open = products and zero.kind == "f"
            totals.append(make("sum", zero.dtype, *addends) if is_open else reduce(Term.__add__, addends))
        return cast(pair(*totals) if len(totals) == 2 else totals[0], dtypes[2])

    return product


@binds("dot_general")
def bind_dot_general(op: Operation) -> Kernel:
    attributes, shape = attributes_of(op), view(op.result_types[0]).shape
    product = _inner_product(op)

    def arranged(x: Array, side: str) -> Array:
        batch, inner = (
            list[int](attributes[f"{side}_{role}_dimensions"] or ()) for role in ("batching", "contracting")
        )
        groups = batch, [axis for axis in range(x.ndim) if axis not in batch + inner], inner
        sizes = [math.prod(x.shape[axis] for axis in axes) for axes in groups]
        return x.transpose([axis for axes in groups for axis in axes]).reshape(sizes)

    def run(lhs: Array, rhs: Array) -> Array:
        pairs = zip(arranged(lhs, "lhs"), arranged(rhs, "rhs"))
        sums = [product(a, b) for rows, columns in pairs for a in rows for b in columns]
        return np.array(sums, object).reshape(shape)

    return run


@binds("convolution")
def bind_convolution(op: Operation) -> Kernel:
    get: Any = attributes_of(op).get
    result = view(op.result_types[0])
    product = _inner_product(op)

    def order(side: str, first: str, second: str) -> list[int]:
        leading = [get(f"{side}_{role}_dimension") for role in (first, second)]
        return [*leading, *(get(f"{side}_spatial_dimensions") or ())]

    def run(x: Array, weights: Array) -> Array:
        if 0 in (x.size, weights.size, result.size):
            return np.full(result.shape, constant(0, result.dtype), object)
        x = x.transpose(order("input", "batch", "feature"))
        weights = weights.transpose(order("kernel", "output_feature", "input_feature"))
        weights = np.flip(
            weights, tuple(2 + axis for axis, flips in enumerate(get("window_reversal") or ()) if flips)
        )
        x = np.concatenate(np.split(x, get("batch_group_count") or 1), axis=1)
        names = "window_strides", "padding", "lhs_dilation", "rhs_dilation"
        window = Window.of(x.shape[2:], weights.shape[2:], *map(get, names))
        patches = window.patches(window.pad(x, constant(0, x.flat[0].dtype), 2), 2)
        width = weights.shape[1]
        sums = np.empty((len(x), len(weights), *window.counts), object)
        for image, feature, *place in np.ndindex(sums.shape):
            first = feature // (len(weights) // (x.shape[1] // width)) * width
            patch = patches[(image, slice(first, first + width), *place)]
            sums[(image, feature, *place)] = product(patch, weights[feature])
        return sums.transpose(inverse(order("output", "batch", "feature")))

    return run


def _folded(op: Operation, body: Body, rows: Sequence[Array], inits: Sequence[Array]) -> Any:
    """`rows` has a matrix for each operand, and that has a row for each result element."""
    region, shape = op.regions[0], view(op.result_types[0]).shape
    dtypes, unordered = yielded_dtypes(region), _UNORDERED.get(as_ufunc(region))
    results = np.empty((len(dtypes), len(rows[0])), object)
    for number, row in enumerate(zip(*map(cast_all, rows, dtypes))):
        totals = [cast(init.item(), dtype) for init, dtype in zip(inits, dtypes)]
        if unordered and totals[0].kind == "f" and len(row[0]) > 1:
            totals = [make(unordered, dtypes[0], *totals, *row[0])]
        else:
            for items in zip(*row):
                totals = _called(body, *totals, *items)
        results[:, number] = totals
    return results_for(op, [flat.reshape(shape) for flat in results])


@encodes("reduce")
def reduce_(op: Operation, body: Body, *operands: Array) -> Any:
    count, axes = len(op.results), sorted(attributes_of(op)["dimensions"])
    return _folded(op, body, [_rows(x, axes) for x in operands[:count]], operands[count:])


@encodes("reduce_window")
def reduce_window(op: Operation, body: Body, *operands: Array) -> Any:
    get, count, rank = attributes_of(op).get, len(op.results), operands[0].ndim
    names = "window_strides", "padding", "base_dilations", "window_dilations"
    window = Window.of(operands[0].shape, get("window_dimensions") or (), *map(get, names))
    if 0 in window.counts:
        return results_for(op, [np.empty(window.counts, object)] * count)
    patches = (window.patches(window.pad(x, init), 0) for x, init in zip(operands[:count], operands[count:]))
    return _folded(op, body, [_rows(x, range(rank, 2 * rank)) for x in patches], operands[count:])


@encodes("map")
def map_(op: Operation, body: Body, *operands: Array) -> Array:
    return filled(operands[0].shape, lambda at: _called(body, *(x.flat[at] for x in operands))[0])


@encodes("scatter")
def scatter(op: Operation, body: Body, *operands: Array) -> Any:
    """Window by window, in the kernel's order. One that is partly out of bounds is skipped whole."""
    lists: dict[str, Any] = {
        name: () if value is None else value for name, value in attributes_of(op).items()
    }
    count, dtypes, shape = len(op.results), yielded_dtypes(op.regions[0]), operands[0].shape
    results = [cast_all(x, dtype).copy() for x, dtype in zip(operands, dtypes)]
    updates = [cast_all(x, dtype) for x, dtype in zip(operands[count + 1 :], dtypes)]
    if 0 in shape or 0 in updates[0].shape:
        return results_for(op, results)
    absent, axis = (
        (*lists["inserted_window_dims"], *lists["input_batching_dims"]),
        lists["index_vector_dim"] or 0,
    )
    present = tuple(axis for axis in range(len(shape)) if axis not in absent)
    sizes = placed(tuple(updates[0].shape[each] for each in lists["update_window_dims"]), present, len(shape))
    rows = [_rows(x, lists["update_window_dims"]) for x in updates]
    vectors, indexed = index_vectors(operands[count], axis), lists["scatter_dims_to_operand_dims"]
    batching = list(zip(lists["input_batching_dims"], lists["scatter_indices_batching_dims"]))
    lasts = [shape[int(a)] - sizes[int(a)] for a in indexed]
    for number, at in enumerate(np.ndindex(vectors.shape[:-1])):
        fixed = {own: at[paired - (paired > axis)] for own, paired in batching}
        for starts, when in cases(list(vectors[at]), lasts, clamps=False):
            corner = fixed | dict(zip(indexed, starts))
            for column, offset in enumerate(np.ndindex(sizes)):
                place = tuple(corner.get(a, 0) + step for a, step in enumerate(offset))
                old = [result.item(place) for result in results]
                new = _called(body, *old, *(row[number, column] for row in rows))
                for result, *values in zip(results, new, old):
                    result[place] = select(when, *values)
    return results_for(op, results)


@encodes("select_and_scatter")
def select_and_scatter(op: Operation, keeps: Body, combine: Body, *operands: Array) -> Array:
    """Some function of its operands, and of what its bodies make of any two numbers."""
    samples = [
        _called(body, *(leaf("opaque", view(x.type).dtype, detail=x.index) for x in region.block.args))[0]
        for body, region in zip((keeps, combine), op.regions)
    ]
    return opaque(op, *operands, np.array(samples, object))


def _sorted(comes_first: Callable[..., Term], operands: Sequence[Array], axis: int) -> list[Array]:
    """The operands, then their places. The kernel's network, so that the two agree on any comparator."""
    length = operands[0].shape[axis]
    places = filled((length,), partial(constant, dtype=_INDEX))
    moved = [np.moveaxis(x, axis, -1) for x in operands]
    table = np.stack([*moved, np.broadcast_to(places, moved[0].shape)], -1)
    flips = [
        flip
        for level in range(max(length - 1, 0).bit_length())
        for flip in [(2 << level) - 1, *(1 << step for step in reversed(range(level)))]
    ]
    for row in (table[at] for at in np.ndindex(table.shape[:-2])):
        for low, high in (
            (low, low ^ flip) for flip in flips for low in range(length) if low < low ^ flip < length
        ):
            a, b = row[low].copy(), row[high].copy()
            forward, backward = (comes_first(*np.stack(two, 1)[:-1].flat) for two in ((a, b), (b, a)))
            swaps = select(forward ^ backward, backward, compare("lt", b[-1], a[-1]))
            row[low], row[high] = each(select, swaps, b, a), each(select, swaps, a, b)
    return [np.moveaxis(x, -1, axis) for x in np.moveaxis(table, -1, 0)]


@encodes("sort")
def sort(op: Operation, body: Body, *operands: Array) -> Any:
    def comes_first(*scalars: Term) -> Term:
        return _called(body, *scalars)[0]

    return results_for(op, _sorted(comes_first, operands, attributes_of(op)["dimension"])[:-1])


@encodes("chlo.top_k")
def top_k(op: Operation, x: Array) -> list[Array]:
    def is_greater(a: Term, b: Term) -> Term:
        return compare("lt", total_order(b), total_order(a))

    return [result[..., : attributes_of(op)["k"]] for result in _sorted(is_greater, [x], -1)]
