"""Lowers inside control flow, once the shapes that flow into it are known."""

import re
from collections.abc import Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.ir import Operation, Region

from ...dialects import stablehlo as hlo
from ...dialects.core.attributes import to_python
from ...dialects.core.builder import Value, region
from ...dialects.core.errors import require
from ...dialects.core.regions import yielded_types
from ...dialects.core.structure import walk
from ...dialects.core.types import Type, view
from ...dialects.stablehlo.sdy import SHARDINGS
from ..engine.driver import RuleSet
from ..engine.lowering import trace, traced_module
from ..engine.rules import Rule
from .rebuilding import Guarded, keep, rebuilt, result_types

_SHARDINGS = ("in_shardings", "out_shardings")


def _is_stablehlo(op: Operation) -> bool:
    """Another dialect's lowering has traced its own regions already, and left only what must stay."""
    return all(inner.name in hlo.OPS or isinstance(inner, func.CallOp) for inner in walk(op))


def _traced(body: Region, types: Sequence[Type], results: Sequence[Type] | None = None) -> Region:
    def run(*arguments: Value) -> list[Value]:
        values = trace(body, arguments)
        require(results in (None, [value.type for value in values]), "its shapes depend on the path taken")
        return values

    return region(types, run, hlo.VOCABULARY)


def refine_while(*operands: Value, op: Operation) -> list[Value]:
    types = [operand.type for operand in operands]
    body = _traced(op.regions[1], types, types)
    return keep(rebuilt(op, operands, types, [_traced(op.regions[0], types), body]))


def refine_branches(selector: Value, *, op: Operation) -> list[Value]:
    first = _traced(op.regions[0], [])
    others = [_traced(branch, [], yielded_types(first)) for branch in op.regions[1:]]
    return keep(rebuilt(op, [selector], yielded_types(first), [first, *others]))


def names_a_mesh(op: Operation) -> bool:
    is_manual = op.name == hlo.sdy.manual_computation.name
    return is_manual and any("<@" in to_python(op.properties[name]).data for name in _SHARDINGS)


def spell_out_meshes(*operands: Value, op: Operation, **shardings: Any) -> list[Value]:
    """A kernel sees only its op, so it needs the mesh itself rather than its name."""
    found = (each.properties for each in traced_module().ops if each.name == hlo.sdy.mesh.name)
    meshes = {to_python(mesh["sym_name"]): to_python(mesh["mesh"]).data for mesh in found}

    def spelt(name: re.Match[str]) -> str:
        require(name[1] in meshes, f"there is no mesh @{name[1]}")
        return f"<mesh{meshes[name[1]]}"

    inline = {name: SHARDINGS(re.sub(r"<@([\w.$]+)", spelt, shardings[name].data)) for name in _SHARDINGS}
    body = _traced(op.regions[0], [view(type) for type in op.regions[0].block.arg_types]).block
    assert body.last_op is not None
    body.add_op(hlo.sdy.return_.op_class.create(operands=(end := body.last_op).operands))
    body.erase_op(end)
    assert body.parent is not None
    return keep(rebuilt(op, operands, result_types(op), [body.parent], inline))


CONTROL_FLOW = RuleSet(
    Guarded(refine_while, [hlo.while_], _is_stablehlo),
    Guarded(refine_branches, [hlo.if_, hlo.case], _is_stablehlo),
)
RULES = CONTROL_FLOW + Rule(spell_out_meshes, [hlo.sdy.manual_computation], shared=False)
