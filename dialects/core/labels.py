"""The names that a function has for its arguments, its results and their axes, in any dialect's convention."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from xdsl.dialects.func import FuncOp

from .attributes import to_python
from .registry import REGISTRY

_T = TypeVar("_T")
_PLACEHOLDER = re.compile(
    r"[\W\d_]*(any|auto|dyn|dynamic|n/a|nan|nil|none|null|undefined|unk|unknown|unnamed|var|variable)[\W_]*"
    r"|[\W\d_]*",
    re.IGNORECASE,
)


def labelled(attributes: Mapping[str, _T], keys: Sequence[str]) -> _T | None:
    """The attribute that has one of these names, which are from the dialects' conventions."""
    return next((attributes[key] for key in keys if key in attributes), None)


def is_bound(labels: Mapping[str, object]) -> bool:
    """Whether the argument with these attributes gets its value from the module, not from the caller."""
    return labelled(labels, REGISTRY.conventions.bound_inputs) is not None


def spelled(name: str | tuple[object, ...]) -> str:
    return ".".join(map(str, name)) if isinstance(name, tuple) else str(name)


def argument_attributes(function: FuncOp) -> Sequence[Mapping[str, Any]]:
    return (
        to_python(function.arg_attrs)
        if function.arg_attrs
        else [dict[str, Any]()] * len(function.function_type.inputs)
    )


def _names(attributes: Sequence[Mapping[str, Any]], prefix: str) -> list[str]:
    return [
        spelled(next((own[key] for key in REGISTRY.conventions.names if own.get(key)), f"{prefix}{index}"))
        for index, own in enumerate(attributes)
    ]


def input_names(function: FuncOp) -> list[str]:
    return _names(argument_attributes(function), "arg")


def output_names(function: FuncOp) -> list[str]:
    count = len(function.function_type.outputs)
    return _names(
        to_python(function.res_attrs) if function.res_attrs else [dict[str, Any]()] * count, "result"
    )


def argument_labels(function: FuncOp) -> list[tuple[str, dict[int, str]]]:
    """Each argument's name, and the symbols of its dynamic axes."""
    attributes = argument_attributes(function)
    axes = (symbols_of(str(labelled(own, REGISTRY.conventions.axis_names) or "")) for own in attributes)
    return list(zip(_names(attributes, "arg"), axes))


def caller_labels(function: FuncOp) -> dict[int, tuple[str, dict[int, str]]]:
    """Those of the arguments that the caller passes, by position among all."""
    both = enumerate(zip(argument_labels(function), argument_attributes(function)))
    return {index: labels for index, (labels, own) in both if not is_bound(own)}


def defaults_of(function: FuncOp) -> dict[int, Any]:
    """The value that an input has unless it is given, by its position among those that the caller passes."""
    passed = (own for own in argument_attributes(function) if not is_bound(own))
    found = enumerate(labelled(own, REGISTRY.conventions.defaults) for own in passed)
    return {index: array for index, array in found if array is not None}


def symbols_of(params: str) -> dict[int, str]:
    """Reads `0:batch,1:sequence`. A symbol may hold commas itself, as `max(a, b)` does."""
    pieces = re.split(r"(?:^|,)(\d{1,9}):", params)[1:]
    return dict(zip(map(int, pieces[::2]), pieces[1::2]))


def is_symbol(name: str) -> bool:
    """Whether axes of this name have one size. Exporters write `-1`, `?` or `None` for any axis with no name."""
    return not _PLACEHOLDER.fullmatch(name)
