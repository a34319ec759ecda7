"""Branches and loops lose the values that nothing needs, and those that they only hand on."""

from collections.abc import Collection, Sequence
from typing import Any

from xdsl.ir import Operation, Region, SSAValue

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.regions import inlined, yielded
from ....dialects.core.structure import erase_dead, is_pure
from ....dialects.core.types import view
from ...engine.constants import inputs_of
from ...engine.rules import rule


def _trimmed(body: Region, outputs: Sequence[int], gone: dict[int, Value]) -> Region:
    """A copy that yields only `outputs`. Each argument that is `gone` is that value from outside."""

    def run(*kept: Value) -> list[Value]:
        left = iter(kept)
        results = inlined(body, [gone[x.index] if x.index in gone else next(left) for x in body.block.args])
        return [results[index] for index in outputs]

    erase_dead(made := onnx.subgraph([view(x.type) for x in body.block.args if x.index not in gone], run))
    return made


def _with_new(
    old: dict[int, Value | None], kept: Sequence[int], new: Sequence[Value], count: int
) -> list[Value | None]:
    return [*map((old | dict(zip(kept, new))).get, range(count))]


@rule(onnx.If)
def trim_branches(test: Value, *, op: Operation) -> list[Value | None]:
    known: dict[int, Value | None] = {}
    for result, then, otherwise in zip(op.results, *map(yielded, op.regions)):
        if result.first_use is None or then is otherwise:  # what both yield comes from outside
            known[result.index] = Value(then) if then is otherwise else None
    kept = [index for index in range(len(op.results)) if index not in known]
    require(known and (kept or is_pure(op)), "each of its results is needed")
    new = onnx.If.many(test, regions=[_trimmed(body, kept, {}) for body in op.regions]) if kept else []
    return _with_new(known, kept, new, len(op.results))


def _behind(values: Collection[SSAValue], body: Region) -> set[SSAValue]:
    """What these values, and the body's effects, are computed from."""
    needed = set(values)
    for op in reversed(list(body.block.ops)[:-1]):
        if not is_pure(op) or not needed.isdisjoint(op.results):
            needed.update(inputs_of(op))
    return needed


@rule(onnx.Loop, onnx.Scan)
def trim_loop(*operands: Value | None, op: Operation, **attributes: Any) -> list[Value | None]:
    # A Loop has a count and a condition before what it carries, and its body yields a condition first.
    [body], is_loop = op.regions, op.name == onnx.Loop.name
    first, ends = 2 * is_loop, yielded(body)[is_loop:]
    initial = operands[first : len(operands) - attributes.get("num_scan_inputs", 0)]
    arguments = body.block.args[first : first + len(initial)]
    require(
        all(x is not None and x.dims is not None for x in initial), "it carries something that is no tensor"
    )
    constant = {index for index, argument in enumerate(arguments) if ends[index] is argument}
    kept = {result.index for result in op.results if result.first_use} - constant
    while True:
        needed = _behind([*yielded(body)[:is_loop], *(ends[index] for index in kept)], body)
        if not (more := {index for index, x in enumerate(arguments) if x in needed} - kept - constant):
            break
        kept |= more
    require(0 < len(kept) < len(op.results), "each of its values is needed")
    gone = {first + index: x for index, x in enumerate(initial) if index not in kept and x is not None}
    for name in ("scan_output_axes", "scan_output_directions"):
        given = enumerate(attributes.get(name) or (), len(initial))
        attributes |= {name: [each for index, each in given if index in kept] or None} if not is_loop else {}
    trimmed = _trimmed(body, [*range(is_loop), *(is_loop + index for index in sorted(kept))], gone)
    left = (x for index, x in enumerate(operands) if index not in gone)
    new = (onnx.Loop if is_loop else onnx.Scan).many(*left, regions=[trimmed], result=len(kept), **attributes)
    return _with_new({index: initial[index] for index in constant}, sorted(kept), new, len(op.results))
