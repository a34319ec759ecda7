"""What a pass gives away about the programs that it is meant for."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from xdsl.pattern_rewriter import RewritePattern

from ...dialects.core.errors import InvalidInput
from ...dialects.core.ops import OpDef
from ...dialects.core.stock.definition import is_op
from ...passes.engine.patterns import Node
from ...passes.engine.rules import Rule
from ..draw.catalog import find_op, registered_op
from ..draw.draft import nodes_of
from ..draw.drawing import Aim
from . import tuning


def _functions(author: Any) -> Iterator[FunctionType]:
    for member in vars(author).values() if isinstance(author, type) else [author]:
        if isinstance(member := getattr(member, "__func__", member), FunctionType):
            yield member


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, CodeType):
        yield from _flat(value.co_consts)
    elif isinstance(value, tuple | list | set | frozenset | dict):
        for item in sorted(value, key=repr) if isinstance(value, set | frozenset) else value:
            yield from _flat(item)
    else:
        yield value


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def mentioned(authors: Sequence[Any]) -> list[Any]:
    """The literals in these functions and classes, and in those of their modules that they name."""
    modules, found = {author.__module__ for author in authors}, []
    pending, seen = list(authors), {id(author) for author in authors}
    for author in pending:
        for function in _functions(author):
            names = list(_names(function.__code__))
            named = [function.__globals__.get(name) for name in names]
            spaces = [vars(each) for each in named if isinstance(each, ModuleType)]
            named += [space[name] for space in spaces for name in names if isinstance(space.get(name), type)]
            with suppress(ValueError):  # a cell may be empty
                named += [cell.cell_contents for cell in function.__closure__ or ()]
            for value in _flat([function.__code__, named, [*function.__annotations__.values()]]):
                is_code = isinstance(value, type | FunctionType) and value.__module__ in modules
                if is_code and id(value) not in seen:
                    seen.add(id(value))
                    pending.append(value)
                found.append(value)
    return found


def numbers_in(literals: Iterable[Any]) -> list[float]:
    numbers = (
        x for x in literals if isinstance(x, int | float) and not isinstance(x, bool) and abs(x) < 1e300
    )
    exact = list(dict.fromkeys(map(float, numbers)))
    steps = [
        tuning.NEAR_MISS,
        *sorted(x / 2 for x in exact if 0 < x < 1)[: tuning.SMALL_NUMBERS_AS_TOLERANCES],
    ]
    near = [x + step for x in exact for step in steps]
    return exact * tuning.EXACT_PER_NEAR * len(steps) + near


def ops_in(literals: Iterable[Any]) -> list[OpDef]:
    ops: list[OpDef | None] = []
    for value in literals:
        if isinstance(value, str) and "." in value and " " not in value:
            with suppress(InvalidInput):
                ops.append(find_op(value))
        elif is_op(value):
            ops.append(registered_op(value))
    return list(dict.fromkeys(filter(None, ops)))


def aims_of(pattern: RewritePattern) -> list[Aim]:
    if not isinstance(pattern, Rule):
        return []
    constants = frozenset(parameter.name for parameter in pattern.parameters if parameter.wants_array)
    return [Aim(root, constants) for root in pattern.patterns]


def ops_of(aim: Aim) -> list[OpDef]:
    return [node.definition for node in nodes_of(aim.root)] if isinstance(aim.root, Node) else [aim.root]
