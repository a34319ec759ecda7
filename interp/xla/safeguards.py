"""Keeps from XLA's optimiser the ops that it gets wrong. Its compiled code gets them right."""

import numpy as np
from xdsl.ir import Operation

from ...dialects import stablehlo as hlo
from ...dialects.core.builder import Value
from ...dialects.core.errors import require
from ...passes.engine.driver import RuleSet
from ...passes.engine.rules import rule


def _hidden(x: Value) -> Value:
    require(x.op is None or x.op.name != hlo.optimization_barrier.name, "it is hidden already")
    return hlo.optimization_barrier(x)


@rule(hlo.divide, hlo.remainder)
def hide_divisor(x: Value, divisor: Value, *, op: Operation) -> Value:
    """Folding a division that the CPU traps on ends the process."""
    require(x.kind in "iu", "only integers trap")
    known = divisor.constant
    require(known is None or np.isin(known, (0, -1)).any(), "the divisor is harmless")
    return hlo.OPS[op.name](x, _hidden(divisor))


@rule(hlo.count_leading_zeros)
def hide_signed_bits(x: Value) -> Value:
    """Folding widens a negative number first, and so counts below zero."""
    require(x.kind == "i", "it is never negative")
    return hlo.count_leading_zeros(_hidden(x))


@rule(hlo.power)
def hide_negative_exponent(x: Value, exponent: Value) -> Value:
    """Folding takes an integer to any negative power for 0, -1 included."""
    known = exponent.constant
    require(x.kind == "i" and (known is None or (known < 0).any()), "the exponent is harmless")
    return hlo.power(x, _hidden(exponent))


@rule(hlo.real)
def drop_real_part_of_float(x: Value) -> Value:
    """XLA takes `complex(real(x), imag(x))` for `x`, even if `x` is not complex."""
    require(x.kind == "f", "it is complex")
    return x


SAFEGUARDS = RuleSet(hide_divisor, hide_signed_bits, hide_negative_exponent, drop_real_part_of_float)
