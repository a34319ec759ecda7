"""Shape inference, and input shapes given as an option."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ...dialects.core.attributes import to_python
from ...dialects.core.errors import InvalidInput
from ...dialects.core.types import Type, view
from ...dialects.core.xdsl_private import set_type
from ...dialects.onnx.domains import entry_function
from ...dialects.onnx.types import is_symbol, narrowest, symbols_of
from .decompose import DECOMPOSITIONS
from .derivation import derive_shapes, sign


def argument_labels(function: FuncOp) -> list[tuple[str, dict[int, str]]]:
    """Each argument's name, and the symbols of its dynamic axes."""
    stored = [{}] * len(function.args) if function.arg_attrs is None else to_python(function.arg_attrs)
    return [
        (labels.get("onnx.name", f"arg{index}"), symbols_of(labels.get("onnx.dim_params", "")))
        for index, labels in enumerate(stored)
    ]


def argument_types(function: FuncOp, shapes: Sequence[str]) -> list[Type]:
    """The function's argument types, with each `input:2x3` or `symbol:2` of `shapes` filled in."""
    given = dict(_parse(entry) for text in shapes for entry in re.split(r"(?<=\d)[, ]+(?=[^:]*:)", text))
    labels, types = argument_labels(function), [view(type) for type in function.function_type.inputs]
    known = [name for name, _ in labels] + [symbol for _, symbols in labels for symbol in symbols.values()]
    if unknown := [name for name in given if name not in known]:
        raise InvalidInput(f"shapes: '{unknown[0]}' is none of {', '.join(dict.fromkeys(known))}")
    inputs = dict(labels)
    sizes = {name: dims for name, dims in given.items() if name not in inputs}
    if wrong := [name for name, dims in sizes.items() if len(dims) != 1]:
        raise InvalidInput(f"shapes: the axis '{wrong[0]}' takes one size")
    for index, ((name, symbols), type) in enumerate(zip(labels, types)):
        if name in given:
            if type.element is None or not type.admits(given[name]):
                raise InvalidInput(f"shapes: the input '{name}' has type {type}, not the shape {given[name]}")
            types[index] = type.with_shape(given[name])
            shared = {symbol: given[name][axis : axis + 1] for axis, symbol in symbols.items()}
            sizes = {symbol: size for symbol, size in shared.items() if is_symbol(symbol)} | sizes
    for index, ((_, symbols), type) in enumerate(zip(labels, types)):
        if type.dims is not None:
            dims = [sizes.get(symbols.get(axis, ""), [None])[0] for axis in range(type.rank)]
            types[index] = narrowest(type, type.with_shape(dims))
    return types


def _parse(entry: str) -> tuple[str, list[int]]:
    if (found := re.fullmatch(r"(.+)[:=]((?:\d{1,18}x)*\d{1,18})?", entry)) is None:
        raise InvalidInput(f"shapes: expected input:2x3 or axis:2, not '{entry}'")
    return found[1], [int(size) for size in found[2].split("x")] if found[2] else []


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
