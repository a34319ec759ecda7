"""What the runner may know of the standard dialects. Importing a module registers its kernels."""

from xdsl.dialects.arith import ConstantOp
from xdsl.ir import Operation

from ...dialects.core.registry import REGISTRY
from ...dialects.standard.sizes import MEASURES
from ..runtime import Runtime
from . import arith as arith
from . import math as math
from . import scf as scf
from . import shape as shape
from . import tensor as tensor


class _Runtime(Runtime):
    def needs_lowering(self, op: Operation) -> bool:
        """Sizes become constants, and a constant for the target's ops one of them, to be compiled with them."""
        uses = op.result.uses if isinstance(op, ConstantOp) else ()
        return op.name in MEASURES or any(
            use.operation.dialect_name() in REGISTRY.target.prefixes for use in uses
        )


RUNTIME = _Runtime()
