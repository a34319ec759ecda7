"""Rules about branches, loops and tuples."""

from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, constant_of, region
from ....dialects.core.errors import require
from ....dialects.core.regions import inlined, yielded
from ....dialects.core.structure import is_pure
from ....dialects.core.types import Array
from ...engine.rules import rule
from ..rebuilding import source_of


@rule(hlo.if_)
def take_known_branch(pred: Array, *, op: Operation) -> list[Value]:
    return inlined(op.regions[0 if pred else 1], [])


@rule(hlo.case)
def take_known_case(index: Array, *, op: Operation) -> list[Value]:
    return inlined(op.regions[int(index) if 0 <= index < len(op.regions) else -1], [])


@rule(hlo.while_)
def drop_loop_that_never_runs(*operands: Value, op: Operation) -> list[Value]:
    *test, _ = op.regions[0].block.ops
    goes_on = constant_of(yielded(op.regions[0])[0])
    require(goes_on is not None and not goes_on and all(map(is_pure, test)), "the loop may run")
    return list(operands)


@rule(hlo.while_)
def capture_loop_invariants(*operands: Value, op: Operation) -> list[Value]:
    """A tensor that the body passes on unchanged need not be carried."""
    test, body = op.regions
    carried = [
        index
        for index, (x, before, after) in enumerate(zip(operands, body.block.args, yielded(body)))
        if not x.type.is_static or (after is not before and after is not x.ssa)
    ]
    require(0 < len(carried) < len(operands), "the body changes everything that it carries, or nothing")
    types = (op.operand_types, test.block.arg_types, body.block.arg_types)
    require(len(set(types)) == 1, "the shapes differ inside the loop")

    def whole(*values: Value) -> list[Value]:
        changed = dict(zip(carried, values))
        return [changed.get(index, operand) for index, operand in enumerate(operands)]

    def step(*values: Value) -> list[Value]:
        results = inlined(body, whole(*values))
        return [results[index] for index in carried]

    initial = [operands[index] for index in carried]
    bodies = (lambda *values: inlined(test, whole(*values)), step)
    return whole(*hlo.while_.many(*initial, regions=[region([x.type for x in initial], f) for f in bodies]))


@rule(hlo.get_tuple_element)
def element_of_known_tuple(whole: Value, *, index: int) -> Value:
    source = source_of(whole, hlo.tuple_, "the tuple comes from elsewhere")
    return Value(source.operands[index])
