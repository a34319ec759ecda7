"""Rules about ops that only move elements."""

from itertools import accumulate
from typing import Any

from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, Ints
from ...engine.matching import Matched
from ...engine.rules import rule
from .. import arrays
from ..rebuilding import result_types


def _shape(op: Operation) -> Ints:
    return result_types(op)[0].shape


def _is_sorted(axes: list[int]) -> bool:
    return axes == sorted(axes)


@rule(hlo.reshape, hlo.slice)
def drop_move_to_same_shape(x: Value, *, op: Operation, **_: Any) -> Value:
    require(x.shape == _shape(op), "the shape changes")
    return x


@rule(lambda x: hlo.reshape(hlo.reshape(x)), shared=True)
def merge_reshapes(x: Value, op: Operation) -> Value:
    return arrays.reshape(x, _shape(op))


@rule(lambda x, a, b: hlo.transpose(hlo.transpose(x, permutation=a), permutation=b), shared=True)
def merge_transposes(x: Value, a: Ints, b: Ints) -> Value:
    return arrays.transpose(x, [a[axis] for axis in b])


@rule(hlo.transpose)
def transpose_of_unit_axes(x: Value, *, permutation: Ints, op: Operation) -> Value:
    if _is_sorted(list(permutation)):
        return x
    require(_is_sorted([axis for axis in permutation if x.shape[axis] != 1]), "it reorders elements")
    return arrays.reshape(x, _shape(op))


@rule(hlo.broadcast_in_dim)
def broadcast_that_repeats_nothing(x: Value, *, broadcast_dimensions: Ints, op: Operation) -> Value:
    require(x.type.size == result_types(op)[0].size != 0, "it repeats elements")
    order = sorted(range(x.rank), key=broadcast_dimensions.__getitem__)
    return arrays.reshape(arrays.transpose(x, order), _shape(op))


@rule(
    lambda x, a, b: hlo.broadcast_in_dim(
        hlo.broadcast_in_dim(x, broadcast_dimensions=a), broadcast_dimensions=b
    ),
    shared=True,
)
def merge_broadcasts(x: Value, a: Ints, b: Ints, op: Operation) -> Value:
    return arrays.broadcast_to(x, _shape(op), [b[axis] for axis in a])


@rule(
    lambda x, axes, order: hlo.transpose(
        hlo.broadcast_in_dim(x, broadcast_dimensions=axes), permutation=order
    ),
    shared=True,
)
def transpose_of_broadcast(x: Value, axes: Ints, order: Ints, op: Operation) -> Value:
    return arrays.broadcast_to(x, _shape(op), map(order.index, axes))


@rule(lambda x, axes: hlo.broadcast_in_dim(hlo.reshape(x), broadcast_dimensions=axes), shared=True)
def broadcast_of_new_unit_axes(x: Value, axes: Ints, op: Operation) -> Value:
    kept = [(size, axis) for size, axis in zip(Value(op.operands[0]).shape, axes) if size != 1]
    require(tuple(size for size, _ in kept) == x.shape, "the reshape does more than add axes of size 1")
    return arrays.broadcast_to(x, _shape(op), [axis for _, axis in kept])


@rule(
    lambda x, f=(hlo.reshape, hlo.slice, hlo.reverse): f(hlo.broadcast_in_dim(x, broadcast_dimensions=())),
    shared=True,
)
def move_of_broadcast_scalar(x: Value, op: Operation) -> Value:
    return arrays.broadcast_to(x, _shape(op))


def _ranges(op: Operation) -> list[range]:
    get = attributes_of(op).__getitem__
    return list(map(range, get("start_indices"), get("limit_indices"), get("strides")))


def _sliced(x: Value, ranges: list[range]) -> Value:
    require(all(ranges), "the slice is empty")
    return hlo.slice(
        x,
        start_indices=[each[0] for each in ranges],
        limit_indices=[each[-1] + 1 for each in ranges],
        strides=[each.step if len(each) > 1 else 1 for each in ranges],
    )


@rule(lambda x, inner=hlo.slice: hlo.slice(inner(x)), shared=True)
def merge_slices(x: Value, inner: Matched, op: Operation) -> Value:
    pairs = zip(_ranges(inner.op), _ranges(op))
    return _sliced(x, [first[then.start : then.stop : then.step] for first, then in pairs])


