"""`sort` and `top_k`."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation, Region, SSAValue

from ....dialects.core.builder import constant_of
from ....dialects.core.ops import attributes_of
from ....dialects.core.regions import yielded
from ....dialects.core.types import Array, kind_of
from ...registry import Body, Kernel, Makes, binder, kernel, own_kernel
from .bodies import formulas, is_elementwise, vectorizer
from .control import results_for
from .numerics import dtype_of, total_order, working_dtype


def _ranks(keys: Array, first: int | None = None) -> Array:
    """A stable argsort of integers along the last axis, or its `first` results."""
    if keys.itemsize > 4:
        return np.argsort(keys, kind="stable")[..., :first]
    # NumPy's unstable sort is ten times quicker, and positions in the low bits make it stable.
    packed = keys.astype(np.int64) << 31 | np.arange(keys.shape[-1])
    if first is not None and 0 < first < keys.shape[-1]:
        packed.partition(first - 1)
    return np.sort(packed[..., :first]) & (1 << 31) - 1


def _integers(x: Array) -> Array:
    return total_order(x) if kind_of(x.dtype) == "f" else x.astype(working_dtype(x.dtype), copy=False)


@kernel("chlo.top_k", makes=Makes.FRESH)
def top_k(x: Array, *, k: int) -> tuple[Array, Array]:
    positions = _ranks(~_integers(x), k)
    return np.take_along_axis(x, positions, -1), positions.astype(np.int32)


def _key_function(region: Region) -> Callable[[Sequence[Array]], Array | None] | None:
    """For a comparator `key(a) < key(b)`, or `>`: integers in whose order it sorts."""
    compare = yielded(region)[0].owner
    if (
        not isinstance(compare, Operation)
        or compare.name != "stablehlo.compare"
        or not is_elementwise(region)
    ):
        return None
    if compare.parent is not region.block or kind_of(dtype_of(compare.operands[0])) == "c":
        return None
    texts, attributes = formulas(region), attributes_of(compare)
    left, right = (texts[operand] for operand in compare.operands)
    uses_second = any(int(number) % 2 for number in re.findall(r"%(\d+)", left))
    if "?" in left or uses_second or re.sub(r"%(\d+)", lambda m: f"%{int(m[1]) + 1}", left) != right:
        return None
    if attributes["comparison_direction"] not in ("LT", "GT"):
        return None
    needed, ops = {compare.operands[0]}, []
    for op in reversed(region.block.ops):
        if needed.intersection(op.results):
            needed.update(op.operands)
            ops.insert(0, (op, own_kernel(op)))

    def keys(operands: Sequence[Array]) -> Array | None:
        values: dict[SSAValue, Any] = {value: constant_of(value) for value in needed}
        values.update(zip(region.block.args[::2], operands))
        for op, run in ops:
            values[op.results[0]] = run(*(values[operand] for operand in op.operands))
        key = np.broadcast_to(values[compare.operands[0]], operands[0].shape)
        if kind_of(key.dtype) == "f" and attributes.get("compare_type") != "TOTALORDER":
            if np.isnan(key).any():
                return None
            key = key.astype(working_dtype(key.dtype)) + 0  # the zeros are equal
        return _integers(key) if attributes["comparison_direction"] == "LT" else ~_integers(key)

    return keys


def _sorting_network(comes_first: Body, operands: Sequence[Array]) -> Array:
    """A stable argsort by any comparator: a bitonic network, each stage of which is one call on arrays."""
    length = operands[0].shape[-1]
    places = np.arange(length)
    order = np.broadcast_to(places, operands[0].shape).copy()
    for level in range(max(length - 1, 0).bit_length()):
        for flip in [(2 << level) - 1, *(1 << step for step in reversed(range(level)))]:
            low = places[(places < places ^ flip) & (places ^ flip < length)]
            i, j = order[..., low], order[..., low ^ flip]
            pairs = [[np.take_along_axis(x, side, -1) for side in (i, j)] for x in operands]
            (forward,) = comes_first(*(side for pair in pairs for side in pair))
            (backward,) = comes_first(*(side for pair in pairs for side in pair[::-1]))
            swap = np.where(forward == backward, j < i, backward)
            order[..., low], order[..., low ^ flip] = np.where(swap, j, i), np.where(swap, i, j)
    return order


@binder("stablehlo.sort", makes=Makes.FRESH)
def bind_sort(op: Operation) -> Kernel:
    axis, keys_of, vectorize = (
        attributes_of(op)["dimension"],
        _key_function(op.regions[0]),
        vectorizer(op.regions[0]),
    )

    def run(comparator: Body, *operands: Array) -> Any:
        rows = [x.swapaxes(axis, -1) for x in operands]
        keys = keys_of(rows) if keys_of else None
        order = _sorting_network(vectorize(comparator), rows) if keys is None else _ranks(keys)
        return results_for(op, [np.take_along_axis(x, order, -1).swapaxes(axis, -1) for x in rows])

    return run
