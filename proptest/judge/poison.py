"""Runs a program to learn which elements of its results are poison, or otherwise left open by their dialect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
from xdsl.ir import Operation

from ...dialects.core.errors import ExecutionError, PasswrightError
from ...dialects.core.registry import dialect_of
from ...dialects.core.types import Array
from ...interp.execution import Execution
from ...interp.program import Program
from ...interp.registry import Kernel
from ...interp.stepper import Stepper
from ..testing import testing_of


class Untracked(PasswrightError):
    def __init__(self, op: Operation) -> None:
        super().__init__("it meets poison, and its dialect does not say what comes of that", op)


@dataclass(frozen=True)
class _Poisoned:
    """Control flow hands it on unseen, and may not look at it."""

    array: Array
    mask: Array

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise ExecutionError("what it does depends on poison, which is undefined")

    __bool__ = __int__ = __index__ = __array__ = _refuse


def _hands_on(op: Operation | None) -> bool:
    """Whether poison may pass through this op's regions, and all around them."""
    if op is None or not op.results:
        return True
    return testing_of(dialect_of(op)).hands_poison_on(op) and _hands_on(op.parent_op())


class PoisonProgram(Program):
    def masks(self, execution: Execution, entry: str, arguments: Sequence[Any]) -> list[Array]:
        """True where a result is poison. Raises `ExecutionError` at undefined behaviour."""
        call = Stepper(self).call
        with replace(execution, call=call).active():
            return [_mask(result) for result in call(entry, *arguments)]

    def bind(self, op: Operation) -> tuple[Kernel, bool]:
        kernel, is_own = super().bind(op)
        return (kernel, is_own) if op.regions and _hands_on(op) else (partial(_step, op, kernel), False)


def _mask(value: object) -> Array:
    return value.mask if isinstance(value, _Poisoned) else np.zeros(getattr(value, "shape", ()), bool)


def _step(op: Operation, kernel: Kernel, *given: Any) -> Any:
    values = [x.array if isinstance(x, _Poisoned) else x for x in given]
    if (rule := testing_of(dialect_of(op)).poison(op)) is None:
        if any(isinstance(x, _Poisoned) for x in given):
            raise Untracked(op)
        return kernel(*values)
    count, results = len(op.regions), kernel(*values)
    arrays: Sequence[Array] = [results] if len(op.results) == 1 else results
    mask = rule(op, values[count:], [*map(_mask, given[count:])], arrays[0])
    if not np.any(mask):
        return results
    if not _hands_on(op.parent_op()):
        raise Untracked(op)
    marked = [_Poisoned(array, np.broadcast_to(mask, array.shape)) for array in arrays]
    return marked[0] if len(marked) == 1 else marked
