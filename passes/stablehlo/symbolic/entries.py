"""Follows sizes through the small integer tensors with which a model computes shapes."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import current_builder
from ....dialects.core.dim import Size, Undecided, at_least, if_zero, maximum, minimum
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, view
from ...engine.constants import evaluate

_MOVING = {
    op.name
    for op in (hlo.broadcast_in_dim, hlo.concatenate, hlo.reshape, hlo.reverse, hlo.slice, hlo.transpose)
}
_MOST_ENTRIES = 64


def _truncated(a: Size, b: Size) -> Size:
    if b < 0:
        return -_truncated(a, -b)
    current_builder().assume(1, b, None, "a size is divided by zero")
    return a // b if a >= 0 else -(-a // b)


_Function: TypeAlias = (
    Callable[[Size], Size] | Callable[[Size, Size], Size] | Callable[[Size, Size, Size], Size]
)
_ELEMENTWISE: dict[str, _Function] = {
    hlo.add.name: operator.add,
    hlo.subtract.name: operator.sub,
    hlo.multiply.name: operator.mul,
    hlo.divide.name: _truncated,
    hlo.remainder.name: lambda a, b: a - _truncated(a, b) * b,
    hlo.negate.name: operator.neg,
    hlo.maximum.name: maximum,
    hlo.minimum.name: minimum,
    hlo.convert.name: lambda size: size,
    hlo.select.name: lambda holds, a, b: if_zero(holds, b, a),
}
_LOGICAL: dict[str, _Function] = {
    "EQ": lambda a, b: if_zero(a - b, 1, 0),
    "NE": lambda a, b: if_zero(a - b, 0, 1),
    "GE": at_least,
    "GT": lambda a, b: at_least(a, b + 1),
    "LE": lambda a, b: at_least(b, a),
    "LT": lambda a, b: at_least(b, a + 1),
    hlo.and_.name: minimum,
    hlo.or_.name: maximum,
    hlo.not_.name: lambda holds: if_zero(holds, 1, 0),
    hlo.convert.name: lambda size: if_zero(size, 0, 1),
}
"""For booleans, which are followed as sizes of 0 or 1."""
_FOLDS: dict[str, Callable[[Any], Any]] = {hlo.add.name: sum, hlo.multiply.name: math.prod}


def entries_of(op: Operation, operands: Sequence[Array]) -> Array | None:
    """The op's result, from operands that hold sizes as objects. None if only a run can tell."""
    type = view(op.results[0].type)
    is_test = type.kind == "b"
    holds_sizes = type.kind == "i" and type.dtype.itemsize >= 4
    if not type.is_static or type.size > _MOST_ENTRIES or not (holds_sizes or is_test):
        return None
    objects = [np.asarray(x.astype(np.int64) if x.dtype == np.bool_ else x).astype(object) for x in operands]
    if op.name in _MOVING or (op.name == hlo.gather.name and operands[1].dtype != object):
        results = evaluate(op, objects if op.name in _MOVING else [objects[0], operands[1]])
        return results[0] if results else None
    if (
        op.name == hlo.reduce.name
        and type.size == 1
        and holds_sizes
        and (fold := _FOLDS.get(next(iter(op.regions[0].ops)).name))
    ):
        return np.full(type.shape, fold([*objects[0].flat, *objects[1].flat]), object)
    table = _LOGICAL if is_test else _ELEMENTWISE
    if (function := table.get(attributes_of(op).get("comparison_direction", op.name))) is None:
        return None
    try:
        found = map(function, *(each.flat for each in np.broadcast_arrays(*objects)))
        return np.fromiter(found, object, type.size).reshape(type.shape)
    except Undecided:
        return None
