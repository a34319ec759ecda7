"""How to draw `scf`. Every loop makes a few trips at most."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Region

from ....dialects.core.builder import Value
from ....dialects.core.types import Type, scalar
from ....dialects.standard.ops import named
from ...draw.draft import Draft, generates
from .arith import INDEX
from .bodies import body, combined, converted, number

_KINDS = "bif"
_BOUNDS = ((0, 0, 1, -2, 3), (4, 2, 1, 0, 3, 5, -1), (1, 1, 2, 3))
"""A loop's start, end and step."""


def _branches(d: Draft, count: int) -> list[Region]:
    a, b = d.captured(), d.captured()

    def branch() -> list[Value]:
        return [combined(d, a, b, may_divide=True) if d.flag() else d.pick((a, b))]

    return [body([], branch) for _ in range(count)]


@generates(scf.IfOp, kinds=_KINDS, fits=True)
def if_(d: Draft) -> Sequence[Value]:
    d.operand_of(scalar(np.bool_))
    return d.build(result=d.type, regions=_branches(d, 2))


@generates(scf.ExecuteRegionOp, kinds=_KINDS, fits=True)
def execute_region(d: Draft) -> Sequence[Value]:
    return d.build(result=d.type, regions=_branches(d, 1))


@generates(scf.IndexSwitchOp, kinds=_KINDS, fits=True)
def index_switch(d: Draft) -> Sequence[Value]:
    d.operand_of(INDEX, within=(-1, 4))
    cases = d.attribute("cases", [(0,), (0, 1), (2, 0), (1, -1, 3)])
    return d.build(result=d.type, regions=_branches(d, len(cases) + 1))


def _loop_body(d: Draft, counts: Type, outer: Value | None, other: Value, offset: Value) -> Region:
    def step(counter: Value, carried: Value) -> list[Value]:
        match d.pick(("counter", "plain", "shifted", "invariant")):
            case "counter":
                term = converted(counter if outer is None else counter + outer, d.type)
            case "shifted":
                term = converted(counter * offset if d.flag() else counter + offset, d.type)
            case "invariant":
                term = combined(d, number(1, d.type), other, may_divide=True)
            case _:
                term = other
        return [combined(d, carried, term)]

    return body([counts, d.type], step)


def _nest(d: Draft, counts: Type, other: Value, offset: Value) -> Region:
    """A body that is only another loop, as passes on nests want it."""
    bounds = [number(d.pick(options), counts) for options in _BOUNDS]

    def inner(counter: Value, carried: Value) -> list[Value]:
        regions = [_loop_body(d, counts, counter, other, offset)]
        return [named("scf.for")(*bounds, carried, result=d.type, regions=regions)]

    return body([counts, d.type], inner)


@generates(scf.ForOp, kinds=_KINDS, fits=True)
def for_(d: Draft) -> Sequence[Value]:
    counts, is_constant = d.pick((INDEX, INDEX, scalar(np.int32), scalar(np.int8))), d.flag()
    for options in _BOUNDS:
        if is_constant:
            d.give(number(d.pick(options), counts))
        else:
            d.operand_of(counts, within=(min(options), max(options) + 1))
    d.operand(d.shape)
    used, is_nest = (d.captured(), d.captured(counts)), d.pick((False, False, True))
    region = _nest(d, counts, *used) if is_nest else _loop_body(d, counts, None, *used)
    return d.build(result=d.type, regions=[region])


@generates(scf.WhileOp, kinds=_KINDS, fits=True)
def while_(d: Draft) -> Sequence[Value]:
    types = [d.operand(d.shape).type, d.operand_of(INDEX, within=(-1, 4)).type]
    other = d.captured()

    def test(carried: Value, left: Value) -> list[Value]:
        return [left > 0, carried, left]

    def step(carried: Value, left: Value) -> list[Value]:
        return [combined(d, carried, other), left - 1]

    return d.build(result=types, regions=[body(types, test, scf.ConditionOp), body(types, step)])
