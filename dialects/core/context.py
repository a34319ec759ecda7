"""xDSL contexts that know the registered dialects."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import UnregisteredAttr
from xdsl.ir import Attribute, Dialect, Operation
from xdsl.universe import Universe

from .registry import REGISTRY, installed
from .xdsl_private import known_op


class OpenDialect(Dialect):
    """A dialect with more ops than it lists. Attributes that it does not list are kept as text."""

    def find_op(self, name: str) -> type[Operation] | None:
        raise NotImplementedError


class _Context(Context):
    carried: set[str] | None = None
    """If unknown attributes are kept as text, though unknown ops and types are not: the names of those met."""

    def _open_dialect(self, name: str) -> OpenDialect | None:
        dialect = self.get_optional_dialect(name.partition(".")[0])
        return dialect if isinstance(dialect, OpenDialect) else None

    def get_optional_op(self, name: str, *, dialect_stack: Sequence[str] = ()) -> type[Operation] | None:
        if found := known_op(self, name):
            return found
        if "." in name and (dialect := self._open_dialect(name)) and (found := dialect.find_op(name)):
            return found
        return super().get_optional_op(name, dialect_stack=dialect_stack)

    def get_optional_attr(self, name: str) -> type[Attribute] | None:
        found = _unless_unknown(name, super().get_optional_attr(name))
        if found is None and self._open_dialect(name):
            return _opaque_attribute(name)
        if found is None and self.carried is not None and not _is_closed(name):
            self.carried.add(name)
            return _opaque_attribute(name)
        return found

    def get_optional_type(self, name: str) -> Any:
        return _unless_unknown(name, super().get_optional_type(name))


def _is_closed(name: str) -> bool:
    return name.partition(".")[0] in REGISTRY.of(name).closed_prefixes


def _unless_unknown(name: str, found: type[Attribute] | None) -> type[Attribute] | None:
    return None if _is_closed(name) and found and issubclass(found, UnregisteredAttr) else found


@cache
def _opaque_attribute(name: str) -> type[Attribute]:
    return UnregisteredAttr.with_name_and_type(name, False)


multiverse = cache(Universe.get_multiverse)


def make_context(allow_unregistered: bool = False) -> Context:
    """An xDSL context with our dialects, xDSL's own and those of installed plug-ins."""
    dialects = multiverse().all_dialects | installed() | REGISTRY.factories
    return _Context(allow_unregistered, _registered_dialects=dialects)


def carrying_context(allow_unregistered: bool, carried: set[str]) -> Context:
    """One that keeps any unknown attribute as text. `carried` gains the names that it would have refused."""
    context = make_context(allow_unregistered)
    assert isinstance(context, _Context)
    context.carried = carried
    return context
