"""Where the standard dialects leave a result open."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ...dialects.core.errors import ExecutionError
from ...dialects.core.types import Array, bit_width, kind_of
from ...interp.standard.arith import DIVISIONS
from ...interp.standard.integers import signed, unsigned
from ..testing import PoisonRule

RULES: dict[str, PoisonRule] = {}
_WRAPPING: dict[str, Callable[[Array, Array], Array]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.shli": operator.lshift,
}


def poisons(*names: str) -> Callable[[PoisonRule], PoisonRule]:
    def register(rule: PoisonRule) -> PoisonRule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _flags(op: Operation, name: str) -> frozenset[Any]:
    return getattr(op.properties.get(name), "data", frozenset[Any]())


def _exact(x: Array) -> Array:
    return np.asarray(x).astype(object)


def elementwise(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    """Poison spreads, and a fast-math flag makes it of what it rules out."""
    flags, floats = _flags(op, "fastmath"), [x for x in (*operands, result) if kind_of(x.dtype) == "f"]
    tests = [test for flag, test in (("nnan", np.isnan), ("ninf", np.isinf)) if flag in flags]
    zeros = [result == 0] if "nsz" in flags and kind_of(result.dtype) == "f" else []
    return reduce(np.logical_or, [*masks, *zeros, *(test(x) for test in tests for x in floats)])


@poisons(*_WRAPPING, "arith.shrui", "arith.shrsi")
def overflowing(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    (a, b), mask = operands, masks[0] | masks[1]
    if is_shift := op.name.startswith("arith.sh"):
        mask = mask | (unsigned(b) >= bit_width(a.dtype))
    for flag, read in (("nsw", signed), ("nuw", unsigned)):
        if flag in _flags(op, "overflowFlags"):
            right = np.where(mask, 0, unsigned(b)) if is_shift else read(b)
            mask = mask | (_WRAPPING[op.name](_exact(read(a)), _exact(right)) != _exact(read(result)))
    return mask


@poisons(*DIVISIONS)
def dividing(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    (a, b), is_signed = operands, DIVISIONS[op.name][0] is signed
    is_least = signed(a) == -(1 << bit_width(a.dtype) - 1)
    if masks[1].any() or (is_signed and np.any(is_least & (signed(b) == -1))):
        raise ExecutionError("it divides by poison, or overflows, which is undefined")
    return masks[0]


@poisons("arith.select")
def selecting(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    return masks[0] | np.where(operands[0], masks[1], masks[2])


@poisons("arith.maxnumf", "arith.minnumf")
def either_zero(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    a, b = operands
    return elementwise(op, operands, masks, result) | ((a == b) & (np.signbit(a) != np.signbit(b)))


@poisons("arith.fptosi", "arith.fptoui")
def out_of_range(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    whole, count = np.trunc(operands[0].astype(np.float64)), 2.0 ** bit_width(result.dtype)
    least = -count / 2 if "fptosi" in op.name else 0
    return masks[0] | ~((whole >= least) & (whole < least + count))


@poisons("arith.bitcast")
def bits_of_nan(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    """Arithmetic does not promise them."""
    return masks[0] | (operands[0] != operands[0])
