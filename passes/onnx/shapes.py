"""Shape inference, and input shapes given as an option."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ...dialects.core.labels import argument_labels as argument_labels
from ...dialects.core.types import Type
from ...dialects.core.xdsl_private import set_type
from ...dialects.onnx.domains import entry_function
from ..engine.given_shapes import given_types
from .decompose import DECOMPOSITIONS
from .derivation import derive_shapes, sign


def argument_types(function: FuncOp, shapes: Sequence[str]) -> list[Type]:
    """The function's argument types, with each `input:2x3` or `symbol:2` of `shapes` filled in."""
    return given_types([function], shapes)[function]


def infer_shapes(module: ModuleOp) -> None:
    """Give each value the shape that the inputs imply. A custom op has the shapes of its decomposition."""
    derive_shapes(module, DECOMPOSITIONS)


def set_signature(function: FuncOp, inputs: Sequence[Type] | None = None) -> None:
    """Give the function these argument types, and the result types that its body has."""
    for argument, type in zip(function.args, inputs or ()):
        set_type(argument, type.attribute)
    sign(function, is_exact=False)


@dataclass(frozen=True)
class InferShapesPass(ModulePass):
    """Infer shapes, of custom ops too; {shapes="x:1x3","batch:1"} first fixes dynamic axes."""

    name = "onnx-infer-shapes"
    shapes: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.shapes:
            set_signature(entry := entry_function(op), argument_types(entry, self.shapes))
        infer_shapes(op)
        for function in op.ops:
            if (
                isinstance(function, FuncOp)
                and function.sym_visibility is None
                and len(function.body.blocks) == 1
            ):
                set_signature(function)
