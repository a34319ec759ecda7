"""What a module takes, gives and holds, and what in it cannot run."""

import importlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ..dialects.core.attributes import to_python
from ..dialects.core.dense import TensorAttr
from ..dialects.core.errors import InvalidInput, PasswrightError, Unsupported, op_name
from ..dialects.core.structure import functions_of, is_terminator, walk
from ..dialects.core.types import Type, bit_width, view
from ..interp.program import Program
from ..interp.registry import package_of
from ..interp.signature import caller_inputs, find_entry, output_names

_SCAFFOLDING = {"func.func", "onnx.EntryPoint", "onnx.NoValue"}


def _own(name: str) -> ModuleType:
    """A dialect's own code loads only for a module that uses the dialect."""
    return importlib.import_module(f"..interp.{name}", __package__)


def _identity(op: Operation) -> tuple[str, str]:
    """An ONNX op's domain, or any other's dialect, and its name there."""
    if package_of(op) == "onnx":
        return _own("onnx.summary").identity(op)
    dialect, _, name = op_name(op).partition(".")
    return dialect, name


def _described(name: str, type: Type, labels: Mapping[str, Any]) -> str:
    return f"{name}: {type}" + (f" ({symbols})" if (symbols := labels.get("onnx.dim_params")) else "")


def _signature(function: FuncOp) -> Iterator[str]:
    exported = function.attributes.get("tf_saved_model.exported_names")
    yield f"@{function.sym_name.data}" + (
        f", exported as {', '.join(to_python(exported))}" if exported else ""
    )
    outputs = list(zip(output_names(function), map(view, function.function_type.outputs)))
    for side, values, stored in [
        ("input ", caller_inputs(function), function.arg_attrs),
        ("output", outputs, function.res_attrs),
    ]:
        labels = {each.get("onnx.name"): each for each in (to_python(stored) if stored else ())}
        yield from (f"  {side} {_described(name, type, labels.get(name, {}))}" for name, type in values)


def _entries(module: ModuleOp, entry: str | None) -> list[FuncOp]:
    try:
        return [find_entry(module, entry)]
    except InvalidInput:
        if entry is not None:
            raise
    defined = [function for function in functions_of(module).values() if function.body.blocks]
    return [each for each in defined if each.sym_visibility is None or each.sym_visibility.data == "public"]


def _ops(count: int) -> str:
    return "1 op" if count == 1 else f"{count} ops"


def _counts(module: ModuleOp, ops: Sequence[Operation]) -> Iterator[str]:
    stored = module.attributes.get("onnx.opsets")
    opsets, counts = to_python(stored) if stored else {}, defaultdict[str, Counter[str]](Counter)
    for domain, name in map(_identity, ops):
        counts[domain][name] += 1
    for domain, names in sorted(counts.items()):
        yield f"{domain}{f' (opset {opsets[domain]})' if domain in opsets else ''}: {_ops(names.total())}"
        yield from (f"{count:8} {name}" for name, count in sorted(names.items(), key=lambda p: (-p[1], p[0])))


def _weights(ops: Sequence[Operation]) -> str:
    attributes = (attribute for op in ops for attribute in (op.attributes | op.properties).values())
    arrays = [each.data for each in attributes if isinstance(each, TensorAttr) and each.data.dtype != object]
    size = sum(array.size * (8 if array.dtype == bool else bit_width(array.dtype)) for array in arrays) // 8
    return f"constants: {sum(array.size for array in arrays):,} numbers in {size:,} bytes"


def unsupported(module: ModuleOp) -> Counter[str]:
    """Each kind of op that cannot run, with the reason, and how often it occurs."""
    module, found = module.clone(), Counter[str]()
    packages = {package_of(op) for op in walk(module)}
    try:
        if "tf" in packages:
            _own("tf.saved_model").prepare(module, "")
        if "onnx" in packages:
            found.update(_own("onnx.summary").refused_forms(module))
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


def summary(module: ModuleOp, entry: str | None = None) -> Iterator[str]:
    """The lines that `passwright inspect` prints."""
    for function in _entries(module, entry):
        yield from _signature(function)
    ops = [op for op in walk(module) if op.name not in _SCAFFOLDING and not is_terminator(type(op))]
    yield from ("", *_counts(module, ops), "", _weights(ops))
    problems = unsupported(module)
    yield f"unsupported: {_ops(problems.total()) if problems else 'nothing'}"
    yield from (f"{count:8} {problem}" for problem, count in sorted(problems.items()))
