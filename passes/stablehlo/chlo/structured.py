"""The CHLO ops that have no kernel: broadcasting arithmetic, predicates, `ragged_dot` and `scan`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, constant, region
from ....dialects.core.errors import require
from ....dialects.core.regions import inlined
from ....dialects.core.types import Ints, bit_width
from ....dialects.stablehlo import chlo
from ....dialects.stablehlo.definition import splat_like
from ...engine.rules import rule
from .. import arrays
from ..rebuilding import result_types

_BINARY = {
    name: hlo.OPS.get(f"stablehlo.{plain}") or hlo.OPS[f"chlo.{plain}"]
    for name in hlo.OPS
    if (plain := name.removeprefix("chlo.broadcast_")) not in (name, "select")
}


@rule(*(hlo.OPS[name] for name in _BINARY))
def broadcast_explicitly(
    lhs: Value, rhs: Value, *, broadcast_dimensions: Ints | None, op: Operation, **attributes: Any
) -> Value:
    shape, plain = result_types(op)[0].shape, _BINARY[op.name]
    require(lhs.kind in plain.kinds, f"{plain.name} does not take {lhs.type}")
    placed = (
        arrays.broadcast_to(x, shape, broadcast_dimensions if x.rank < len(shape) else None)
        for x in (lhs, rhs)
    )
    return plain(*placed, **attributes)


@rule(chlo.broadcast_select)
def select_explicitly(pred: Value, on_true: Value, on_false: Value) -> Value:
    return arrays.where(pred, on_true, on_false)


@rule(chlo.constant_like)
def splat(like: Value, *, value: Any) -> Value:
    return splat_like(np.asarray(value), like)


@rule(chlo.is_inf)
def is_inf(x: Value) -> Value:
    return is_pos_inf(hlo.abs(x))


@rule(chlo.is_pos_inf)
def is_pos_inf(x: Value) -> Value:
    return arrays.compare(arrays.cast(x, np.float32) if x.dtype.itemsize < 2 else x, "EQ", np.inf)


@rule(chlo.is_neg_inf)
def is_neg_inf(x: Value) -> Value:
    return is_pos_inf(-x)


@rule(chlo.conj)
def conjugate(x: Value) -> Value:
    return arrays.conjugate(x)


@rule(chlo.square)
def square(x: Value) -> Value:
    if x.kind != "c":
        return x * x
    # Factored, so that parts of like size neither cancel nor overflow.
    a, b = hlo.real(x), hlo.imag(x)
    same_size = arrays.compare(hlo.abs(a), "EQ", hlo.abs(b)) & hlo.is_finite(a)
    return hlo.complex(hlo.select(same_size, 0, (a - b) * (a + b)), 2 * (a * b))


@rule(chlo.tan)
def tangent(x: Value) -> Value:
    return hlo.tan(x)


@rule(chlo.mulhi)
def high_half_of_product(a: Value, b: Value) -> Value:
    bits = bit_width(a.dtype)
    if bits < 64:
        product = arrays.cast(a, f"{a.kind}8") * arrays.cast(b, f"{a.kind}8")
        return arrays.cast(hlo.shift_right_logical(product, bits), a.dtype)
    shift = hlo.shift_right_arithmetic if a.kind == "i" else hlo.shift_right_logical
    (a_low, a_high), (b_low, b_high) = ((x & 0xFFFFFFFF, shift(x, 32)) for x in (a, b))
    middle = a_high * b_low + hlo.shift_right_logical(a_low * b_low, 32)
    return a_high * b_high + shift(middle, 32) + shift(a_low * b_high + (middle & 0xFFFFFFFF), 32)


@rule(chlo.ragged_dot)
def masked_dot(
    lhs: Value, rhs: Value, sizes: Value, *, precision_config: Any, op: Operation, **numbers: Any
) -> Value:
    """One product for each group, of operands or results that are masked to that group."""
    (ragged,), group_axes = numbers.pop("lhs_ragged_dimensions"), numbers.pop("rhs_group_dimensions")
    batch, summed = numbers["lhs_batching_dimensions"], numbers["lhs_contracting_dimensions"]
    result = result_types(op)[0]
    for name in ("rhs_batching_dimensions", "rhs_contracting_dimensions"):
        numbers[name] = tuple(axis - sum(group < axis for group in group_axes) for axis in numbers[name])

    def product(a: Value, b: Value) -> Value:
        type = result.with_shape(result.shape[ragged in summed :])
        return hlo.dot_general(a, b, precision_config=precision_config, result=type, **numbers)

    if ragged in batch:
        return product(lhs, rhs)
    outer = chlo.axes_before_ragged(lhs.rank, batch, summed, ragged)[: sizes.rank - 1]
    ends = [arrays.full(sizes.shape[:-1], 0, np.int64)]
    for group in range(sizes.shape[-1]):
        ends.append(ends[-1] + arrays.cast(arrays.pick(sizes, -1, group), np.int64))

    def in_group(group: int, shape: Ints, axes: Sequence[int]) -> Value:
        start, end = (arrays.broadcast_to(edge, shape, axes[:-1]) for edge in ends[group : group + 2])
        return (start <= (position := arrays.iota(shape, axes[-1]))) & (position < end)

    groups, total = range(sizes.shape[-1]), arrays.full(result.shape, 0, result.dtype)
    if ragged in summed:
        partner = dict(
            zip(batch + summed, numbers["rhs_batching_dimensions"] + numbers["rhs_contracting_dimensions"])
        )
        sides = ((lhs, [*outer, ragged]), (rhs, [partner[axis] for axis in (*outer, ragged)]))
        parts = [
            product(*(hlo.select(in_group(g, x.shape, axes), x, 0) for x, axes in sides)) for g in groups
        ]
        return arrays.stack(parts, 0) if parts else total
    kept = [*batch, *(axis for axis in range(lhs.rank) if axis not in batch + summed)]
    for group in groups:
        mask = in_group(group, result.shape, [kept.index(axis) for axis in (*outer, ragged)])
        total = hlo.select(mask, product(lhs, arrays.pick(rhs, group_axes[0], group)), total)
    return total


@rule(chlo.scan)
def scan_loop(
    *operands: Value, operandSegmentSizes: Ints, dimension: int, is_reverse: bool, op: Operation, **_: Any
) -> list[Value]:
    inputs, inits = operands[: operandSegmentSizes[0]], operands[operandSegmentSizes[0] :]
    types = result_types(op)
    require(all(type.is_static for type in types), "its shapes are not static")
    count = len(types) - len(inits)
    length = (inputs[0].shape if inputs else types[0].shape)[dimension]
    state = [constant(0, np.int64), *(arrays.full(t.shape, 0, t.dtype) for t in types[:count]), *inits]
    if length == 0:
        return state[1:]

    def step(done: Value, *carried: Value) -> list[Value]:
        index = length - 1 - done if is_reverse else done
        results = inlined(
            op.regions[0], [*(arrays.row(x, dimension, index) for x in inputs), *carried[count:]]
        )
        outputs = [arrays.with_row(x, dimension, index, row) for x, row in zip(carried[:count], results)]
        return [done + 1, *outputs, *results[count:]]

    carried = [value.type for value in state]
    regions = [region(carried, each, hlo.VOCABULARY) for each in (lambda done, *_: done < length, step)]
    return list(hlo.while_.many(*state, regions=regions)[1:])
