"""What the runner may know of the standard dialects. Importing a module registers its kernels."""

from xdsl.ir import Operation

from ..runtime import Runtime
from . import arith as arith


class _Runtime(Runtime):
    def needs_lowering(self, op: Operation) -> bool:
        return False


RUNTIME = _Runtime()
