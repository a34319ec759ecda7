"""Which function to run, and the values that cross its boundary."""

from collections import Counter
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, NameLoc, TupleType
from xdsl.dialects.func import FuncOp

from ..dialects.core.attributes import to_python
from ..dialects.core.errors import InvalidInput
from ..dialects.core.ops import attributes_of
from ..dialects.core.structure import functions_of
from ..dialects.core.types import Array, Type, kind_of, view

_NAME_ATTRIBUTES = ("onnx.name", "tf_saved_model.index_path", "tf._user_specified_name", "jax.result_info")


def find_entry(module: ModuleOp, name: str | None = None) -> FuncOp:
    """By symbol or exported name. By default: `main`, the ONNX entry point, or the only (public) function."""
    functions = functions_of(module)
    exported = {
        alias: function
        for function in functions.values()
        if (aliases := function.attributes.get("tf_saved_model.exported_names"))
        for alias in to_python(aliases)
    }
    named = exported | functions
    for op in module.ops:
        if op.name == "onnx.EntryPoint" and name is None and "main" not in named:
            name = attributes_of(op).get("func")
    if (found := named.get((name or "main").removeprefix("@"))) is not None:
        return found
    initializers = {
        symbol
        for op in module.ops
        if op.name == "tf_saved_model.session_initializer"
        for symbol in attributes_of(op).get("initializers") or ()
    }
    defined = [f for symbol, f in functions.items() if f.body.blocks and symbol not in initializers]
    public = [f for f in defined if f.sym_visibility is None or f.sym_visibility.data == "public"] or defined
    if name is None and len(public) == 1:
        return public[0]
    problem = "cannot tell which function to run" if name is None else f"there is no function '{name}'"
    choices = ", ".join(function.sym_name.data for function in public[:20]) or "none"
    raise InvalidInput(f"{problem}; the entry points are: {choices}")


def _spelled(name: Any) -> str:
    return ".".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _names(attributes: Any, count: int, prefix: str) -> list[str]:
    names: list[str] = []
    for index, own in enumerate(to_python(attributes) if attributes else [{}] * count):
        name = next((own[key] for key in _NAME_ATTRIBUTES if own.get(key)), f"{prefix}{index}")
        names.append(_spelled(name))
    return names


def input_names(function: FuncOp) -> list[str]:
    return _names(function.arg_attrs, len(function.function_type.inputs), "arg")


def output_names(function: FuncOp) -> list[str]:
    return _names(function.res_attrs, len(function.function_type.outputs), "result")


def caller_inputs(function: FuncOp) -> list[tuple[str, Type]]:
    """The name and type of each argument that the caller passes: all but a SavedModel's bound inputs."""
    attributes = to_python(function.arg_attrs) if function.arg_attrs else [{}] * len(function.args)
    return [
        (name, view(type))
        for name, type, own in zip(input_names(function), function.function_type.inputs, attributes)
        if "tf_saved_model.bound_input" not in own
    ]


def input_aliases(function: FuncOp) -> dict[str, int]:
    """Each name that the IR has for one of the caller's inputs, with that input's position.

    A model's own names come first, then `%a` in the text, a location's name, and `arg0` by number.
    """
    attributes = to_python(function.arg_attrs) if function.arg_attrs else [{}] * len(function.args)
    names = [
        [
            *(_spelled(own.get(key) or "") for key in _NAME_ATTRIBUTES),
            argument.name_hint,
            argument.location.desc.data if isinstance(argument.location, NameLoc) else None,
            f"arg{argument.index}",
        ]
        for argument, own in zip(function.args, attributes)
        if "tf_saved_model.bound_input" not in own
    ]
    aliases: dict[str, int] = {}
    for of_one_kind in reversed(list(zip(*names))):
        counts = Counter(of_one_kind)
        aliases = {name: index for name, index in aliases.items() if name not in counts}
        aliases |= {name: index for index, name in enumerate(of_one_kind) if name and counts[name] == 1}
    return aliases


def accept(value: Any, type: Type, name: str) -> Any:
    """A caller's value as kernels take it. An array must have the very dtype; Python numbers must fit it."""
    if isinstance(type.attribute, TupleType):
        parts = type.attribute.types.data
        if not isinstance(value, tuple | list) or len(value) != len(parts):
            raise InvalidInput(f"input '{name}' must be a tuple of {len(parts)}")
        return tuple(accept(item, view(part), name) for item, part in zip(value, parts))
    if type.known_dtype is None:
        return _accept_container(value)
    check_fits(array := _as_array(value, type, name), type, name)
    return array


def check_fits(array: Any, type: Type, name: str) -> None:
    if (
        type.known_dtype is None
        or array.dtype != type.dtype
        or (array.shape != type.dims and not type.admits(array.shape))
    ):
        given = "x".join(map(str, (*array.shape, array.dtype)))
        raise InvalidInput(f"input '{name}' must be {type}, not {given}")


def _accept_container(value: Any) -> Any:
    if isinstance(value, list):
        return [_accept_container(item) for item in value]
    return _strings(value) if isinstance(value, np.ndarray) and value.dtype.kind in "OSUT" else value


def _as_array(value: Any, type: Type, name: str) -> Array:
    try:
        if type.dtype == object:
            return _strings(value)
        array = np.asarray(value)
        if isinstance(value, np.ndarray | np.generic) or hasattr(value, "dtype"):
            return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
        with np.errstate(all="ignore"):
            cast = array.astype(type.dtype) if kind_of(array.dtype) in "biuf" + type.kind else array
        return cast if type.kind in "fc" or np.array_equal(cast.astype(object), array) else array
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"input '{name}' is not an array: {error}") from None


def _strings(value: Any) -> Array:
    array = np.array(value, object)
    if any(isinstance(item, int | float) for item in array.flat[:1]):
        return np.asarray(value)
    encoded = (item.encode() if isinstance(item, str) else item for item in array.flat)
    return np.fromiter(encoded, object, array.size).reshape(array.shape)


def hand_over(value: Any) -> Any:
    """A result that the caller owns."""
    if isinstance(value, list | tuple):
        return type(value)(map(hand_over, value))
    return np.array(value, order="C") if isinstance(value, np.ndarray | np.generic) else value
