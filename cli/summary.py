"""What a module takes, gives and holds, and what in it cannot run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ..dialects.core.attributes import to_python
from ..dialects.core.errors import PasswrightError, Unsupported
from ..dialects.core.labels import labelled, output_names
from ..dialects.core.modules import programs_of, without_inner_modules
from ..dialects.core.registry import REGISTRY
from ..dialects.core.structure import functions_of, walk
from ..dialects.core.types import Type, view
from ..dialects.core.xdsl_private import clone
from ..interp import Runner
from ..interp.program import Program
from ..interp.rehearsal import rehearse
from ..interp.runtime import runtime_of, runtimes_of
from ..interp.signature import (
    caller_inputs,
    exported_names,
    find_entry,
    qualified_names,
    usual_entries,
)
from .census import nodes_of, weights_of


def _identity(op: Operation) -> tuple[str, str]:
    return runtime_of(op).identity(op)


def _described(name: str, type: Type, labels: Mapping[str, Any]) -> str:
    symbols = labelled(labels, REGISTRY.conventions.axis_names)
    return f"{name}: {type}" + (f" ({symbols})" if symbols else "")


def _signature(function: FuncOp, qualified: str) -> Iterator[str]:
    exported = exported_names(function)
    yield f"@{qualified}" + (f", exported as {', '.join(exported)}" if exported else "")
    outputs = list(zip(output_names(function), map(view, function.function_type.outputs)))
    for side, values, stored in [
        ("input ", caller_inputs(function), function.arg_attrs),
        ("output", outputs, function.res_attrs),
    ]:
        labels = {
            labelled(each, REGISTRY.conventions.names): each for each in (to_python(stored) if stored else ())
        }
        yield from (f"  {side} {_described(name, type, labels.get(name, {}))}" for name, type in values)


def _ops(count: int) -> str:
    return "1 op" if count == 1 else f"{count} ops"


def _counts(module: ModuleOp, ops: Sequence[Operation]) -> Iterator[str]:
    stored = labelled(module.attributes, REGISTRY.conventions.versions)
    opsets, counts = to_python(stored) if stored else {}, defaultdict[str, Counter[str]](Counter)
    for domain, name in map(_identity, ops):
        counts[domain][name] += 1
    for domain, names in sorted(counts.items()):
        yield f"{domain}{f' (opset {opsets[domain]})' if domain in opsets else ''}: {_ops(names.total())}"
        yield from (f"{count:8} {name}" for name, count in sorted(names.items(), key=lambda p: (-p[1], p[0])))


def _weights(ops: Sequence[Operation]) -> str:
    return "constants: {:,} numbers in {:,} bytes".format(*weights_of(ops))


def unsupported(module: ModuleOp, entry: str | None) -> Counter[str]:
    """Each kind of op that cannot run, with the reason, and how often it occurs."""
    module, found = without_inner_modules(clone(module)), Counter[str]()
    try:
        for runtime in runtimes_of(module):
            runtime.prepare(module, entry, "")
            found.update(runtime.refusals(module))
    except PasswrightError as error:
        found[str(error)] += 1
    program, inside = (
        Program(module),
        (op for function in functions_of(module).values() for op in walk(function)),
    )
    kinds = defaultdict[tuple[str, str], list[Operation]](list)
    for op in inside:
        kinds[_identity(op)].append(op)
    for identity, ops in kinds.items():
        try:
            program.refuse_unknown_ops(ops)
        except Unsupported:
            found[f"{'.'.join(identity)}: it has no kernel and no lowering"] = len(ops)
    return found


def _reason(error: PasswrightError) -> str:
    return f"{error.op_name}: {error.message}".removeprefix(": ")


def _rehearsed(
    module: ModuleOp, function: FuncOp, assets: Path | None
) -> tuple[list[str], list[str], list[str]]:
    """What is refused, what may be, and what was assumed."""
    try:
        executable = Runner(assets=assets).compile(module, name := function.sym_name.data)
    except PasswrightError as error:
        return [_reason(error)], [], []
    found, is_static = rehearse(executable), all(type.is_static for _, type in executable.inputs)
    assumed = [] if is_static else [f"@{name} was tried only with each dynamic size at {found.size}"]
    return list(map(_reason, found.refusals)), list(map(_reason, found.doubts)), assumed


def _verdict(
    root: ModuleOp, shown: Sequence[FuncOp], assets: Path | None, unreadable: PasswrightError | None
) -> Iterator[str]:
    problems, doubts, notes = Counter[str](), Counter[str](), list[str]()
    for module in programs_of(root):
        if not (own := [function for function in shown if function.parent_op() is module]):
            continue
        problems += (lacking := unsupported(module, own[0].sym_name.data))
        refused, doubted = Counter[str](), Counter[str]()
        for function in () if lacking else own:  # entries may share what they call
            sure, unsure, assumed = _rehearsed(module, function, assets)
            refused, doubted, notes = refused | Counter(sure), doubted | Counter(unsure), notes + assumed
        problems, doubts = problems + refused, doubts + doubted
    if unreadable and not any(
        each.startswith(f"{unreadable.op_name}: it has no kernel") for each in problems
    ):
        problems[_reason(unreadable)] += 1
    if not shown:
        problems["there is no function to run"] += 1
    yield f"unsupported: {_ops(problems.total()) if problems else 'unknown' if doubts else 'nothing'}"
    yield from (f"{count:8} {problem}" for problem, count in sorted(problems.items()))
    yield from ["in doubt, as only stand-ins for the inputs were tried:"] if doubts else []
    yield from (f"{count:8} {doubt}" for doubt, count in sorted(doubts.items()))
    yield from notes


def summary(
    module: ModuleOp,
    entry: str | None = None,
    assets: Path | None = None,
    unreadable: PasswrightError | None = None,
) -> Iterator[str]:
    """The lines that `passwright inspect` prints. `unreadable` is why `run` would not open the file."""
    shown, names = (
        usual_entries(module) if entry is None else [find_entry(module, entry)],
        qualified_names(module),
    )
    for function in shown:
        yield from _signature(function, names[function])
    ops = nodes_of(module)
    yield from ("", *_counts(module, ops), "", _weights(ops), *_verdict(module, shown, assets, unreadable))
