"""What the search and the judge may know of the standard dialects."""

import numpy as np
from xdsl.ir import Operation

from ..testing import PoisonRule, Rounding, Testing
from . import poison

_ROUNDINGS = {
    "arith.addf": Rounding.SUM,
    "arith.subf": Rounding.SUM,
    "arith.mulf": Rounding.PRODUCT,
    "arith.divf": Rounding.PRODUCT,
}


class _Testing(Testing):
    dtypes = (*map(np.dtype, ["i4", "f4", "i4", "f4", "?", "f8", "i8", "i8", "i1", "i2", "f2"]),)
    has_poison = True

    def rounding(self, op: Operation) -> Rounding:
        return _ROUNDINGS.get(op.name, Rounding.NONE)

    def poison(self, op: Operation) -> PoisonRule | None:
        is_elementwise = op.dialect_name() in ("arith", "math") and op.operands
        return poison.RULES.get(op.name, poison.elementwise if is_elementwise else None)

    def hands_poison_on(self, op: Operation) -> bool:
        return op.dialect_name() == "scf"


TESTING = _Testing()
