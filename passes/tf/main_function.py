"""Gives a SavedModel one `main`, and moves its initializers there."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.passes import ModulePass

from ...dialects import tf
from ...dialects.core.attributes import to_attribute
from ...dialects.core.builder import Builder, Value, region
from ...dialects.core.errors import Unsupported
from ...dialects.core.structure import functions_of, is_pure, is_terminator, reachable, referenced_from, walk
from ...dialects.core.types import tensor, view
from ...dialects.tf import saved_model
from ...dialects.tf.handles import HANDLES
from ...dialects.tf.saved_model import BOUND_INPUT, ENTRY_FUNCTION, EXPORTED_NAMES, INDEX_PATH
from .effects import INITIALIZING, READS, STRUCTURE
from .executor_form import body_of, break_up_islands, graphs_in, to_executor, to_functional
from .functions import call_attributes, entry_names, insert_arguments, set_attribute


def _bound_arguments(main: FuncOp, function: FuncOp) -> dict[int, SSAValue]:
    """For each bound input of `function`, the argument of `main` with that binding, added if need be."""
    if not (bindings := saved_model.bindings(function)):
        return {}
    present = {target: main.args[index] for index, target in saved_model.bindings(main).items()}
    attributes = saved_model.argument_attributes(function)
    found: dict[int, SSAValue] = {}
    for index, target in bindings.items():
        binding = {BOUND_INPUT: attributes[index][BOUND_INPUT]}
        found[index] = present.get(target) or insert_arguments(
            main, len(main.args), [function.args[index].type], [binding]
        )[0]  # fmt: skip
    return found


def _names(functions: Sequence[FuncOp], key: str) -> list[str]:
    """What `main` calls the `inputs` or the `outputs` of these functions. No two are the same."""
    named: list[tuple[str, str]] = []
    for function in functions:
        bound, type = saved_model.bindings(function), function.function_type
        indices = [i for i in range(len(type.inputs)) if i not in bound]
        indices = indices if key == "inputs" else range(len(type.outputs))
        given = entry_names(function, key) or []
        names = given if len(given) == len(indices) else [f"{key[:-1]}_{index}:0" for index in indices]
        named += [(function.sym_name.data, name) for name in names]
    counts = Counter(name for _, name in named)
    unique = [name if counts[name] == 1 else f"{owner}_{name}" for owner, name in named]
    counts = Counter(unique)
    return [name if counts[name] == 1 else f"{index}_{name}" for index, name in enumerate(unique)]


def _make_private(function: FuncOp) -> None:
    function.properties["sym_visibility"] = StringAttr("private")
    function.attributes.pop(EXPORTED_NAMES, None)
    for key in ("arg_attrs", "res_attrs"):
        if (listed := getattr(function, key)) is not None:
            kept = [
                {n: a for n, a in each.data.items() if n not in (BOUND_INPUT, INDEX_PATH)} for each in listed
            ]
            del function.properties[key]
            function.properties |= {key: to_attribute(kept)} if any(kept) else {}


def insert_main(module: ModuleOp) -> None:
    """`main` takes the arguments of all entries, calls each in turn and returns all their results."""
    entries = saved_model.entries(module)
    if "main" in functions_of(module) or not entries:
        return
    inputs, outputs = _names(entries, "inputs"), _names(entries, "outputs")
    free = [a for f in entries for bound in [saved_model.bindings(f)] for a in f.args if a.index not in bound]
    block = Block(arg_types=[argument.type for argument in free])
    main = FuncOp(
        "main", (block.arg_types, [t for f in entries for t in f.function_type.outputs]), Region(block)
    )
    main.attributes[ENTRY_FUNCTION] = to_attribute({"inputs": ",".join(inputs), "outputs": ",".join(outputs)})
    if saved_model.SEMANTICS in module.attributes:
        main.attributes[EXPORTED_NAMES] = to_attribute(["main"])
        for key, names in (("arg_attrs", inputs), ("res_attrs", outputs)):
            main.properties[key] = to_attribute([{INDEX_PATH: [name]} for name in names])
    module.body.block.add_op(main)
    passed: dict[SSAValue, SSAValue] = dict(zip(free, block.args))
    results: list[Value] = []
    for function in entries:
        passed |= {function.args[index]: value for index, value in _bound_arguments(main, function).items()}
        with Builder(block, tf.VOCABULARY, function.location).active():
            results += tf.StatefulPartitionedCall.many(
                *(Value(passed[argument]) for argument in function.args),
                result=[view(type) for type in function.function_type.outputs],
                **call_attributes(function.sym_name.data),
            )
        _make_private(function)
    block.add_op(ReturnOp(*(result.ssa for result in results)))


def _can_run_again(module: ModuleOp, initializers: Sequence[FuncOp], main: FuncOp) -> bool:
    """Whether initialising on every call is harmless: it only sets state, and nothing else changes any."""
    functions = functions_of(module)

    def only(roots: Sequence[FuncOp], allowed: frozenset[str]) -> bool:
        ops = (op for function in reachable(roots, functions) for op in walk(function))
        return all(op.name in allowed or is_pure(op) or is_terminator(type(op)) for op in ops)

    harmless = HANDLES | STRUCTURE | READS
    return only([main], harmless) and only(
        initializers, harmless - READS | INITIALIZING | {"tf.ReadVariableOp"}
    )


def _run_once(steps: Block) -> Block:
    """The same steps, behind a variable that says whether they have run."""
    outer = Block()
    with Builder(outer, tf.VOCABULARY).active():
        type = view(tf.resource(tensor((), np.bool_).attribute))
        done = tf.VarHandleOp(container="", shared_name="__main_is_initialized", result=type)
        with Builder(steps, tf.VOCABULARY).active():
            tf.AssignVariableOp.many(done, np.True_)
            tf.VOCABULARY.terminate([])
        branches = [region([], lambda: ()), Region(steps)]
        tf.IfRegion.many(tf.VarIsInitializedOp(done), result=[], regions=branches, is_stateless=False)
    return outer


def merge_initializers(module: ModuleOp) -> None:
    if not (initializers := saved_model.initializers(module)):
        return
    main = functions_of(module).get("main")
    if main is None or saved_model.entries(module) != [main]:
        message = "initializers can be merged only if @main is the one entry: run quant-insert-main-function"
        raise Unsupported(message, initializers[0])
    used = {name for function in functions_of(module).values() for name in referenced_from(function)}
    for function in (*initializers, main):
        if len(function.body.blocks) != 1 or function.sym_name.data in used:
            raise Unsupported(f"@{function.sym_name.data} must have one block, and no caller", function)
        if function is not main and len(saved_model.bindings(function)) != len(function.args):
            raise Unsupported("an initializer's arguments must all be bound inputs", function)
    was_graph, can_run_again = bool(graphs_in(main)), _can_run_again(module, initializers, main)
    steps = Block()
    for function in (main, *initializers):
        to_functional(function)
    for function in initializers:
        for index, value in _bound_arguments(main, function).items():
            function.args[index].replace_all_uses_with(value)
        for op in body_of(function):
            op.detach()
            steps.add_op(op)
        module.body.block.erase_op(function)
    for op in reversed(list((steps if can_run_again else _run_once(steps)).ops)):
        op.detach()
        assert main.body.block.first_op is not None
        main.body.block.insert_op_before(op, main.body.block.first_op)
    for op in (op for op in module.ops if op.name == saved_model.SESSION_INITIALIZER):
        set_attribute(op, "initializers", ArrayAttr([]))
    if was_graph:
        to_executor(main)
        break_up_islands(main)


@dataclass(frozen=True)
class InsertMainPass(ModulePass):
    """Add a `main` that calls every exported function, and make those private."""

    name = "quant-insert-main-function"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        insert_main(op)


@dataclass(frozen=True)
class MergeInitializersPass(ModulePass):
    """Move the initializers to the start of `main`, ordered before every use of what they set."""

    name = "quant-merge-initializer-function-ops-to-main"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        merge_initializers(op)
