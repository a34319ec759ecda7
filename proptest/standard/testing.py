"""What the search and the judge may know of the standard dialects."""

import numpy as np
from xdsl.ir import Operation

from ...dialects.core.ops import OpDef
from ...dialects.standard.ops import is_elementwise
from ..testing import PoisonRule, Rounding, Testing
from . import poison

_EXACT = ("absf", "ceil", "copysign", "floor", "round", "roundeven", "trunc")
_ROUNDINGS = {
    "arith.addf": Rounding.SUM,
    "arith.subf": Rounding.SUM,
    "arith.mulf": Rounding.PRODUCT,
    "arith.divf": Rounding.PRODUCT,
    "math.fma": Rounding.SUM,
    **dict.fromkeys(("math.fpowi", "math.powf"), Rounding.PRODUCT),
    **{f"math.{name}": Rounding.NONE for name in _EXACT},
}


class _Testing(Testing):
    dtypes = (*map(np.dtype, ["i4", "f4", "i4", "f4", "?", "f8", "i8", "i8", "i1", "i2", "f2"]),)

    def derives(self, op: OpDef) -> bool:
        """The constraints of the others leave out what makes them valid."""
        return is_elementwise(op.name)

    def rounding(self, op: Operation) -> Rounding:
        return _ROUNDINGS.get(op.name, Rounding.FUNCTION if op.dialect_name() == "math" else Rounding.NONE)

    def may_poison(self, op: Operation) -> bool:
        return poison.is_source(op)

    def poison(self, op: Operation) -> PoisonRule | None:
        return poison.RULES.get(op.name, poison.elementwise if is_elementwise(op.name) else None)

    def hands_poison_on(self, op: Operation) -> bool:
        return op.dialect_name() == "scf" or op.name == "shape.assuming"


TESTING = _Testing()
