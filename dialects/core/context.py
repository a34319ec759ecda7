"""The dialects that passwright defines, loaded on first use."""

import importlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import UnregisteredAttr
from xdsl.ir import Attribute, Dialect, Operation
from xdsl.universe import Universe

from .errors import InvalidInput

# Each package has `DIALECTS`, a mapping from these names to xDSL dialects.
_PACKAGES = {
    "stablehlo": ("stablehlo", "chlo", "mhlo", "check", "interpreter", "quant", "sdy"),
    "onnx": ("onnx", "onnx_ml", "onnx_preview", "onnx_training", "microsoft", "nchwc"),
    "tf": ("tf", "tf_type", "tf_executor", "tf_saved_model"),
}
_COMPLETE = ("stablehlo", "chlo", "quant")
"""As in MLIR, an unknown attribute of these is an error even where unregistered dialects are allowed."""


def _load(package: str, name: str) -> Dialect:
    return importlib.import_module(f"..{package}", __package__).DIALECTS[name]


DIALECTS: dict[str, Callable[[], Dialect]] = {
    name: partial(_load, package, name) for package, names in _PACKAGES.items() for name in names
}
"""A user's ONNX domain adds itself here."""


class OpenDialect(Dialect):
    """A dialect with more ops than it lists. Attributes that it does not list are kept as text."""

    def find_op(self, name: str) -> type[Operation] | None:
        raise NotImplementedError


class _Context(Context):
    def _open_dialect(self, name: str) -> OpenDialect | None:
        dialect = self.get_optional_dialect(name.partition(".")[0])
        return dialect if isinstance(dialect, OpenDialect) else None

    def get_optional_op(self, name: str, *, dialect_stack: Sequence[str] = ()) -> type[Operation] | None:
        if found := self._get_known_op(name):
            return found
        if "." in name and (dialect := self._open_dialect(name)) and (found := dialect.find_op(name)):
            return found
        return super().get_optional_op(name, dialect_stack=dialect_stack)

    def get_optional_attr(self, name: str) -> type[Attribute] | None:
        found = _unless_unknown(name, super().get_optional_attr(name))
        return _opaque_attribute(name) if found is None and self._open_dialect(name) else found

    def get_optional_type(self, name: str) -> Any:
        return _unless_unknown(name, super().get_optional_type(name))


def _unless_unknown(name: str, found: type[Attribute] | None) -> type[Attribute] | None:
    return (
        None
        if name.partition(".")[0] in _COMPLETE and found and issubclass(found, UnregisteredAttr)
        else found
    )


@cache
def _opaque_attribute(name: str) -> type[Attribute]:
    return UnregisteredAttr.with_name_and_type(name, False)


multiverse = cache(Universe.get_multiverse)


def _domain_dialect(point: EntryPoint) -> Dialect:
    if not hasattr(domain := point.load(), "dialect"):
        raise InvalidInput(f"the entry point '{point.name} = {point.value}' must name a Domain")
    return domain.dialect


@cache
def _installed_domains() -> dict[str, Callable[[], Dialect]]:
    points = entry_points(group="passwright.onnx_domains")
    return {point.name: partial(_domain_dialect, point) for point in points}


def make_context(allow_unregistered: bool = False) -> Context:
    """An xDSL context with our dialects, xDSL's own and those of installed plug-ins."""
    dialects = multiverse().all_dialects | _installed_domains() | DIALECTS
    return _Context(allow_unregistered, _registered_dialects=dialects)
