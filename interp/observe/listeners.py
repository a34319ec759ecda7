"""Listeners on an op-by-op run: one keeps intermediate values, and one stops at the first NaN."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.interpreter import Interpreter
from xdsl.ir import Operation

from ...dialects.core.builder import constant_of
from ...dialects.core.errors import ExecutionError, InvalidInput, op_name
from ...dialects.core.locations import describe
from ...dialects.core.types import Array, kind_of
from ..runtime import target_runtime


def _is_in_scalar_body(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is not None and (target_runtime().has_scalar_body(parent) or _is_in_scalar_body(parent))


class Prober(Interpreter.Listener):
    def __init__(self, pattern: str) -> None:
        try:
            self.pattern = re.compile(pattern)
        except re.error as error:
            raise InvalidInput(f"'{pattern}' is not a regular expression: {error}") from None
        self.values: dict[str, Array] = {}
        self._seen: Counter[str] = Counter()

    def did_interpret_op(self, op: Operation, results: Sequence[Any]) -> None:
        if (
            not results
            or (not op.operands and constant_of(op.results[0]) is not None)
            or _is_in_scalar_body(op)
        ):
            return
        place = target_runtime().probe_name(op) or describe(op.location)
        if not self.pattern.search(label := f"{op_name(op)} {place}".strip()):
            return
        self._seen[label] += 1
        label += f" #{self._seen[label]}" if self._seen[label] > 1 else ""
        for index, value in enumerate(results):
            if isinstance(value, np.ndarray | np.generic):
                self.values[f"{label} [{index}]" if len(results) > 1 else label] = np.array(value)


def _floats(values: Sequence[Any]) -> list[Array]:
    arrays = (value for value in values if isinstance(value, np.ndarray | np.generic))
    return [np.asarray(array) for array in arrays if kind_of(array.dtype) in "fc" and array.size]


def refuse_nan(values: Sequence[Any], subject: str, op: Operation) -> None:
    for array in _floats(values):
        if (found := np.isnan(array)).any():
            first = list(map(int, np.unravel_index(found.argmax(), found.shape)))
            raise ExecutionError(
                f"{subject} NaN, in {found.sum()} of {found.size} elements, first at {first}", op
            )


class NanCheck(Interpreter.Listener):
    """A NaN that the program writes out, as for a `select` to fill with, counts once an op mixes it in."""

    def __init__(self) -> None:
        self._operands: dict[Operation, Sequence[Any]] = {}

    def will_interpret_op(self, op: Operation, args: Sequence[Any]) -> None:
        self._operands[op] = args

    def did_interpret_op(self, op: Operation, results: Sequence[Any]) -> None:
        operands = _floats(self._operands.pop(op, ()))
        is_literal = not op.operands or (operands and all(np.isnan(x).all() for x in operands))
        if not is_literal and op.name != target_runtime().loop and not _is_in_scalar_body(op):
            refuse_nan(results, "it makes", op)
