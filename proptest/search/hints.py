"""What a pass gives away about the programs that it is meant for."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from warnings import catch_warnings

import numpy as np
from xdsl.ir import Attribute
from xdsl.pattern_rewriter import RewritePattern

from ...dialects.core.errors import InvalidInput
from ...dialects.core.ops import OpDef
from ...dialects.core.stock.definition import is_op
from ...dialects.core.types import DType, element_dtype, element_type, kind_of
from ...passes.engine.patterns import nodes_of
from ...passes.engine.rules import Rule
from ..draw.catalog import find_op, registered_op
from ..draw.focus import Aim
from . import tuning

_DTYPES = {
    name: dtype
    for dtype in map(np.dtype, [*"bhiqBHIQefdFD", "bfloat16"])
    for name in (dtype.name, str(element_type(dtype)))
}


class Numbers:
    """Those in a pass's source, by what they might be."""

    def __init__(self, literals: Iterable[Any]) -> None:
        plain = (x.item() if isinstance(x, np.number) else x for x in literals)
        found = [x for x in plain if type(x) in (int, float) and abs(x) < 1e300]
        exact = list(dict.fromkeys(map(float, found)))
        self.sizes: list[int] = [int(x) for x in exact if x > 2 and x.is_integer()]
        self.floats = [x for x in exact if not x or 1 / tuning.WIDEST_FLOAT <= abs(x) <= tuning.WIDEST_FLOAT]
        self.tolerances = sorted(x / 2 for x in exact if 0 < x < 1)[: tuning.SMALL_NUMBERS_AS_TOLERANCES]
        steps = [tuning.NEAR_MISSES[0], *self.tolerances]
        near = [x + step for x in exact for step in steps]
        self.constants = exact * tuning.EXACT_PER_NEAR * len(steps) + near


def dtypes_in(literals: Iterable[Any]) -> list[DType]:
    """As NumPy or MLIR spells them."""
    found: list[DType | None] = []
    for value in literals:
        if isinstance(value, Attribute):
            found.append(element_dtype(value))
        elif isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
            with suppress(TypeError), catch_warnings(action="ignore"):  # it may be abstract
                found.append(np.dtype(value))
        elif isinstance(value, str):
            found.append(_DTYPES.get(value))
    return list(dict.fromkeys(dtype for dtype in found if dtype is not None and kind_of(dtype) != "O"))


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
    return [aim.root] if isinstance(aim.root, OpDef) else [node.definition for node in nodes_of(aim.root)]
