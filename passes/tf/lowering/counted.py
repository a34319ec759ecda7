"""Takes out of a counted loop what TensorFlow repeats in each iteration, at a cost that shows in a small layer.

That is a second counter, checks of the counter against a list's length, and reads of the weights.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.ir import Operation, Region, SSAValue

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core.builder import Value, constant, constant_of, current_builder, region
from ....dialects.core.ops import OpDef, attributes_of
from ....dialects.core.regions import yielded
from ....dialects.core.structure import erase_dead, is_pure, is_terminator, walk
from ....dialects.core.types import Array
from ...engine.lowering import GUARD


def _operands(value: SSAValue, kind: OpDef) -> Sequence[SSAValue]:
    return op.operands if isinstance(op := value.owner, Operation) and op.name == kind.name else ()


def _terms(value: SSAValue) -> Iterator[SSAValue]:
    """Of a conjunction."""
    pending = [value]
    while pending:
        parts = _operands(term := pending.pop(), hlo.and_)
        pending += parts
        yield from () if parts else [term]


def _integer(array: Array | None) -> int | None:
    return int(array) if array is not None and array.shape == () and array.dtype.kind == "i" else None


def _comparison(value: SSAValue) -> tuple[SSAValue, str, SSAValue] | None:
    if not (sides := _operands(value, hlo.compare)) or not isinstance(value.owner, Operation):
        return None
    return sides[0], attributes_of(value.owner)["comparison_direction"], sides[1]


def _is_guard(op: Operation) -> bool:
    return op.name == hlo.custom_call.name and attributes_of(op)["call_target_name"] == GUARD


def _trips(test: Region, counters: dict[int, int], fixed: dict[int, int]) -> int:
    """0 unless the test is only of counters against constants. The keys are positions in the loop's state."""
    counts, places = list[int](), {arg: index for index, arg in enumerate[SSAValue](test.block.args)}
    for term in _terms(yielded(test)[0]):
        if (found := _comparison(term)) is None or found[1] != "LT" or places.get(found[0]) not in counters:
            return 0
        if (last := fixed.get(places.get(found[2], -1), _integer(constant_of(found[2])))) is None:
            return 0
        counts.append(last - counters[places[found[0]]])
    return min(counts)


def _always_holds(term: SSAValue, counter: SSAValue, taken: range) -> bool:
    if (found := _comparison(term)) is None or (bound := _integer(constant_of(found[2]))) is None:
        return False
    return found[0] is counter and {"GE": taken[0] >= bound, "LT": taken[-1] < bound}.get(found[1], False)


def _hoist_reads(body: Region) -> None:
    """For a body that runs at least once."""
    harmless = (tf.ReadVariableOp.name, tf.ResourceGather.name, tf.Assert.name)
    if all(
        is_pure(op) or is_terminator(type(op)) or op.name in harmless or _is_guard(op) for op in walk(body)
    ):
        for op in [op for op in body.block.ops if op.name == tf.ReadVariableOp.name]:
            if not body.is_ancestor(op.operands[0].owner):
                current_builder().block.add_op(body.block.detach_op(op))


def tightened(initial: Sequence[Value], test: Region, body: Region) -> tuple[list[Value], Region]:
    """The initial values and the test to use with the body, which this changes."""
    starts = {index: n for index, value in enumerate(initial) if (n := _integer(value.constant)) is not None}
    args, nexts, counters = body.block.args, yielded(body), dict[int, int]()
    for index, start in starts.items():
        parts = _operands(nexts[index], hlo.add)
        if parts and parts[0] is args[index] and _integer(constant_of(parts[1])) == 1:
            counters[index] = start
    fixed = {index: start for index, start in starts.items() if nexts[index] is args[index]}
    is_plain = all(is_pure(op) or is_terminator(type(op)) for op in test.block.ops)
    trips = _trips(test, counters, fixed) if is_plain else 0
    fit = all(start + trips <= np.iinfo(initial[index].dtype.name).max for index, start in counters.items())
    if trips < 1 or not fit:
        return list(initial), test
    first, values, end = min(counters), list(initial), body.block.last_op
    taken = range(counters[first], counters[first] + trips)
    assert end is not None
    for index in (index for index in counters if index != first):
        if (counters[index], initial[index].type) == (counters[first], initial[first].type):
            args[index].replace_all_uses_with(args[first])
            values[index], end.operands[index] = constant(taken.stop, initial[index].dtype), args[index]
    for op in list(filter(_is_guard, body.block.ops)):
        if all(_always_holds(term, args[first], taken) for term in _terms(op.operands[0])):
            body.block.erase_op(op)
    _hoist_reads(body)
    erase_dead(body)
    test.drop_all_references()

    def goes_on(*state: Value) -> list[Value]:
        return [state[first] < taken.stop]

    return values, region([value.type for value in values], goes_on, hlo.VOCABULARY)
