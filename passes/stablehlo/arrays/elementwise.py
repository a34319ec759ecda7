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
