"""What the runner may know of ONNX."""

from collections.abc import Iterable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.core.structure import is_pure
from ...dialects.onnx.definitions import RANDOM, OnnxOp
from ...dialects.onnx.domains import identity_of
from ...passes.onnx.decompose.driver import DecomposePass, refusals
from ...passes.onnx.derivation import derive_shapes
from ..registry import Kernel
from ..runtime import Runtime
from ..signature import find_entry
from . import kernels as kernels
from .reference import reference_kernel


class _Runtime(Runtime):
    def prepare(self, module: ModuleOp, entry: str | None, scope: str) -> None:
        derive_shapes(module, entry=find_entry(module, entry))

    def bind(self, op: Operation) -> Kernel | None:
        return reference_kernel(op)

    def may_repeat(self, op: Operation) -> bool:
        """A random op keeps no state between runs."""
        definition = getattr(op, "definition", None)
        return is_pure(op) or (isinstance(definition, OnnxOp) and definition.schema.name in RANDOM)

    def identity(self, op: Operation) -> tuple[str, str]:
        if not isinstance(getattr(op, "definition", None), OnnxOp):
            return "ai.onnx", op.name.removeprefix("onnx.")
        domain, name = identity_of(op)
        return domain or "ai.onnx", name

    def refusals(self, module: ModuleOp) -> Iterable[str]:
        DecomposePass(partial=True).apply(Context(), module)
        return (f"{'.'.join(self.identity(op))}: {reason}" for op, reason in refusals(module))


RUNTIME = _Runtime()
