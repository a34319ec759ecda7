"""Runs a program op by op, to see each op's operands and results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.interpreter import Interpreter
from xdsl.ir import Operation

from ...dialects.core.types import Array, is_array, kind_of, limits_of
from ...interp import Runner
from ...interp.stepper import Stepper


class Step(NamedTuple):
    op: Operation
    operands: Sequence[Any]
    results: Sequence[Any]


class _Listener(Interpreter.Listener):
    def __init__(self, see: Callable[[Step], object]) -> None:
        self.see, self.operands = see, dict[Operation, Sequence[Any]]()

    def will_interpret_op(self, op: Operation, args: Sequence[Any]) -> None:
        self.operands[op] = args

    def did_interpret_op(self, op: Operation, results: Sequence[Any]) -> None:
        if op.results:
            self.see(Step(op, self.operands.pop(op), results))


def watch(module: ModuleOp, inputs: Sequence[Array], see: Callable[[Step], object]) -> FuncOp:
    """Returns the function that ran. The ops that are seen are those of a copy of the module."""
    executable = Runner().compile(module)
    call = Stepper(executable.program, [_Listener(see)]).call
    with replace(executable.execution, call=call).active():
        call(executable.function.sym_name.data, *inputs)
    return executable.program.functions[executable.function.sym_name.data]


def floats_in(values: Sequence[Any]) -> list[Array]:
    arrays = (np.asarray(x) for x in values if is_array(x))
    return [x for x in arrays if kind_of(x.dtype) in "fc"]


def is_near_limits(array: Array) -> bool:
    """Whether another order of the same arithmetic might overflow or underflow."""
    info, size = limits_of(array.dtype), abs(array.astype(np.complex128))
    return bool(((size > float(info.max) ** 0.5) | ((size > 0) & (size < float(info.tiny) ** 0.5))).any())


def leaves_range(exact: Array, dtype: Any) -> bool:
    """Whether some of these numbers, without their fractions, do not fit a type of integers."""
    bounds, whole = ml_dtypes.iinfo(dtype), np.trunc(exact)
    return not ((whole >= bounds.min) & (whole < bounds.max + 1)).all()


def overflows(how: Callable[..., Any] | None, operands: Sequence[Array], results: Sequence[Array]) -> bool:
    """Whether an op on integers leaves their range, where `how` computes it or a bound on it in floats."""
    if how is None or kind_of(results[0].dtype) not in "iu":
        return False
    with np.errstate(all="ignore"):
        return leaves_range(np.asarray(how(*(x.astype(np.float64) for x in operands))), results[0].dtype)


def bound_of_sums(*operands: Array) -> float:
    """On any sum of products of their elements, one from each."""
    return float(np.prod([max(abs(x).sum(), 1) for x in operands[:2]]))


def by_name(table: Mapping[str, Callable[..., Any]], prefix: str) -> dict[str, Callable[..., Any]]:
    return {f"{prefix}.{name}": how for names, how in table.items() for name in names.split()}
