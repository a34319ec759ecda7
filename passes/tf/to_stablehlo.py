"""TensorFlow to StableHLO that stands alone, as far as the module allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, Region
from xdsl.passes import ModulePass

from ...dialects import tf
from ...dialects.core.builder import Value
from ...dialects.core.errors import require
from ...dialects.core.structure import (
    erase_dead,
    functions_of,
    needed_functions,
    reachable,
    referenced_from,
    walk,
)
from ...dialects.core.types import Array, Type, view
from ...dialects.tf import saved_model
from ...dialects.tf.handles import HANDLES
from ..engine.driver import RuleSet
from ..engine.lowering import Lowered, Lowering, erase_guards, set_body
from ..engine.rules import rule
from .freezing import Contents, freezing_rules, initial_contents
from .lowering import LOWERING
from .lowering.guards import GUARD
from .normalize import normalize


@rule(tf.Assert)
def drop_guard(*_operands: Value, op: Operation) -> None:
    require(GUARD in op.attributes, "the program itself makes this assertion")


class _PureLowering(Lowering):
    def __init__(self, contents: Contents) -> None:
        super().__init__(RuleSet(drop_guard), freezing_rules(contents), LOWERING)

    def lower_region(
        self, module: ModuleOp, region: Region, types: Sequence[Type], values: Mapping[int, Array]
    ) -> Lowered:
        lowered = super().lower_region(module, region, types, values)
        for op in walk(lowered.body):
            if op.name in HANDLES and op.results[0].first_use is None:
                op.detach()
                op.erase()
        erase_dead(lowered.body)
        return lowered


def pure_lowering(module: ModuleOp) -> Lowering:
    """For a normalised module: no guards, and constants for the resources that never change."""
    return _PureLowering(initial_contents(module)[0])


def _drop_initializers(module: ModuleOp) -> None:
    sessions = [op for op in module.ops if op.name == saved_model.SESSION_INITIALIZER]
    for op in (*saved_model.initializers(module), *sessions):
        module.body.block.erase_op(op)


def lower_to_stablehlo(module: ModuleOp) -> None:
    normalize(module)
    contents, is_all_frozen = initial_contents(module)
    lowering, functions = _PureLowering(contents), functions_of(module)
    initializers, used = set(saved_model.initializers(module)), set(referenced_from(module.body))
    roots = [f for name, f in functions.items() if saved_model.is_visible(f) or name not in used]
    bodies = {
        function: lowering.lower_region(
            module, function.body, list(map(view, function.function_type.inputs)), {}
        ).body
        for function in roots
        if function not in initializers and len(function.body.blocks) == 1
    }
    # What is still called must keep its signature, and so its body.
    others = [function for function in roots if function not in bodies and function not in initializers]
    called = [
        functions[name] for body in bodies.values() for name in referenced_from(body) if name in functions
    ]
    kept = set(reachable([*called, *others], functions))
    for function in (function for function in bodies if function not in kept):
        erase_guards(bodies[function])
        set_body(function, bodies[function])
        _drop_hints(function)
    if is_all_frozen and not any(
        op.name in HANDLES for function in (*bodies, *kept) for op in walk(function)
    ):
        _drop_initializers(module)
    needed = needed_functions(module, [function for function in roots if function.parent is not None])
    for function in functions.values():
        if function.parent is not None and function not in needed:
            module.body.block.erase_op(function)


def _drop_hints(function: FuncOp) -> None:
    """These shapes are the one attribute that only TensorFlow's dialects can read."""
    function.attributes.pop("tf._input_shapes", None)


@dataclass(frozen=True)
class TfToStablehloPass(ModulePass):
    """Lower TensorFlow to StableHLO, with read-only integer tables and variables as constants."""

    name = "tf-to-stablehlo"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lower_to_stablehlo(op)
