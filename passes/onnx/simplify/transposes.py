"""Transposes merge, and move down through ops that do not mind the layout until they cancel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import require
from ....dialects.core.ops import attributes_of, operands_of
from ....dialects.core.types import Ints
from ...engine.matching import Matched
from ...engine.rules import rule
from ..guards import BROADCASTING, UNARY, order_of
from .idle import REDUCING

_ALONG_AN_AXIS = (onnx.Concat, onnx.Softmax, onnx.LogSoftmax)
_OF_THE_FIRST = (*UNARY, onnx.Clip, onnx.Pad, *REDUCING)
"""Their other operands are parameters."""
_PASSABLE = (*BROADCASTING, *_ALONG_AN_AXIS, *_OF_THE_FIRST)
_NAMES, _NAMES_OF_THE_FIRST = ({op.name for op in ops} for ops in (_PASSABLE, _OF_THE_FIRST))
_FURTHEST = 256
"""Ops that one look ahead visits."""


@rule(onnx.Transpose)
def drop_idle_transpose(x: Value, *, perm: Ints | None) -> Value:
    require(order_of(x, perm) == list(range(x.rank)), "it moves an axis")
    return x


@rule(lambda x, inner, outer: onnx.Transpose(onnx.Transpose(x, perm=inner), perm=outer), shared=True)
def merge_transposes(x: Value, inner: Ints | None, outer: Ints | None) -> Value:
    return onnx.Transpose(x, perm=[order_of(x, inner)[axis] for axis in order_of(x, outer)])


def _order(x: Value) -> list[int] | None:
    """If a Transpose makes it."""
    is_turned = x.op is not None and x.op.name == onnx.Transpose.name and x.dims is not None
    return order_of(x, attributes_of(x.op)["perm"]) if is_turned and x.op is not None else None


def _data_of(op: Operation) -> list[Value]:
    return list(map(Value, op.operands[:1] if op.name in _NAMES_OF_THE_FIRST else op.operands))


def _lets_through(op: Operation, order: list[int], turned: set[Value]) -> bool:
    """Whether it could run before the transposes of its operands, with no new one."""
    if op.name not in _NAMES or len(Value(op.results[0]).dims or ()) != len(order):
        return False
    if op.name == onnx.Pad.name and (len(op.operands) > 3 or Value(op.operands[1]).constant is None):
        return False
    if "keepdims" in (given := attributes_of(op)):
        axes = [*operands_of(op), None][1]
        return bool(given["keepdims"]) and axes is not None and axes.constant is not None
    return all(x in turned or _order(x) == order or _turns_freely(x) for x in _data_of(op))


def _turns_freely(x: Value) -> bool:
    return x.constant is not None or x.dims == ()


def _saving(first: Operation, order: list[int]) -> int:
    """How many fewer transposes there are once they have moved past `first` and all that they can after it."""
    passed, turned, pending = set[Operation](), set[Value](), [first]
    while pending and len(passed) < _FURTHEST:
        if (
            (op := pending.pop()) not in passed
            and op.parent is first.parent
            and _lets_through(op, order, turned)
        ):
            passed.add(op)
            turned.add(result := Value(op.results[0]))
            pending += (use.operation for use in result.ssa.uses)

    def others(x: Value) -> list[Operation]:
        return [use.operation for use in x.ssa.uses if use.operation not in passed]

    entries = {x for op in passed for x in _data_of(op) if x not in turned and _order(x) == order}
    saved, inverse = sum(not others(x) for x in entries), np.argsort(order).tolist()
    for users in map(others, turned):
        later = [_order(Value(op.results[0])) if op.name == onnx.Transpose.name else None for op in users]
        saved += later.count(inverse) - (None in later)
    return saved


def _before(x: Value, order: list[int]) -> Value:
    if x.op is not None and _order(x) == order:
        return Value(x.op.operands[0])
    if not x.rank:
        return x
    return constant(x.known().reshape((1,) * (len(order) - x.rank) + x.shape).transpose(np.argsort(order)))


@rule(
    lambda *before, after, x, perm, f=_PASSABLE: f(*before, onnx.Transpose(x, perm=perm), *after), shared=True
)
def push_transpose(before: Sequence[Value], x: Value, perm: Ints | None, f: Matched) -> Value:
    order, operands, changes = order_of(x, perm), list[Any](operands_of(f.op)), dict[str, Any]()
    require(len(order) > 1, "the transpose moves nothing")
    require(len(before) < len(data := _data_of(f.op)), "only a parameter is transposed")
    require(_lets_through(f.op, order, set()), "another operand would need a transpose")
    require(_saving(f.op, order) > 0, "no transpose would cancel")
    operands[: len(data)] = (_before(each, order) for each in data)
    if f.definition in _ALONG_AN_AXIS:
        changes["axis"] = order[f.attributes["axis"]]
    elif f.definition in REDUCING:
        operands[1] = np.array(order)[operands[1].known()]
    elif f.definition is onnx.Pad:
        operands[1] = operands[1].known().reshape(2, -1)[:, np.argsort(order)].ravel()
    return onnx.Transpose(f(*operands, **changes), perm=order)
