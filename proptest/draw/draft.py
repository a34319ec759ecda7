"""How an op is drawn at random. `@generates` teaches the property tester a new one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from types import EllipsisType
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.ir import Region

from ...dialects.core.builder import Value, Vocabulary, region
from ...dialects.core.ops import OpDef
from ...dialects.core.stock.definition import AnyOp, StockOp, definition_of
from ...dialects.core.types import Array, DType, Ints, Type, kind_of, spellings, tensor, view
from ...passes.engine.patterns import Body, Capture, Node, Result, everything_in

_T = TypeVar("_T")
_Function = TypeVar("_Function", bound=Callable[..., Any])
Bounds = tuple[float, float]
FREE: Any = Capture("")
"""An operand about which a pattern says nothing."""


class Rejected(Exception):
    """These choices do not make a valid program."""


@dataclass(frozen=True)
class Generator:
    definition: OpDef
    function: Callable[["Draft"], Any]
    kinds: str
    dtypes: tuple[DType, ...]
    ranks: Sequence[int]
    fits: bool
    makes: Callable[[Type], bool] | None = None
    """Whether its first result can have a type, for an op that may give more than plain tensors."""
    is_static: bool = False

    def takes(self, rank: int) -> bool:
        """Ranks that run on from the lowest ones, or up to 4, stop there only to keep programs small."""
        ranks = self.ranks
        is_open = isinstance(ranks, range) and ranks.stop >= (4 if ranks.start <= 1 else 5)
        return rank in ranks or (is_open and rank > ranks[0])

    def gives(self, dtype: DType) -> bool:
        is_listed = dtype in self.dtypes if self.dtypes else kind_of(dtype) in self.kinds
        return is_listed and (self.makes is None or _makes_some(self.makes, dtype))


@cache
def _makes_some(makes: Callable[[Type], bool], dtype: DType) -> bool:
    return any(map(makes, spellings((2, 2), dtype)))


def usual(types: Sequence[Type]) -> Sequence[Type]:
    """Without tensors of `index`, if others will do. A constraint that allows them seldom means to."""
    return [type for type in types if type.is_plain or type.is_scalar] or types


def makes(op: OpDef) -> Callable[[Type], bool] | None:
    if not isinstance(op, StockOp):
        return None
    return cache(lambda type: any(slot.constr.verifies([type.attribute]) for _, slot in op.irdl.results[:1]))


GENERATORS: dict[str, Generator] = {}
COMPUTERS: dict[OpDef, Callable[["Draft", Array], tuple[Value, ArrayLike]]] = {}
NESTS: dict[Vocabulary, Callable[["Draft", Callable[[], Value]], Value]] = {}
"""For each dialect, how to draw a branch or a loop that gives what a function builds inside it."""


def generates(
    *ops: AnyOp,
    kinds: str = "biufc",
    dtypes: Iterable[DTypeLike] = (),
    ranks: Sequence[int] = range(5),
    fits: bool = False,
    is_static: bool = False,
) -> Callable[[_Function], _Function]:
    """Register a function that draws an op's operands and attributes from a `Draft`.

    `kinds` (of NumPy's `biufc`) or `dtypes` (`object` for strings) are those of the first result. `ranks` are
    those that `draft.shape` may have. `fits` says that the result has that very shape, and `is_static`
    that its type states that shape even if the operands have dynamic axes.
    """

    def register(function: _Function) -> _Function:
        for op in map(definition_of, ops):
            GENERATORS[op.name] = Generator(
                op, function, kinds, tuple(np.dtype(d) for d in dtypes), ranks, fits, makes(op), is_static
            )
        return function

    return register


def computes(*ops: OpDef) -> Callable[[_Function], _Function]:
    """Register a function that draws an op so that it gives a short vector of integers, such as a shape.

    It gets the `Draft` and the wanted array. It returns the result, and what that comes to: a pattern may
    leave no way to the wanted one.
    """

    def register(function: _Function) -> _Function:
        COMPUTERS.update(dict.fromkeys(ops, function))
        return function

    return register


class Source(Protocol):
    """The program that a draft is part of."""

    captured: dict[str, Any]
    moderate: bool
    is_alone: bool
    is_wide: bool
    known: dict[Value, Array]
    """What the constants and computed shapes come to."""
    numbers: Sequence[float]
    wanted: Type | None
    """The type of the value that is being drawn, unless that is a plain tensor."""

    def pick(self, options: Sequence[_T], label: str, scope: int | str = 0, default: Any = None) -> _T: ...
    def size(self) -> int: ...
    def strays(self) -> bool: ...
    def dtype(self, kinds: str, pattern: Any) -> DType: ...
    def constant(self, array: Any, pattern: Any) -> Value: ...
    def bound(self, pattern: Any) -> Value | None: ...
    def measured(self, shape: Ints, pattern: Any) -> Value: ...
    def is_present(self, pattern: Any, index: int) -> bool: ...
    def value(
        self,
        shape: Ints,
        dtype: DType,
        exact: bool,
        within: Bounds | None,
        pattern: Any,
        depth: int,
        type: Type | None = None,
        is_checked: bool = False,
    ) -> Value: ...


class Draft:
    """One op in the making. Ask for its operands in order; each choice shrinks towards the first option.

    `shape` and `dtype` are what is wanted of the first result. The dtype is binding; the shape is a
    wish, unless the generator said that it `fits`.
    """

    def __init__(
        self, source: Source, op: OpDef, shape: Ints, dtype: DType, exact: bool, node: Node | None, depth: int
    ) -> None:
        self.op, self.shape, self.dtype = op, shape, dtype
        self.rank, self.kind = len(shape), kind_of(dtype)
        self._wanted = source.wanted
        self.moderate = source.moderate
        """Whether the program is for an oracle or fast math, and should stay clear of edge cases."""
        self._source, self._exact, self._node, self._depth = source, exact, node, depth
        self._operands: list[Value | None] = []
        self._attributes: dict[str, Any] = {}

    @property
    def type(self) -> Type:
        """What is wanted of the first result. For an IRDL op it may be a scalar, or have `index` elements."""
        return self._wanted or tensor(self.shape, self.dtype)

    @property
    def mentioned(self) -> Sequence[float]:
        """Numbers in the code of the pass on trial."""
        return self._source.numbers

    @property
    def is_alone(self) -> bool:
        """Whether the op is the whole program, so that its operands are inputs and constants."""
        return self._source.is_alone

    @property
    def is_free(self) -> bool:
        """Whether no rule's pattern says what the op must look like."""
        return self._node is None

    @property
    def is_wide(self) -> bool:
        """Whether the program is for the search, which also wants forms that libraries refuse."""
        return self._source.is_wide

    @property
    def bound(self) -> Value | None:
        """The next operand, if the program has settled on one. It then has its own shape, not the one asked for."""
        return self._source.bound(self._next_pattern())

    def pick(self, options: Sequence[_T]) -> _T:
        return self._pick(options, len(self._operands))

    def _pick(self, options: Sequence[_T], scope: int | str, default: Any = None) -> _T:
        value = self._source.pick(options, "attribute", scope, default)
        if type(value) is float and self.kind in "iu" and not value.is_integer() and value not in options:
            raise Rejected  # no spec says how such a factor of integers rounds
        return value

    def flag(self) -> bool:
        return self.pick((False, True))

    def between(self, low: int, high: int) -> int:
        """Both are included."""
        return self.pick(range(low, high + 1))

    def size(self, least: int = 0) -> int:
        return max(self._source.size(), least)

    def sizes(self, rank: int, least: int = 0) -> Ints:
        return tuple(self.size(least) for _ in range(rank))

    def permutation(self, rank: int) -> Ints:
        left = list(range(rank))
        return tuple(left.pop(self.between(0, len(left) - 1)) for _ in range(rank))

    def axes(self, rank: int, least: int = 0) -> Ints:
        """Some axes, in order. Most often the last alone, as in real models."""
        if rank and self.flag():
            return (rank - 1,)
        return tuple(sorted(self.permutation(rank)[: self.between(least, rank)]))

    def broadcastable(self, shape: Ints) -> Ints:
        """A shape that NumPy broadcasts to `shape`."""
        match self.pick(("same", "same", "scalar", "last", "column", "channel", "ones", "both")):
            case "same":
                return shape
            case "scalar":
                return ()
            case "last":
                return shape[-1:]
            case "column" | "channel" as form if len(shape) > 1:
                axis = len(shape) - 2 if form == "column" else self.between(0, len(shape) - 2)
                return (shape[axis], *[1] * (len(shape) - axis - 1))
            case form:
                sizes = tuple(1 if self.flag() else size for size in shape)
                return sizes[self.between(0, len(shape)) :] if form == "both" else sizes

    def any_dtype(self, kinds: str = "biufc") -> DType:
        """A dtype for the next operand, where it need not be the result's."""
        return self._source.dtype(kinds, self._next_pattern())

    def attribute(self, name: str, options: Sequence[_T]) -> _T:
        """Give the op one of these values; None leaves it out. A rule's pattern may overrule the choice."""
        value, node = self._pick(options, name, self.op.defaults.get(name)), self._node
        if node is not None and (name in node.attributes or name in self.op.defaults):
            wanted = node.attributes[name] if name in node.attributes else self.op.defaults[name]
            if isinstance(wanted, Capture):
                value = self._source.captured.setdefault(wanted.name, value)
            elif wanted is not ... and not self._source.strays():
                value = wanted
        self._attributes[name] = value
        return self.op.defaults.get(name) if value is None else value  # pyright: ignore[reportReturnType]

    def set(self, **attributes: Any) -> None:
        """Attributes that leave no choice."""
        for name, value in attributes.items():
            self.attribute(name, [value])

    def _next_pattern(self, later: int = 0) -> Any:
        if self._node is None:
            return FREE
        index = len(self._operands) + later
        return self._node.operands[index] if index < len(self._node.operands) else None

    def _take(
        self,
        shape: Sequence[int],
        dtype: DTypeLike | None,
        exact: bool,
        within: Bounds | None,
        type: Type | None = None,
        is_checked: bool = False,
    ) -> Value:
        """If it `is_checked`, the op adapts to an operand of another shape or refuses it."""
        dtype, pattern = self.dtype if dtype is None else np.dtype(dtype), self._next_pattern()
        pattern = FREE if pattern is None else pattern
        if type is None and self._wanted is not None and tuple(shape) == self.shape:
            type = self._wanted if dtype == self.dtype else self._wanted.with_element(dtype)
        type = None if type is None or type.is_plain else type
        is_checked |= self.op.is_elementwise
        value = self._source.value(tuple(shape), dtype, exact, within, pattern, self._depth, type, is_checked)
        self._operands.append(value)
        return value

    def operand_of(self, type: Type, within: Bounds | None = None) -> Value:
        """The next operand, which may be a scalar."""
        return self._take(type.shape, type.dtype, True, within, type)

    def operand_count(self, most: int) -> int:
        """Of the operands that are left, where an op takes any number."""
        count = self.between(1, most)
        return count if self._node is None else len(self._node.operands) - len(self._operands)

    def operand(
        self, shape: Sequence[int], dtype: DTypeLike | None = None, within: Bounds | None = None
    ) -> Value:
        """The next operand. With `within=(low, high)`, an input or constant from `low` to below `high`."""
        return self._take(shape, dtype, True, within)

    def piece(self, shape: Sequence[int]) -> Value:
        """The next operand, for an op whose verifier will tell whether another shape does too."""
        return self._take(shape, None, True, None, is_checked=True)

    def given(self, shape: Sequence[int], dtype: DTypeLike | None = None) -> Value:
        """The next operand, for an op that shows the bits of a NaN, which arithmetic does not promise."""
        is_float = kind_of(self.dtype if dtype is None else dtype) == "f"
        return self.operand(shape, dtype, (-4, 4) if is_float and not self.is_alone else None)

    def give(self, value: Value) -> None:
        """The next operand, which the generator has built itself."""
        self._operands.append(value)

    def lead(self, dtype: DTypeLike | None = None) -> Value:
        """The next operand, for an op that suits any shape. It has `self.shape` only if the result must."""
        return self._take(self.shape, dtype, self._exact, None, is_checked=True)

    def captured(self, type: Type | None = None) -> Value:
        """A value of this type, or the result's, for a region to use. Ask before building that."""
        type = type or self.type
        wanted = None if type.is_plain else type
        return self._source.value(type.shape, type.dtype, True, None, FREE, self._depth, wanted)

    def optional(
        self, shape: Sequence[int], dtype: DTypeLike | None = None, within: Bounds | None = None
    ) -> Value | None:
        return self.operand(shape, dtype, within) if self.has_operand() else self.skip()

    def has_operand(self, later: int = 0) -> bool:
        """Whether to give an optional operand: the next, or one so many `later`."""
        return self._source.is_present(self._next_pattern(later), len(self._operands) + later)

    def skip(self) -> None:
        """Leave the next operand empty."""
        self._operands.append(None)

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.int64) -> Value:
        """The next operand, where it must be this constant: a shape, or axes."""
        with np.errstate(all="ignore"):
            array = np.asarray(value, dtype)
        self._operands.append(made := self._source.constant(array, self._next_pattern()))
        return made

    def computed(self, wanted: ArrayLike, dtype: DTypeLike | None = None) -> Array:
        """The next operand of an op that `computes`. Returns what it comes to."""
        if (found := self._source.known.get(self.constant(wanted, dtype or self.dtype))) is None:
            raise Rejected
        return found

    def measured(self, shape: Sequence[int]) -> Ints:
        """The next operand, of which only the shape counts. Returns that."""
        if min(shape, default=0) < 0:
            raise Rejected
        self._operands.append(made := self._source.measured(tuple(shape), self._next_pattern()))
        return made.shape

    def build(self, **arguments: Any) -> Sequence[Value]:
        """Build the op. A generator calls this only to pass `result=` or `regions=`, and returns the results."""
        if self._node is not None:
            fixed = {
                n: v for n, v in self._node.attributes.items() if v is not ... and not isinstance(v, Capture)
            }
            self._attributes = fixed | self._attributes
            if self._node.regions and "regions" in arguments and not self._source.strays():
                arguments["regions"] = [*map(self._body, self._node.regions, arguments["regions"])]
        return self.op.many(*self._operands, **self._attributes, **arguments)

    @property
    def body_op(self) -> OpDef | None:
        """The op that a rule's pattern wants its first region to end in."""
        body = self._node.regions[0] if self._node is not None and self._node.regions else None
        last = body.results[0] if isinstance(body, Body) and body.results else None
        return last.node.definition if isinstance(last, Result) else None

    def _body(self, wanted: Body | Capture, drawn: Region) -> Region:
        """The pattern's body, on the arguments of the one that was drawn."""
        if isinstance(wanted, Capture):
            return self._source.captured.setdefault(wanted.name, drawn)
        types = [view(type) for type in drawn.block.arg_types]
        if len(types) != len(wanted.arguments):
            raise Rejected
        drawn.drop_all_references()
        like, known = (types or [self.type])[0], dict[Any, Any]()
        names = {x.name for x in everything_in(wanted) if isinstance(x, Capture)} - {
            x.name for x in wanted.arguments
        }
        for name in sorted(names):  # few ops let their bodies use a value from outside
            known[name] = self._source.captured.get(name, np.asarray(self.pick((1, 2, 0, 3)), like.dtype))

        def built(part: Any) -> Any:
            if isinstance(part, Result) and part.node not in known:
                fixed = {
                    n: x for n, x in part.node.attributes.items() if not isinstance(x, Capture | EllipsisType)
                }
                known[part.node] = part.node.definition.many(*map(built, part.node.operands), **fixed)
            if isinstance(part, Result):
                return known[part.node][part.index]
            return known[part.name] if isinstance(part, Capture) else part

        def body(*arguments: Value) -> list[Any]:
            known.update(zip((x.name for x in wanted.arguments), arguments))
            return [*map(built, wanted.results)]

        return region(types, body)
