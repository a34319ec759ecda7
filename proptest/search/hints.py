"""What a pass gives away about the programs that it is meant for."""

from collections.abc import Iterable
from contextlib import suppress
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
