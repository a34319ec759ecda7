"""The `stablehlo-refine-shapes` pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import ParseError

from ...dialects import stablehlo as hlo
from ...dialects.core.errors import InvalidInput
from ...dialects.core.ops import attributes_of
from ...dialects.core.structure import functions_of, needed_functions, symbols_of, walk
from ...dialects.core.types import Type, view
from ...dialects.stablehlo.constraints import compatible
from ...dialects.stablehlo.control import find_function
from ..engine.driver import RuleSet
from ..engine.lowering import Lowering, traced_module
from . import refinement, regions
from .expansions import inline_composite
from .rebuilding import Guarded


def _is_dynamic(types: Sequence[Type]) -> bool:
    return any(type.element is not None and not type.is_static for type in types)


def _has_dynamic_decomposition(op: Operation) -> bool:
    """A composite must keep the types of its decomposition, so such a one cannot stay."""
    function = find_function(traced_module(), attributes_of(op)["decomposition"])
    assert function is not None
    signature = function.function_type
    return _is_dynamic([view(type) for type in (*signature.inputs, *signature.outputs)])


_LOWERING = Lowering(
    RuleSet.of(refinement),
    regions.CONTROL_FLOW,
    RuleSet(Guarded(inline_composite.function, [hlo.composite], _has_dynamic_decomposition)),
)


@dataclass(frozen=True)
class RefineShapesPass(ModulePass):
    """Make shapes static where they follow from the arguments; {types="tensor<2x3xf32>"} gives main's."""

    name = "stablehlo-refine-shapes"
    types: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = functions_of(op)
        named = {name for each in walk(op) for name in symbols_of(each)}
        roots = [f for name, f in functions.items() if name not in named and len(f.body.blocks) == 1]
        main = functions.get("main", roots[0] if len(roots) == 1 else None)
        if self.types and main not in roots:
            raise InvalidInput("types= needs a function @main, or only one, that nothing else calls")
        for function in roots:
            types = self._argument_types(ctx, function) if self.types and function is main else None
            _LOWERING.lower_function(op, function, types)
        private = StringAttr("private")
        visible = [f for name, f in functions.items() if name not in named or f.sym_visibility != private]
        used = needed_functions(op, visible)
        for function in set(functions.values()) - used:
            op.body.block.erase_op(function)

    def _argument_types(self, ctx: Context, function: FuncOp) -> list[Type]:
        declared = [view(type) for type in function.function_type.inputs]
        if len(declared) != len(self.types):
            raise InvalidInput(f"it takes {len(declared)} arguments, not {len(self.types)}", function)
        try:
            types = [view(Parser(ctx, text).parse_type()) for text in self.types]
        except ParseError as error:
            raise InvalidInput(f"cannot read types=: {error.msg}") from None
        for index, (old, new) in enumerate(zip(declared, types)):
            if not compatible(old, new) or (old.is_static and old != new):
                raise InvalidInput(f"argument #{index} has type {old}, which {new} does not refine", function)
        return types
