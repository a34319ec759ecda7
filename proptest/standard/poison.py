"""Where the standard dialects leave a result open."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ...dialects.core.types import Array, bit_width, kind_of
from ...dialects.standard.sizes import MEASURES, RESHAPES, ensure
from ...interp.registry import own_kernel
from ...interp.standard.arith import DIVISIONS
from ...interp.standard.integers import signed, unsigned
from ..testing import PoisonRule

RULES: dict[str, PoisonRule] = {}
_READINGS = (("nsw", signed), ("nuw", unsigned))
_WRAPPING: dict[str, Callable[[Array, Array], Array]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.shli": np.left_shift,
}


def poisons(*names: str) -> Callable[[PoisonRule], PoisonRule]:
    def register(rule: PoisonRule) -> PoisonRule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _flags(op: Operation, name: str) -> frozenset[Any]:
    return getattr(op.properties.get(name), "data", frozenset[Any]())


def is_source(op: Operation) -> bool:
    only_spreads = op.name not in RULES or op.name in (
        "arith.addi",
        "arith.subi",
        "arith.muli",
        "arith.select",
    )
    return bool(not only_spreads or _flags(op, "fastmath") or _flags(op, "overflowFlags"))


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
    for flag, read in _READINGS:
        if flag in _flags(op, "overflowFlags"):
            right = np.where(mask, 0, unsigned(b)) if is_shift else read(b)
            mask = mask | (_WRAPPING[op.name](_exact(read(a)), _exact(right)) != _exact(read(result)))
    return mask


@poisons(*DIVISIONS)
def dividing(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    (a, b), may_overflow = operands, op.name.endswith("divsi")
    is_least = signed(a) == -(1 << bit_width(a.dtype) - 1)
    ensure(not masks[1].any(), "it divides by poison, which is undefined")
    ensure(not (may_overflow and np.any(is_least & (signed(b) == -1))), "it overflows, which is undefined")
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


@poisons("arith.bitcast", "tensor.bitcast")
def bits_of_nan(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    """Arithmetic does not promise them."""
    return masks[0] | (operands[0] != operands[0])


@poisons("math.copysign")
def sign_of_nan(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    return elementwise(op, operands, masks, result) | np.isnan(operands[1])


@poisons("arith.trunci")
def losing_bits(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    readings = (read for flag, read in _READINGS if flag in _flags(op, "overflowFlags"))
    return reduce(np.logical_or, [*masks, *(read(operands[0]) != read(result) for read in readings)])


@poisons("tensor.empty")
def undefined(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    _refuse_poison(masks)
    return np.ones(result.shape, bool)


@poisons(*MEASURES)
def measuring(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    """Only elements are poison, never shapes."""
    _refuse_poison(masks[1:])
    return np.zeros(result.shape, bool)


def _refuse_poison(masks: Sequence[Array]) -> None:
    ensure(not any(mask.any() for mask in masks), "a size or a position is poison, which is undefined")


_MOVED: dict[str, int | None] = {
    **dict.fromkeys(("tensor.concat", "tensor.from_elements")),
    **dict.fromkeys(("tensor.insert", "tensor.insert_slice"), 2),
    **dict.fromkeys(("tensor.cast", "tensor.extract", "tensor.extract_slice", *RESHAPES), 1),
    **dict.fromkeys(("tensor.pad", "tensor.splat"), 1),
}
"""How many operands have elements that go to the result. The others are sizes and positions."""


def _no_poison(*_: Array) -> tuple[np.bool_]:
    return (np.False_,)


@poisons(*_MOVED)
def moving(op: Operation, operands: Sequence[Array], masks: Sequence[Array], result: Array) -> Array:
    moved, kernel = masks[: _MOVED[op.name]], own_kernel(op)
    assert kernel is not None
    _refuse_poison(masks[len(moved) :])
    return kernel(*[_no_poison] * len(op.regions), *moved, *operands[len(moved) :])
