"""What the runner may know of TensorFlow."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects import tf
from ...dialects.core.structure import is_pure
from ...dialects.tf.handles import HANDLES, identity_of
from ...dialects.tf.saved_model import initializers
from ...passes.engine.lowering import Lowering
from ...passes.tf.effects import READS
from ...passes.tf.late_loops import outline_late_loops
from ...passes.tf.normalize import normalize
from ...passes.tf.to_stablehlo import frozen_lowering
from ..runtime import Runtime
from . import kernels as kernels
from .resources import snapshot


class _Runtime(Runtime):
    has_state = True

    def prepare(self, module: ModuleOp, entry: str | None, scope: str) -> None:
        normalize(module, scope)
        outline_late_loops(module)

    def initializers(self, module: ModuleOp) -> Sequence[FuncOp]:
        return initializers(module)

    def lowering_to_compile(self, module: ModuleOp) -> Lowering:
        return frozen_lowering(module)

    def may_repeat(self, op: Operation) -> bool:
        return is_pure(op) or op.name in READS or op.name in HANDLES or op.name == tf.Assert.name

    def snapshot(self, resources: Mapping[Hashable, object]) -> Mapping[Any, object]:
        return snapshot(resources)

    def opens(self, op: Operation, key: Any) -> bool:
        return op.name in HANDLES and identity_of(op) in (key[1:], None)

    def finds_nothing(self, op: Operation, state: Mapping[Hashable, object]) -> bool:
        needs_filling = op.name in HANDLES and "Mutable" not in op.name
        return needs_filling and not any(self.opens(op, key) for key in state)


RUNTIME = _Runtime()
