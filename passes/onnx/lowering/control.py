"""If, Loop and Scan. A StableHLO loop keeps its shapes, so one that changes them is unrolled if it is short."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from xdsl.ir import Operation, Region

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, constant, current_builder, region
from ....dialects.core.dim import Size, if_zero, is_same, maximum
from ....dialects.core.errors import Declined, InvalidIR, check, require
from ....dialects.core.structure import erase_dead, walk
from ....dialects.core.types import Ints, Type, view
from ...engine.lowering import trace
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import ints, reshape, stack
from .sequences import is_known, is_sequence, tensors_of

Step = Callable[..., Sequence[Value]]
_LONGEST_UNROLLED = 64


def _result_types(step: Step, arguments: Sequence[Type]) -> list[Type]:
    """Found by lowering the step and throwing that away."""
    found: list[Type] = []
    region(
        arguments, lambda *values: found.extend(x.type for x in step(*values)) or [], hlo.VOCABULARY
    ).drop_all_references()
    require(
        all(type.has_shape and type.kind != "O" for type in found),
        "its body's shapes depend on its data",
    )
    return found


def _loop(step: Step, states: Sequence[Value], trips: Value | int, *, stops: bool = False) -> Sequence[Value]:
    """Run `step(index, *states)`, which gives the next states and then slices to stack.

    If it `stops`, the first state says whether to go on.
    """
    index, count = constant(0, np.int64), len(states)
    given = [value.type for value in (index, *states)]
    found = _result_types(step, given)
    require(found[:count] == given[1:], "the shape of a value that it carries changes")
    stacks: list[Value] = []
    length: Any = 0
    if found[count:]:
        require(not stops, "the length of its stacked results depends on its data")
        length = maximum(ints(trips.known())[0], 0) if isinstance(trips, Value) else trips
        if is_same(length, 0):
            return [*states, *(arrays.full((0, *type.shape), 0, type.dtype) for type in found[count:])]
        # The body must be valid even if it turns out never to run.
        stacks = [arrays.full((maximum(length, 1), *type.shape), 0, type.dtype) for type in found[count:]]

    def test(index: Value, *carried: Value) -> Value:
        return (index < trips) & carried[0] if stops else index < trips

    def body(index: Value, *carried: Value) -> list[Value]:
        results = step(index, *carried[:count])
        updated = (arrays.with_row(x, 0, index, row) for x, row in zip(carried[count:], results[count:]))
        return [index + 1, *results[:count], *updated]

    types = [*given, *(each.type for each in stacks)]
    regions = [region(types, each, hlo.VOCABULARY) for each in (test, body)]
    results = hlo.while_.many(index, *states, *stacks, regions=regions)[1:]
    return [*results[:count], *(arrays.slice_axis(x, 0, 0, length) for x in results[count:])]


def shaped_as(new: Value, old: Value) -> Value:
    """A state keeps its shape. Where only a run can tell, that is asserted."""
    if (new.type.is_static and old.type.is_static) or not new.type.has_shape or not new.type.admits(old.dims):
        return new
    arrays.assume_same(new.shape, old.shape, "the shape of a value that it carries changes")
    return reshape(new, old.shape)


def scan(step: Step, states: Sequence[Value], scanned: Sequence[Value]) -> Sequence[Value]:
    """Run `step(*states, *slices)` along the first axis. Gives the last states, and its other results stacked."""
    length = scanned[0].shape[0]
    arrays.assume_same(
        [x.shape[0] for x in scanned], [length] * len(scanned), "the scanned operands differ in length"
    )
    spare = if_zero(length, 1, 0)
    scanned = [arrays.pad(x, [0] * x.rank, [spare, *[0] * (x.rank - 1)]) for x in scanned]

    def sliced(index: Value, *carried: Value) -> Sequence[Value]:
        results = step(*carried, *(arrays.row(x, 0, index) for x in scanned))
        return [*map(shaped_as, results, carried), *results[len(carried) :]]

    return _loop(sliced, states, length)


def _flipped(x: Value, is_reversed: int) -> Value:
    return hlo.reverse(x, dimensions=[0]) if is_reversed else x


@rule(onnx.Scan)
def lower_scan(
    *operands: Value,
    num_scan_inputs: int,
    scan_input_axes: Ints | None,
    scan_input_directions: Ints | None,
    scan_output_axes: Ints | None,
    scan_output_directions: Ints | None,
    op: Operation,
) -> list[Value]:
    count, zeros = len(operands) - num_scan_inputs, (0,) * (len(operands) + len(op.results))
    inputs = zip(operands[count:], scan_input_axes or zeros, scan_input_directions or zeros)
    scanned = [_flipped(arrays.moveaxis(x, axis, 0), direction) for x, axis, direction in inputs]
    results = scan(lambda *arguments: trace(op.regions[0], arguments), operands[:count], scanned)
    outputs = zip(results[count:], scan_output_axes or zeros, scan_output_directions or zeros)
    return [
        *results[:count],
        *(arrays.moveaxis(_flipped(y, direction), 0, axis) for y, axis, direction in outputs),
    ]


def _iteration(body: Region, index: Value, states: Sequence[Value]) -> list[Value]:
    """The condition is true whenever the body runs. Files declare these two as scalars or as lists of one."""
    shapes = ([1] * len(view(type).dims or ()) for type in body.block.arg_types[:2])
    try:
        going, *results = trace(body, [*map(reshape, (index, constant(True)), shapes), *states])
    except InvalidIR as error:  # the loop may never get this far
        raise Declined(f"its body fails: {error.message}") from None
    return [reshape(going, []), *results]


def _rolled(
    trips: Value | None, going: Value | None, states: Sequence[Value], op: Operation
) -> Sequence[Value]:
    limit = constant(np.iinfo(np.int64).max) if trips is None else reshape(trips, [])
    going = constant(True) if going is None else reshape(going, [])
    if len(op.results) == len(states):
        return _loop(
            lambda index, _, *carried: _iteration(op.regions[0], index, carried),
            [going, *states],
            limit,
            stops=True,
        )[1:]

    def never_stopping(index: Value, *carried: Value) -> Sequence[Value]:
        further, *results = _iteration(op.regions[0], index, carried)
        require(further.constant is not None and further.constant, "its length depends on its data")
        return results

    require(trips is not None, "its length depends on its data")
    return _loop(never_stopping, states, limit if going.known() else 0)


def _leaves_a_known_sequence(loop: Operation) -> bool:
    """Whether a lowered loop still needs one on the host, as it does for a position that changes each trip."""
    for body in loop.regions:
        erase_dead(body)
    operands = (Value(x) for body in loop.regions for op in walk(body) for x in op.operands)
    return any(map(is_known, filter(is_sequence, operands)))


@rule(onnx.Loop)
def lower_loop(
    trips: Value | None = None, going: Value | None = None, *states: Value, op: Operation
) -> Sequence[Value]:
    results = _rolled(trips, going, states, op)
    loop = results[0].op if results and results[0] not in states else None
    if (
        loop
        and trips is not None
        and (count := trips.constant) is not None
        and count.item() <= _LONGEST_UNROLLED
    ):
        require(not _leaves_a_known_sequence(loop), "it needs a sequence on the host")
    return results


@rule(onnx.Loop)
def unroll_loop(trips: Value, going: Value | None = None, *states: Value, op: Operation) -> Sequence[Value]:
    length, count = int(trips.known().item()), len(states)
    require(all(x.type.is_static or is_known(x) for x in states), "it carries a value of unknown shape")
    require(
        length <= _LONGEST_UNROLLED, f"it changes its shapes, and has more than {_LONGEST_UNROLLED} trips"
    )
    if length <= 0 or not (going is None or going.known().all()):
        require(len(op.results) == count, "it does not run")
        return states
    slices: list[Sequence[Value]] = []
    for index in range(length):
        further, *results = _iteration(op.regions[0], constant(index, np.int64), states)
        states = tuple(results[:count])
        slices.append(results[count:])
        if not further.known():
            break
    return [*states, *(stack(parts, 0) for parts in zip(*slices))]


def _resized(step: Step, shapes: Sequence[Sequence[Size]]) -> list[Value]:
    """In the branch that is taken this changes nothing. In the other, a reshape would be invalid."""
    pairs = zip(step(), shapes)
    return [arrays.pad(x, [0] * x.rank, [n - own for n, own in zip(shape, x.shape)]) for x, shape in pairs]


def _branches(condition: Value, bodies: Sequence[Region]) -> list[Value]:
    """A sequence leaves a branch as its tensors."""
    lengths: list[list[int | None]] = []

    def flat(body: Region) -> list[Value]:
        results = [(x, tensors_of(x) if is_sequence(x) else None) for x in trace(body, [])]
        lengths.append([None if items is None else len(items) for _, items in results])
        return [item for x, items in results for item in items or [x]]

    steps = [partial(flat, body) for body in bodies]
    types = [_result_types(step, []) for step in steps]
    require(lengths[0] == lengths[1], problem := "its branches give different shapes")
    if (holds := current_builder().symbolic(condition)) is None:
        require(types[0] == types[1], problem)
    else:
        require(all(a.rank == b.rank for a, b in zip(*types)), problem)
        shapes = [[if_zero(holds.item(), n, m) for m, n in zip(a.shape, b.shape)] for a, b in zip(*types)]
        steps = [partial(_resized, step, shapes) for step in steps]
    rest = iter(
        hlo.if_.many(reshape(condition, []), regions=[region([], step, hlo.VOCABULARY) for step in steps])
    )
    return [
        next(rest) if length is None else onnx.SequenceConstruct.many(*islice(rest, length))[0]
        for length in lengths[0]
    ]


@rule(onnx.If)
def lower_if(condition: Value, *, op: Operation) -> Sequence[Value]:
    check(not condition.type.is_static or condition.type.size == 1, "its condition must be one value")
    if condition.constant is None:
        # A branch may suit only the shapes for which it is taken.
        with suppress(Declined, InvalidIR):
            return _branches(condition, op.regions)
    return trace(op.regions[0 if condition.known().item() else 1], [])
