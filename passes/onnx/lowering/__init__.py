"""ONNX to StableHLO. Each module has the rules of one family."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ....dialects import onnx
from ....dialects.core.errors import Unsupported, op_name
from ....dialects.core.structure import functions_of, needed_functions, walk
from ....dialects.onnx.domains import entry_function
from ...engine.driver import RuleSet
from ...engine.lowering import Lowering, set_body
from ...stablehlo.symbolic.tracer import lower_for_all_sizes
from ..decompose.driver import DECOMPOSITIONS, SPELLED_OUT
from ..decompose.functions import expand_function
from ..derivation import derive_shapes, is_onnx
from ..shapes import argument_labels, argument_types
from . import (
    attention,
    classic,
    control,
    conversion,
    elementwise,
    indexing,
    linear,
    normalization,
    recurrent,
    reduction,
    resizing,
    sampling,
    sequences,
    shaping,
    signal,
    windows,
)
from .guards import without_guards

__all__ = ["LOWERING", "ToStablehloPass"]

_FAMILIES = (
    *(attention, *classic.FAMILIES, control, conversion, elementwise, indexing, linear, normalization),
    *(recurrent, reduction, resizing, sampling, sequences, shaping, signal, windows),
)
LOWERING = Lowering(RuleSet.of(*_FAMILIES), decompositions=DECOMPOSITIONS + SPELLED_OUT + expand_function)


@dataclass(frozen=True)
class ToStablehloPass(ModulePass):
    """Lower ONNX to StableHLO, for all sizes; {shapes="x:1x3","batch:1"} fixes dynamic axes."""

    name = "onnx-to-stablehlo"
    shapes: tuple[str, ...] = ()
    partial: bool = False
    """Leave the ops that cannot be lowered, instead of refusing the model."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not any(map(is_onnx, walk(op))):
            return
        derive_shapes(op)
        functions = functions_of(op)
        has_entry = "main" in functions or any(each.name == onnx.EntryPoint.name for each in op.ops)
        public = [each for each in functions.values() if each.sym_visibility != StringAttr("private")]
        roots = [entry_function(op)] if has_entry or len(functions) == 1 else public
        with without_guards():
            for function in roots:
                self._lower(op, function)
        used = needed_functions(op, roots)
        for each in list(op.ops):
            is_spent = isinstance(each, FuncOp) and each not in used and any(map(is_onnx, walk(each)))
            if is_spent or each.name == onnx.EntryPoint.name:
                op.body.block.erase_op(each)
        if has_entry and "main" not in functions_of(op):  # where XLA starts
            roots[0].properties["sym_name"] = StringAttr("main")

    def _lower(self, module: ModuleOp, function: FuncOp) -> None:
        types = argument_types(function, self.shapes)
        labels = argument_labels(function)
        inputs = ((name, type) for (name, _), type in zip(labels, types))
        dynamic = [(name, type) for name, type in inputs if type.element is not None and not type.is_static]
        if self.partial or not dynamic:
            return self._refuse_rest(function, LOWERING.lower_function(module, function, types))
        if strings := [name for name, type in dynamic if type.kind == "O"]:
            problem = f"the input '{strings[0]}' holds strings, which StableHLO has not"
            raise Unsupported(f"cannot be lowered: {problem}", function)
        try:
            if unranked := [name for name, type in dynamic if type.dims is None]:
                raise Unsupported(f"the rank of the input '{unranked[0]}' is not known", function)
            lowered = lower_for_all_sizes(LOWERING, module, function.body, types, labels)
            set_body(function, lowered.body)
            return self._refuse_rest(function, lowered.kept)
        except Unsupported as error:
            (name, type), *_ = dynamic
            hint = f'{self.name}{{shapes="{name}:{"x".join(str(size or 1) for size in type.dims or [1])}"}}'
            error.message += f". The input '{name}' has type {type}: give its shape, as in {hint}"
            raise

    def _refuse_rest(self, function: FuncOp, reasons: dict[Operation, str]) -> None:
        left = [op for op in walk(function) if is_onnx(op) and op.name not in _STRUCTURE]
        if left and not self.partial:
            names = ", ".join(sorted({getattr(op, "display_name", op_name(op)) for op in left}))
            first = next((op for op in left if op.name not in sequences.MAKERS), left[0])
            reason = reasons.get(first, "it runs only on the host")
            raise Unsupported(f"cannot be lowered: {reason}. Not lowered: {names}", first)


_STRUCTURE = {onnx.NoValue.name, onnx.Yield.name, onnx.Constant.name}
