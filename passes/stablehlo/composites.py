"""The `stablehlo-legalize-composite-to-call` pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec

from ...dialects import stablehlo as hlo
from ...dialects.core.builder import Value, current_builder
from ...dialects.core.errors import require
from ..engine.driver import RuleSet
from ..engine.rules import rule


@dataclass(frozen=True)
class CompositeToCallPass(ModulePass):
    """Replace each composite by a call of its decomposition; {except="my.op"} keeps some."""

    name = "stablehlo-legalize-composite-to-call"
    keep: tuple[str, ...] = ()

    @classmethod
    def from_spec(cls, spec: ArgSpec) -> Self:
        # MLIR's name for the option is a keyword of Python.
        options = {"keep" if name == "except" else name: value for name, value in spec.parameters.items()}
        return super().from_spec(replace(spec, parameters=options))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        @rule(hlo.composite)
        def call_decomposition(
            *inputs: Value, name: str, decomposition: str, op: Operation, **_: Any
        ) -> Sequence[Value]:
            require(name not in self.keep, f"{name} is to be kept")
            call = func.CallOp(decomposition, [x.ssa for x in inputs], op.result_types)
            call.location = op.location
            return current_builder().insert(call)

        RuleSet(call_decomposition).apply(op)
