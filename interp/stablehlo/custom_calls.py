"""The targets that `stablehlo.custom_call` can name."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import Parameter, signature
from typing import Any, TypeVar

import numpy as np
from xdsl.ir import Operation

from ...dialects.core.attributes import to_python
from ...dialects.core.errors import ExecutionError, Unsupported
from ...dialects.core.types import Type, view
from ...dialects.stablehlo.constraints import element_kind, members
from ..registry import Kernel, binder

_F = TypeVar("_F", bound=Callable[..., Any])
TARGETS: dict[str, Callable[..., Any]] = {}


def custom_call(*names: str) -> Callable[[_F], _F]:
    """Register a function as the target of these names.

    It takes the operands as read-only arrays. Its keyword-only parameters are entries of the call's
    `backend_config`, its attributes, or `result_types`. It returns an array, or a tuple of them.
    """

    def register(function: _F) -> _F:
        TARGETS.update(dict.fromkeys(names, function))
        return function

    return register


def target_of(op: Operation) -> str:
    return to_python(op.properties["call_target_name"])


def _settings(op: Operation) -> dict[str, Any]:
    settings = {name: to_python(value) for name, value in (op.attributes | op.properties).items()}
    config = settings["backend_config"] = settings.get("mhlo.backend_config", settings.get("backend_config"))
    return settings | config if isinstance(config, dict) else settings


@binder("stablehlo.custom_call")
def bind_custom_call(op: Operation) -> Kernel:
    if (function := TARGETS.get(name := target_of(op))) is None:
        raise Unsupported(f"there is no target @{name}: register one with passwright.interp.custom_call", op)
    types = [view(result.type) for result in op.results]
    is_tuple = len(types) == 1 and element_kind(types[0]) == "T"
    types = members(types[0]) if is_tuple else types
    settings = _settings(op) | {"result_types": types}
    keywords: dict[str, Any] = {}
    for p in signature(function).parameters.values():
        if p.kind is Parameter.KEYWORD_ONLY and p.name in settings:
            keywords[p.name] = settings[p.name]
        elif p.kind is Parameter.KEYWORD_ONLY and p.default is Parameter.empty:
            raise Unsupported(f"@{name} needs the attribute {p.name}", op)
    return partial(_call, name, partial(function, **keywords), types, len(types) == 1 and not is_tuple)


def _read_only(operand: Any) -> Any:
    if isinstance(operand, np.ndarray | np.generic):
        operand = np.asarray(operand).view()
        operand.flags.writeable = False
    return operand


def _call(name: str, function: Kernel, types: Sequence[Type], is_lone: bool, *operands: Any) -> Any:
    returned = function(*map(_read_only, operands))
    results = list(returned) if isinstance(returned, tuple | list) else [] if returned is None else [returned]
    if len(results) != len(types):
        raise ExecutionError(f"@{name} returned {len(results)} results, not {len(types)}")
    for index, type in enumerate(types):
        if type.element is not None:
            results[index] = array = np.asarray(results[index])
            if array.dtype != type.dtype or not type.admits(array.shape):
                raise ExecutionError(f"@{name} returned {array.dtype}{list(array.shape)} for a {type}")
    return results[0] if is_lone else tuple(results)
