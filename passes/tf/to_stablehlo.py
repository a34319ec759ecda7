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
from ...dialects.core.errors import InvalidIR, Unsupported, require
from ...dialects.core.labels import caller_labels, input_names
from ...dialects.core.registry import is_target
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
from ..engine.given_shapes import given_types
from ..engine.lowering import Lowered, Lowering, erase_guards, set_body
from ..engine.rules import rule
from ..stablehlo.symbolic.tracer import lower_for_all_sizes
from .freezing import freezing_rules, initial_contents
from .leftovers import warn_of_leftovers
from .lowering import LOWERING
from .lowering.guards import GUARD
from .normalize import normalize


@rule(tf.Assert)
def drop_guard(*_operands: Value, op: Operation) -> None:
    require(GUARD in op.attributes, "the program itself makes this assertion")


class _FrozenLowering(Lowering):
    def lower_region(
        self, module: ModuleOp, region: Region, types: Sequence[Type], values: Mapping[int, Array]
    ) -> Lowered:
        return _without_unused_handles(super().lower_region(module, region, types, values))


def _without_unused_handles(lowered: Lowered) -> Lowered:
    for op in walk(lowered.body):
        if op.name in HANDLES and op.results[0].first_use is None:
            op.detach()
            op.erase()
    erase_dead(lowered.body)
    return lowered


def frozen_lowering(module: ModuleOp) -> Lowering:
    """For a normalised module: constants for the resources that never change."""
    return _FrozenLowering(freezing_rules(initial_contents(module)[0]), LOWERING)


def _lowered(lowering: Lowering, module: ModuleOp, function: FuncOp, types: Sequence[Type]) -> Lowered:
    """For all sizes if that leaves nothing behind. If not, the ops on dynamic shapes stay as they are."""
    if all(type.is_static for type in types) or any(type.dims is None for type in types):
        return lowering.lower_region(module, function.body, types, {})
    names = [(name, {}) for name in input_names(function)]
    try:
        whole = _without_unused_handles(lower_for_all_sizes(lowering, module, function.body, types, names))
        if all(map(is_target, walk(whole.body))):
            return whole
        reasons = {op.name: reason for op, reason in reversed(whole.kept.items())}
    except (Unsupported, InvalidIR) as error:
        reasons = {error.op_name: error.message}
    lowered = lowering.lower_region(module, function.body, types, {})
    lowered.kept |= {op: reasons[op.name] for op in lowered.kept if op.name in reasons}
    return lowered


def _drop_initializers(module: ModuleOp) -> None:
    sessions = [op for op in module.ops if op.name == saved_model.SESSION_INITIALIZER]
    for op in (*saved_model.initializers(module), *sessions):
        module.body.block.erase_op(op)


def _declared(function: FuncOp) -> list[Type]:
    return list(map(view, function.function_type.inputs))


def lower_to_stablehlo(module: ModuleOp, shapes: Sequence[str] = ()) -> None:
    entries = saved_model.entries(module)
    # Before `normalize` drops the bound inputs, which changes what `arg1` means.
    given = {
        function: [types[index] for index in caller_labels(function)]
        for function, types in given_types(entries, shapes).items()
        if types != _declared(function)
    }
    normalize(module)
    contents, is_all_frozen = initial_contents(module)
    lowering, functions = (
        _FrozenLowering(RuleSet(drop_guard), freezing_rules(contents), LOWERING),
        functions_of(module),
    )
    initializers, used = set(saved_model.initializers(module)), set(referenced_from(module.body))
    roots = [f for name, f in functions.items() if saved_model.is_visible(f) or name not in used]
    lowered = {
        function: _lowered(lowering, module, function, given.get(function) or _declared(function))
        for function in roots
        if function not in initializers and len(function.body.blocks) == 1
    }
    bodies = {function: each.body for function, each in lowered.items()}
    # What is still called must keep its signature, and so its body.
    others = [function for function in roots if function not in bodies and function not in initializers]
    called = [
        functions[name] for body in bodies.values() for name in referenced_from(body) if name in functions
    ]
    kept = set(reachable([*called, *others], functions))
    if stuck := [function for function in given if function in kept]:
        problem = "has several blocks, or an op that stays on the host calls it"
        raise Unsupported(f"shapes: @{stuck[0].sym_name.data} keeps its types, as it {problem}", stuck[0])
    for function in (function for function in bodies if function not in kept):
        erase_guards(bodies[function])
        set_body(function, bodies[function])
        _drop_hints(function)
    if is_all_frozen and not any(
        op.name in HANDLES for function in (*bodies, *kept) for op in walk(function)
    ):
        _drop_initializers(module)
    needed = needed_functions(module, [function for function in roots if function.parent is not None])
    for function in functions_of(module).values():
        if function not in needed:
            module.body.block.erase_op(function)
    warn_of_leftovers(
        module, entries, {op: why for each in lowered.values() for op, why in each.kept.items()}
    )


def _drop_hints(function: FuncOp) -> None:
    """These shapes are the one attribute that only TensorFlow's dialects can read."""
    function.attributes.pop("tf._input_shapes", None)


@dataclass(frozen=True)
class TfToStablehloPass(ModulePass):
    """Lower TensorFlow to StableHLO, read-only tables and variables too; {shapes="x:1x3"} fixes dynamic axes."""

    name = "tf-to-stablehlo"
    shapes: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lower_to_stablehlo(op, self.shapes)
