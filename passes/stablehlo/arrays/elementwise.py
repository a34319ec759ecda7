"""Working on each element."""

import numpy as np
from numpy.typing import DTypeLike

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Operand, Value
from .shaping import broadcast


def cast(x: Value, dtype: DTypeLike) -> Value:
    return x if x.dtype == dtype else hlo.convert(x, result=x.type.with_element(np.dtype(dtype)))


def compare(a: Operand, direction: str, b: Operand) -> Value:
    """`direction` is EQ, NE, LT, LE, GT or GE."""
    return hlo.compare(a, b, comparison_direction=direction)


def where(condition: Value, on_true: Operand, on_false: Operand) -> Value:
    like = next((branch for branch in (on_true, on_false) if isinstance(branch, Value)), None)
    branches = [hlo.VOCABULARY.value(branch, like) for branch in (on_true, on_false)]
    return hlo.select(*broadcast(condition, *branches))


def widened(x: Value) -> Value:
    """Narrow floats as 32-bit ones, for sums that would lose or overflow."""
    return cast(x, np.float32) if x.kind == "f" and x.dtype.itemsize < 4 else x


def conjugate(x: Value) -> Value:
    return hlo.complex(hlo.real(x), -hlo.imag(x)) if x.kind == "c" else x
