"""What can be told about a rewritten module without running it."""

from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ... import formats
from ...dialects.core.structure import is_terminator, walk
from ...dialects.core.types import view
from ...dialects.core.xdsl_private import operand_values


def outline(module: ModuleOp) -> list[Any]:
    """Equal for two modules that are the same, op by op."""
    numbers: dict[Any, int] = {}
    rows: list[Any] = []
    for op in (module, *walk(module)):
        made = (*op.results, *(x for region in op.regions for block in region.blocks for x in block.args))
        operands = [numbers.setdefault(operand, len(numbers)) for operand in (*operand_values(op), *made)]
        rows += (
            op.name,
            operands,
            [value.type for value in made],
            op.properties.copy(),
            op.attributes.copy(),
        )
    return rows


def spellings(module: ModuleOp) -> set[Any]:
    """What printing and parsing depend on: ops, the names and kinds of their attributes, and element types."""
    return {
        (
            *(op.name, len(operand_values(op)), *(view(result.type).element for result in op.results)),
            *((name, type(value)) for name, value in (op.properties | op.attributes).items()),
        )
        for op in walk(module)
    }


def text_problem(module: ModuleOp) -> str:
    try:
        text = formats.to_text(module)
        again = formats.to_text(formats.parse(text, allow_unregistered=True))
    except Exception as error:  # a pass can leave attributes that no printer expects
        return f"the output cannot be printed and read back: {error}"
    return "" if again == text else "the output changes when it is printed and read back"


class Change(NamedTuple):
    """Equal for two rewrites that differ only in parts of the program that they left alone."""

    form: int
    """Which ops came and went, with their ranks and whether a size is dynamic, 0 or 1."""
    detail: int
    long_axes: int
    """The most axes of size 2 or more in one of their types. Most faults of shape need two."""


def _neighbourhoods(module: ModuleOp) -> set[Change]:
    """Each op, with the ops that make its operands."""
    own: dict[Any, Change] = {}
    for op in (op for op in walk(module) if not op.regions or op.results):
        types = [view(x.type) for x in (*operand_values(op), *op.results)]
        uses = len(set(operand_values(op))), *(x.has_one_use() for x in op.results)
        form = (
            op.name,
            uses,
            *((len(t.dims or ()), min((2, *(-1 if n is None else n for n in t.dims or ())))) for t in types),
        )
        long_axes = max((sum(size not in (0, 1) for size in t.dims or ()) for t in types), default=0)
        own[op] = Change(
            hash(form), hash((form, *types, *op.properties.items(), *op.attributes.items())), long_axes
        )
    return {
        Change(
            key.form, hash((key, *(own.get(operand.owner) for operand in operand_values(op)))), key.long_axes
        )
        for op, key in own.items()
        if not is_terminator(type(op))
    }


def change_between(before: ModuleOp, after: ModuleOp) -> Change:
    old = _neighbourhoods(before)
    changed = frozenset(old ^ _neighbourhoods(after) or old)
    long_axes = max((each.long_axes for each in changed), default=0)
    return Change(hash(frozenset(each.form for each in changed)), hash(changed), long_axes)
