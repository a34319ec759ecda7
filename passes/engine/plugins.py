"""Users' rules and passes, from a Python file or a `passwright.plugins` entry point."""

import runpy
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
from traceback import extract_tb
from typing import Any, TypeVar

from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ...dialects.core.errors import InvalidInput
from ...dialects.core.stock.registering import register_found
from .rules import Rule

_Pass = TypeVar("_Pass", bound=ModulePass)
_LOADED: dict[str, Any] = {}
LOADING = ContextVar("loading", default=False)


def offer(made: _Pass) -> _Pass:
    """A pass that a file makes as it loads can be named, although no variable may hold it."""
    if LOADING.get():
        _LOADED[made.name] = made
    return made


def _offered(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """What a module offers to pipelines: its passes by their names, and its patterns by their variables'."""
    found: dict[str, Any] = {}
    for variable, value in namespace.items():
        own = value if isinstance(value, type) and value.__module__ == namespace["__name__"] else object
        if issubclass(own, ModulePass) and hasattr(own, "name"):
            found[own.name] = own
        elif isinstance(value, ModulePass) and _LOADED.get(value.name) is value:
            found[variable] = value
        elif isinstance(value, RewritePattern) or issubclass(own, RewritePattern):
            found[value.name if isinstance(value, Rule) else variable] = value
            found[variable] = value
    return found


def load_file(path: str | PathLike[str]) -> dict[str, Any]:
    """Run a Python file, register its dialects, and let pipelines name its rules, patterns and passes."""
    if not Path(path).is_file():
        raise InvalidInput("there is no such file", place=str(path))
    token = LOADING.set(True)
    try:
        namespace = runpy.run_path(str(path), run_name=f"passwright_plugin_{Path(path).stem}")
        register_found(namespace)
    except Exception as error:
        lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{path}:{lines[-1]}" if lines else str(path)
        raise InvalidInput(f"{type(error).__name__}: {error}", place=place) from error
    finally:
        LOADING.reset(token)
    _LOADED.update(offered := _offered(namespace))
    return offered


@cache
def _installed() -> dict[str, Any]:
    modules = (point.load() for point in entry_points(group="passwright.plugins"))
    return {name: value for module in modules for name, value in _offered(vars(module)).items()}


def plugins() -> dict[str, Any]:
    return _installed() | _LOADED
