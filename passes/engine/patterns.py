"""The left side of a rule: trees of ops with captures. `recording.py` makes them, and `matching.py` finds them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, TypeAlias

from ...dialects.core.builder import Value, active_builder
from ...dialects.core.errors import InvalidInput
from ...dialects.core.ops import OpDef

REST = "**"
"""The keyword by which `**capture` reaches an op."""
ALL = -1
"""As the index of a result: all of them, in order."""
_IN_THE_FUNCTION = "a pattern has no values yet: test that in the rule's function, with `require`"


class Term:
    """Stands for a value in a pattern. Python's operators on it describe ops, as on a `Value` they build them."""

    __array_ufunc__ = None
    __add__, __radd__, __sub__, __rsub__ = Value.__add__, Value.__radd__, Value.__sub__, Value.__rsub__
    __mul__, __rmul__, __pow__, __rpow__ = Value.__mul__, Value.__rmul__, Value.__pow__, Value.__rpow__
    __truediv__, __rtruediv__, __matmul__ = Value.__truediv__, Value.__rtruediv__, Value.__matmul__
    __and__, __or__, __xor__ = Value.__and__, Value.__or__, Value.__xor__
    __lt__, __le__, __gt__, __ge__ = Value.__lt__, Value.__le__, Value.__gt__, Value.__ge__
    __neg__, __invert__, __hash__ = Value.__neg__, Value.__invert__, object.__hash__

    def __eq__(self, other: object) -> bool:
        if getattr(active_builder(), "is_recording", False) and self is not other:
            raise InvalidInput("`==` and `!=` describe no op: name the op, or use one capture twice")
        return self is other

    def __bool__(self) -> bool:
        if getattr(active_builder(), "is_recording", False):
            raise InvalidInput(f"{_IN_THE_FUNCTION}. For alternatives, use `either`")
        return True

    def _refuse(self) -> NoReturn:
        raise InvalidInput(_IN_THE_FUNCTION)

    shape = dims = sizes = rank = dtype = kind = constant = property(_refuse)


@dataclass(frozen=True, eq=False)
class Capture(Term):
    """Stands for any operand, attribute or region. Used twice, it must be the same both times."""

    name: str
    optional: bool = False
    is_run: bool = False
    """Whether it stands for any number of operands."""

    def __iter__(self) -> Iterator["Capture"]:
        yield replace(self, is_run=True)

    def keys(self) -> list[str]:
        return [REST]

    def __getitem__(self, key: object) -> "Capture":
        if key != REST:
            raise InvalidInput(f"`{self.name}` is captured whole: take it apart in the rule's function")
        return self

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise InvalidInput(
            f"say which ops `{self.name}` stands for, as in `{self.name}=elementwise(dialect)`"
        )


@dataclass(frozen=True, eq=False)
class Body:
    """A region of one block, by what it yields of its arguments."""

    arguments: tuple[Capture, ...]
    results: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Node:
    """An op. Each operand is a `Term`, a constant, or None for an absent one."""

    definition: OpDef
    operands: tuple[Any, ...]
    attributes: Mapping[str, Any]
    result: Any = None
    """What the pattern says of the results, if anything: their number, or a `Type` or `Capture` for each."""
    regions: tuple[Body | Capture, ...] = ()
    rest: str = ""
    """The capture of the attributes that it does not name."""
    label: str = ""
    """The capture of the op itself. Its other attributes may then be anything."""

    def __getitem__(self, index: int) -> "Result":
        return Result(self, index)

    def __iter__(self) -> Iterator["Result"]:
        count = self.result if isinstance(self.result, int | None) else len(self.result)
        return iter([self[ALL]] if count is None else map(self.__getitem__, range(count)))

    @cached_property
    def has_runs(self) -> bool:
        return any(map(is_run, self.operands))


@dataclass(frozen=True, eq=False)
class Result(Term):
    node: Node
    index: int


@dataclass(frozen=True, eq=False)
class Either(Term):
    """The first of these that matches. Used twice, it is one value."""

    options: tuple[Any, ...]
    label: str = ""
    """If they are the ops of a class, its capture."""

    @cached_property
    def _by_name(self) -> dict[str, Sequence[Any]]:
        return {}

    def options_for(self, name: str) -> Sequence[Any]:
        """Those that a result of this op may match, or else one that will say why not."""
        if name not in self._by_name:
            found = [x for x in self.options if not isinstance(x, Result) or x.node.definition.name == name]
            self._by_name[name] = found or self.options[:1]
        return self._by_name[name]


@dataclass(frozen=True, eq=False)
class Roots:
    """Several values, to be replaced at once. The search for them starts at `anchor`."""

    values: tuple[Result, ...]
    anchor: Node

    @property
    def definition(self) -> OpDef:
        return self.anchor.definition


Tree: TypeAlias = Node | Roots


def is_run(operand: Any) -> bool:
    return operand.is_run if isinstance(operand, Capture) else getattr(operand, "index", None) == ALL


def parts_of(pattern: Any) -> Sequence[Any]:
    """What lies directly inside."""
    match pattern:
        case Node():
            return (*pattern.operands, *pattern.regions)
        case Result():
            return (pattern.node,)
        case Either():
            return pattern.options
        case Roots():
            return (pattern.anchor, *pattern.values)
        case Body():
            return pattern.results
        case _:
            return ()


def substituted(part: Any, made: dict[int, Any]) -> Any:
    """A copy in which each part whose identity is a key of `made` gives way to that key's value."""

    def each(parts: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(substituted(inner, made) for inner in parts)

    if id(part) not in made:
        match part:
            case Node():
                made[id(part)] = replace(part, operands=each(part.operands), regions=each(part.regions))
            case Result():
                made[id(part)] = substituted(part.node, made)[part.index]
            case Either():
                made[id(part)] = replace(part, options=each(part.options))
            case _:
                return part
    return made[id(part)]


def everything_in(pattern: Any) -> list[Any]:
    """Each part once, from the root down."""
    found: dict[int, Any] = {}
    pending = [pattern]
    while pending:
        if id(part := pending.pop()) not in found:
            found[id(part)] = part
            pending += reversed(parts_of(part))
    return list(found.values())


def nodes_of(pattern: Any) -> list[Node]:
    return [part for part in everything_in(pattern) if isinstance(part, Node)]
