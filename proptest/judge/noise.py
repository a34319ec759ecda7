"""Runs a program with its roundings made at random, to learn how far rounding alone can move each result.

This is Monte Carlo arithmetic. Unlike one run in higher precision, it also shows which comparisons can flip.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.core.registry import dialect_of
from ...dialects.core.structure import functions_of, walk
from ...dialects.core.types import Array, kind_of, view
from ...interp.execution import Execution
from ...interp.program import Program
from ...interp.registry import Kernel
from ...interp.stepper import Stepper
from ..testing import Rounding, testing_of

_SIZES = (4, 16, 0, 1, 8, 2)
"""Of successive runs' errors, in roundings. With 0, only the signs of zeros change."""


def rounding_of(op: Operation) -> Rounding:
    if not op.operands or not any(view(type).kind in "fc" for type in op.result_types):
        return Rounding.NONE
    return testing_of(dialect_of(op)).rounding(op)


def _is_inexact(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and kind_of(value.dtype) in "fc"


class NoisyProgram(Program):
    """Takes a lowered module. No rounding is taken to be finer than `least_eps`."""

    def __init__(self, module: ModuleOp, least_eps: float, flips_every_zero: bool) -> None:
        super().__init__(module)
        self.least_eps, self.flips_every_zero = least_eps, flips_every_zero
        self.rounding_ops = {op: how for op in walk(module) if (how := rounding_of(op)) is not Rounding.NONE}
        self._stepper, self._rng, self._size = Stepper(self), np.random.default_rng(0), 0
        self._is_quiet = True
        self._after_rounding: set[Operation] = set()
        for op in walk(module):
            owners = (operand.owner for operand in op.operands)
            if any(owner in self.rounding_ops or owner in self._after_rounding for owner in owners):
                self._after_rounding.add(op)

    def run(self, execution: Execution, inputs: Sequence[Any], number: int | None) -> tuple[Any, ...]:
        """Each `number` gives other errors, and None gives none."""
        self._is_quiet, self._size = number is None, _SIZES[(number or 0) % len(_SIZES)]
        with replace(execution, call=self._stepper.call).active():
            return self._stepper.call(next(iter(functions_of(self.module))), *inputs)

    def bind(self, op: Operation) -> tuple[Kernel, bool]:
        kernel, is_own = super().bind(op)
        if op not in self.rounding_ops:
            return kernel, is_own
        users = (use.operation for result in op.results for use in result.uses)
        # One op on exact operands leaves a compiler no freedom, so ties such as floor(2.5 + 0.5) stay ties.
        is_alone = op not in self._after_rounding and self.rounding_ops.keys().isdisjoint(users)
        return partial(
            self._step, op, kernel, is_alone and self.rounding_ops[op] is not Rounding.LONG_SUM
        ), False

    def _step(self, op: Operation, kernel: Kernel, is_alone: bool, *operands: Any) -> Any:
        if self._is_quiet:
            return kernel(*operands)
        how = self.rounding_ops[op]
        is_sum = how is Rounding.LONG_SUM or (how is Rounding.SUM and not is_alone)
        results = kernel(*(self._shaken(x) if is_sum and _is_inexact(x) else x for x in operands))
        if len(op.results) != 1:
            return [self._shaken(x) if _is_inexact(x) else x for x in results]
        if not _is_inexact(results):
            return results
        exact = np.asarray(results)
        shaken = self._shaken(exact)
        if kind_of(exact.dtype) == "c":
            return shaken
        if is_alone:
            shaken = np.where(_is_short(exact), exact, shaken)
        elif how is Rounding.SUM:  # `1 - mask` is exact, and a huge number may multiply it
            are_flags = np.logical_and.reduce([(x == 0) | (x == 1) for x in operands])
            if are_flags.any():
                exact = np.where(are_flags, kernel(*operands), exact)
                shaken = np.where(are_flags, exact, shaken)
        is_zero = exact == 0
        # A zero that is not its operands' own comes of cancellation or underflow.
        is_made = is_zero
        for operand in filter(_is_inexact, operands if how in (Rounding.SUM, Rounding.PRODUCT) else ()):
            is_made = is_made & (operand != 0) & np.isfinite(operand)
        if how is Rounding.PRODUCT and self._size:
            least = np.copysign(ml_dtypes.finfo(exact.dtype).smallest_subnormal, exact)
            shaken = np.where(is_made, least, shaken)
        if is_sum or self.flips_every_zero:
            may_flip = is_zero if self.flips_every_zero else is_made
            shaken = np.where(may_flip & (self._rng.random(exact.shape) < 0.5), -shaken, shaken)
        return shaken.astype(exact.dtype)

    def _shaken(self, array: Array) -> Array:
        if not self._size:
            return array
        info, draw = ml_dtypes.finfo(array.dtype), partial(self._rng.uniform, -self._size, self._size)
        eps = max(float(info.eps), self.least_eps)
        if kind_of(array.dtype) == "c":
            return np.asarray(array * (1 + eps * (draw(array.shape) + 1j * draw(array.shape))), array.dtype)
        size = abs(np.asarray(array, np.float64))
        moved = size + draw(array.shape) * np.maximum(eps * size, float(info.smallest_subnormal))
        # The largest numbers are masks, not results of rounding. Noise would turn a masked row into NaN.
        is_plain = (size > 0) & (size < float(info.max) * (1 - 2 * float(info.eps)))
        return np.where(is_plain, np.copysign(moved, np.asarray(array, np.float64)), array).astype(
            array.dtype
        )


def _is_short(array: Array) -> Array:
    """Whether each number fits in half of its mantissa, and so is most likely exact."""
    fraction, _ = np.frexp(array.astype(np.float64))
    return np.ldexp(fraction, ml_dtypes.finfo(array.dtype).nmant // 2 + 1) % 1 == 0