@rule(lambda *parts, axis: hlo.slice(hlo.concatenate(*parts, dimension=axis)), shared=True)
def slice_of_one_part(*parts: Value, axis: int, op: Operation) -> Value:
    ranges = _ranges(op)
    wanted, ends = ranges[axis], list(accumulate(part.shape[axis] for part in parts))
    require(wanted, "the slice is empty")
    part, end = next((part, end) for part, end in zip(parts, ends) if wanted[0] < end)
    require(wanted[-1] < end, "the slice spans several parts")
    start = end - part.shape[axis]
    ranges[axis] = range(wanted.start - start, wanted.stop - start, wanted.step)
    return _sliced(part, ranges)


@rule(hlo.concatenate)
def drop_empty_parts(*parts: Value, dimension: int) -> Value:
    filled = [part for part in parts if (part.dims or ())[dimension] != 0]
    require(filled and (len(filled) < len(parts) or len(parts) == 1), "every part has elements")
    return arrays.concatenate(filled, dimension)


def _is_sole_join(x: Value, dimension: int) -> bool:
    is_join = x.op is not None and x.op.name == hlo.concatenate.name and x.ssa.has_one_use()
    return is_join and x.op is not None and attributes_of(x.op)["dimension"] == dimension


@rule(hlo.concatenate)
def merge_concatenations(*parts: Value, dimension: int, op: Operation) -> Value:
    # Only the last of a chain takes the others apart, or the work would be quadratic.
    result = Value(op.results[0])
    user = result.ssa.get_user_of_unique_use()
    is_inner = user and user.name == op.name and attributes_of(user)["dimension"] == dimension
    require(not is_inner, "the concatenation that uses it will merge it")
    pending, flat = list(parts)[::-1], []
    while pending:
        if _is_sole_join(part := pending.pop(), dimension) and part.op is not None:
            pending += map(Value, part.op.operands[::-1])
        else:
            flat.append(part)
    require(flat != list(parts), "no part is a concatenation of its own along this dimension")
    return hlo.concatenate(*flat, dimension=dimension)


@rule(hlo.pad)
def drop_padding_of_nothing(
    x: Value, _value: Value, *, edge_padding_low: Ints, edge_padding_high: Ints, interior_padding: Ints
) -> Value:
    require(not any(edge_padding_low + edge_padding_high + interior_padding), "it pads or crops")
    return x


@rule(hlo.reverse)
def reverse_of_unit_axes(x: Value, *, dimensions: Ints) -> Value:
    require(all(x.shape[axis] <= 1 for axis in dimensions), "it reorders elements")
    return x


@rule(lambda x, a, b: hlo.reverse(hlo.reverse(x, dimensions=a), dimensions=b), shared=True)
def merge_reversals(x: Value, a: Ints, b: Ints) -> Value:
    return hlo.reverse(x, dimensions=sorted({*a} ^ {*b}))


@rule(hlo.dynamic_slice)
def slice_of_everything(x: Value, *_starts: Value, slice_sizes: Ints) -> Value:
    require(x.shape == slice_sizes, "it takes only a part")
    return x


@rule(hlo.dynamic_slice)
def slice_at_known_start(x: Value, *starts: Array, slice_sizes: Ints) -> Value:
    firsts = [max(0, min(int(at), whole - size)) for at, whole, size in zip(starts, x.shape, slice_sizes)]
    return _sliced(x, [range(first, first + size) for first, size in zip(firsts, slice_sizes)])


@rule(hlo.dynamic_update_slice)
def update_of_all_or_nothing(x: Value, update: Value, *_starts: Value) -> Value:
    require(update.shape == x.shape or update.type.size == 0, "it updates only a part")
    return update if update.shape == x.shape else x


@rule(hlo.iota)
def iota_along_unit_axis(*, iota_dimension: int, op: Operation) -> int:
    require(_shape(op)[iota_dimension] == 1, "it counts past 0")
    return 0


@rule(hlo.dot_general)
def absorb_transposes(*operands: Value, op: Operation, **attributes: Any) -> Value:
    """A transpose that keeps the order of the free dimensions only renumbers the others."""
    sides = dict(zip(("lhs", "rhs"), operands))
    for side, x in sides.items():
        if x.op is None or x.op.name != hlo.transpose.name:
            continue
        order = attributes_of(x.op)["permutation"]
        names = f"{side}_batching_dimensions", f"{side}_contracting_dimensions"
        used = attributes[names[0]] + attributes[names[1]]
        if _is_sorted([source for axis, source in enumerate(order) if axis not in used]):
            attributes |= {name: [order[axis] for axis in attributes[name]] for name in names}
            sides[side] = Value(x.op.operands[0])
    require(tuple(sides.values()) != operands, "no operand is a transpose that it can absorb")
    return hlo.dot_general(*sides.values(), result=result_types(op)[0], **attributes)
