"""Calls an op class's own constructor on what stands in a rule, which it knows nothing of."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import signature
from itertools import islice, product
from typing import Any, NamedTuple, cast

from xdsl.ir import Attribute, Block, Operation, SSAValue

_MOST_TRIES = 2000


class Call(NamedTuple):
    kind: type[Operation]
    positional: Sequence[Any]
    named: Mapping[str, Any]

    def binds(self) -> bool:
        try:
            signature(self.kind.__init__).bind(None, *self.positional, **self.named)
        except TypeError:
            return False
        return True

    def leaves(self) -> list[Any]:
        """Its arguments, and the members of those that are lists or dictionaries."""
        found: list[Any] = []
        _mapped([self.positional, self.named], found.append)
        return found

    def tried_with(self, options: Sequence[Sequence[Any]]) -> Iterator[tuple[Operation, Sequence[Any]]]:
        """The op for each choice of stand-ins that the constructor takes. Each leaf has its own options."""
        for chosen in islice(product(*options), _MOST_TRIES):
            left = iter(chosen)
            positional, named = _mapped([self.positional, self.named], lambda _, left=left: next(left))
            try:
                op = self.kind(*positional, **named)
            except Exception:  # a constructor has no one way to refuse
                continue
            parts: list[object] = [*op.properties.values(), *op.attributes.values(), *op.result_types]
            if all(isinstance(part, Attribute) for part in parts):
                yield op, chosen
            for region in op.regions:  # the next try may need them
                op.detach_region(region)


def _mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {key: _mapped(item, function) for key, item in cast(dict[str, Any], value).items()}
    items = cast(Sequence[Any], value) if type(value) in (list, tuple) else None
    if items is None or (items and all(type(item) in (int, float) for item in items)):
        return function(value)
    return [_mapped(item, function) for item in items]


def stand_in(type: Attribute) -> SSAValue:
    """A value that belongs to no program."""
    return Block(arg_types=[type]).args[0]
