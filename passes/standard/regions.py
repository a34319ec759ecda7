"""Lowers inside control flow. A shape that depends on the path taken stays dynamic, and is lowered as it runs."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import scf, tensor
from xdsl.ir import Block, Operation, Region

from ...dialects.core.builder import Value, current_builder
from ...dialects.core.errors import Declined, ExecutionError, InvalidIR, require
from ...dialects.core.types import Ints, Type, view
from ...dialects.standard.ops import OPS
from ..engine.lowering import trace
from ..engine.rules import rule
from ..stablehlo.rebuilding import keep, rebuilt, result_types


def cast(x: Value, type: Type) -> Value:
    if x.type == type:
        return x
    require(x.type.element == type.element is not None, f"{x.type} cannot become {type}")
    op = tensor.CastOp.create(operands=[x.ssa], result_types=[type.attribute])
    op.location = current_builder().location
    return keep(op)[0]


def traced(body: Region, types: Sequence[Type]) -> Region:
    """Declines if the region cannot run on these shapes, since it may never have to."""
    if body.first_block is None:
        return Region()
    require(len(body.blocks) == 1 and len(types) == len(body.block.args), "its region has another form")
    block = Block(arg_types=[type.attribute for type in types])
    try:
        with current_builder().inside(block):
            results = trace(body, [*map(Value, block.args)])
            keep(rebuilt(_end(body), results, []))
    except (ExecutionError, InvalidIR) as error:
        raise Declined(error.message) from error
    return Region(block)


def _end(body: Region) -> Operation:
    assert body.block.last_op is not None
    return body.block.last_op


def _yielded(body: Region) -> list[Type]:
    return [*map(view, _end(body).operand_types)] if body.first_block else []


def _yielding(body: Region, types: Sequence[Type]) -> Region:
    if _yielded(body) != types:
        require(len(_yielded(body)) == len(types), "its region yields another number of values")
        (end := _end(body)).detach()
        with current_builder().inside(body.block):
            end.operands = [cast(Value(x), type).ssa for x, type in zip(end.operands, types)]
            keep(end)
    return body


def _inlined(body: Region) -> list[Value]:
    return trace(body, []) if body.first_block else []


@rule(scf.IfOp, scf.IndexSwitchOp, scf.ExecuteRegionOp, OPS["shape.assuming"])
def branches(selector: Value | None = None, *, op: Operation, cases: Ints = (), **_: Any) -> list[Value]:
    if selector is None:
        return _inlined(op.regions[0])
    if (chosen := selector.constant) is not None:
        if op.name == scf.IndexSwitchOp.name:
            return _inlined(op.regions[cases.index(chosen) + 1 if chosen in cases else 0])
        if chosen or op.name == scf.IfOp.name:
            return _inlined(op.regions[not chosen])
    bodies = [traced(body, []) for body in op.regions]
    found = zip(result_types(op), *map(_yielded, bodies))
    types = [
        first if all(each == first for each in others) else declared for declared, first, *others in found
    ]
    require(len(types) == len(op.results), "a region yields too few values")
    return keep(rebuilt(op, [selector], types, [_yielding(body, types) for body in bodies]))


def _loop_regions(op: Operation, counter: Sequence[Type], types: Sequence[Type]) -> list[Region]:
    first = traced(op.regions[0], [*counter, *types])
    return [first, *(traced(body, _yielded(first)[1:]) for body in op.regions[1:])]


@rule(scf.ForOp, scf.WhileOp)
def loop(*operands: Value, op: Operation, **_: Any) -> list[Value]:
    is_for = op.name == scf.ForOp.name
    bounds, carried = operands[: 3 * is_for], operands[3 * is_for :]
    counter, types = [x.type for x in bounds[:1]], [x.type for x in carried]
    declared = [*map(view, op.regions[0].block.arg_types[is_for:])]
    while True:  # each round gives up on the shapes that the body changes
        bodies = _loop_regions(op, counter, types)
        found = zip(types, _yielded(bodies[-1]), declared)
        if (wider := [old if old == new else given for old, new, given in found]) == types:
            break
        types = wider
        for body in bodies:
            body.drop_all_references()
    _yielding(bodies[-1], types)
    results = types if is_for else _yielded(bodies[0])[1:]
    require(len(results) == len(op.results), "a region yields another number of values")
    return keep(rebuilt(op, [*bounds, *map(cast, carried, types)], results, bodies))
