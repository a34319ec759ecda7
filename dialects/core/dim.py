"""A size is an `int` or a `Dim`: a polynomial over named sizes, and over quotients and extremes of such.

It computes as an `int` does. A comparison that could go either way raises `Undecided`.
Use `is_same` where only a proof helps, and a builder's `assume` for what a valid program meets.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property, reduce
from itertools import count, product
from numbers import Integral
from operator import attrgetter
from textwrap import shorten
from typing import ClassVar, Literal, NoReturn, TypeAlias
from weakref import WeakValueDictionary

from xdsl.ir import SSAValue

from .errors import Unsupported

Kind: TypeAlias = Literal["symbol", "floordiv", "min", "max", "broadcast", "if_zero"]
Monomial: TypeAlias = "tuple[Atom, ...]"
Origin: TypeAlias = tuple[SSAValue, int]
"""The value and the axis from which a symbol can be read."""
LARGEST = 2**31 - 1
"""Of a named size. StableHLO gives it in 32 bits."""
_DEEPEST = 64
_MOST_CASES = 3
"""Atoms that a bound looks into. Each may double the work."""


class Undecided(Unsupported):
    """The answer depends on a size that only a run knows. A rewrite is then not made, and a lowering fails."""


class Atom:
    """A factor that is no polynomial. There is one object for each, so it compares by identity."""

    _made: ClassVar[WeakValueDictionary[object, Atom]] = WeakValueDictionary()
    _numbers = count()

    def __init__(self, kind: Kind, parts: tuple[Size, ...], name: str, origin: Origin | None) -> None:
        self.origin = origin
        self.kind, self.parts, self.name, self.number = kind, parts, name, next(self._numbers)
        inner = (atom.depth for part in parts for atoms in _terms(part) for atom in atoms)
        self.depth: int = 1 + max(inner, default=0)
        if self.depth > _DEEPEST:
            raise Undecided("its sizes follow from each other in too many steps")

    @classmethod
    def of(cls, kind: Kind, *parts: Size, name: str = "", origin: Origin | None = None) -> Dim:
        keys = tuple(map(key_of, parts))
        key = kind, frozenset(keys) if kind in ("min", "max", "broadcast") else keys, name, origin
        return Dim({(cls._made.setdefault(key, cls(kind, parts, name, origin)),): 1})

    @cached_property
    def bounds(self) -> tuple[int, int]:
        if self.kind == "symbol":
            return 0, LARGEST
        lows, highs = zip(*map(bounds, self.parts[self.kind == "if_zero" :]))
        if self.kind == "floordiv":  # its divisor is not negative, and 0 counts as 1
            corners = [a // max(b, 1) for a, b in product((lows[0], highs[0]), (lows[1], highs[1]))]
            return min(corners), max(corners)
        return max(lows) if self.kind == "max" else min(lows), min(highs) if self.kind == "min" else max(
            highs
        )

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset(() if self.parts else [self.name]).union(*map(symbols_in, self.parts))

    @cached_property
    def _text(self) -> str:
        """Shortened, since parts are shared: the whole may double with each step."""
        return self.name or f"{self.kind}({shorten(', '.join(map(str, self.parts)), 100)})"

    def __repr__(self) -> str:
        return self._text


class Dim:
    """A size that is an expression over named symbols. It computes as an `int` does, and never guesses a comparison."""

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = terms
        self.key = frozenset(terms.items())

    @cached_property
    def atom(self) -> Atom | None:
        """If it is nothing but that."""
        (monomial, factor), *others = self.terms.items()
        return monomial[0] if not others and factor == len(monomial) == 1 else None

    @cached_property
    def bounds(self) -> tuple[int, int]:
        return _least(self, _MOST_CASES), -_least(-self, _MOST_CASES)

    def __add__(self, other: Size) -> Size:
        return _sum([*self.terms.items(), *_terms(other).items()]) if _is_size(other) else NotImplemented

    def __mul__(self, other: Size) -> Size:
        if not _is_size(other):
            return NotImplemented
        pairs = product(self.terms.items(), _terms(other).items())
        return _sum((tuple(sorted(a + b, key=attrgetter("number"))), x * y) for (a, x), (b, y) in pairs)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other if _is_size(other) else NotImplemented

    def __rsub__(self, other: int) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return _quotient(self, other) if _is_size(other) else NotImplemented

    def __rfloordiv__(self, other: int) -> Size:
        return _quotient(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: int) -> Size:
        return other - other // self * self

    def __divmod__(self, other: Size) -> tuple[Size, Size]:
        return self // other, self % other

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Dim | Integral):
            return NotImplemented
        low, high = bounds(self - (other if isinstance(other, Dim) else int(other)))
        return low == high == 0 if low == high or not low <= 0 <= high else self._open(f"is {other}")

    def __hash__(self) -> int:
        return hash(self.key)

    def __ge__(self, other: Size) -> bool:
        if not _is_size(other):
            return NotImplemented
        low, high = bounds(self - other)
        return low >= 0 if low >= 0 or high < 0 else self._open(f"is at least {other}")

    def __gt__(self, other: Size) -> bool:
        return self >= other + 1 if _is_size(other) else NotImplemented

    def __lt__(self, other: Size) -> bool:
        return not self >= other if _is_size(other) else NotImplemented

    def __le__(self, other: Size) -> bool:
        return not self > other if _is_size(other) else NotImplemented

    def __bool__(self) -> bool:
        return self != 0

    def _open(self, claim: str) -> NoReturn:
        raise Undecided(f"it depends on whether the size {self} {claim}")

    def _as_number(self) -> NoReturn:
        raise Undecided(f"it needs a number for the size {self}")

    __index__ = __int__ = __float__ = _as_number

    def __repr__(self) -> str:
        terms = ([*[factor] * (factor != 1 or not atoms), *atoms] for atoms, factor in self.terms.items())
        return " + ".join("*".join(map(str, term)) for term in terms).replace("+ -", "- ")


Size: TypeAlias = int | Dim


def _is_size(value: object) -> bool:
    return isinstance(value, Dim | Integral)


def _terms(size: Size) -> Mapping[Monomial, int]:
    return size.terms if isinstance(size, Dim) else {(): int(size)}


def _sum(terms: Iterable[tuple[Monomial, int]]) -> Size:
    total: dict[Monomial, int] = {}
    for monomial, factor in terms:
        total[monomial] = total.get(monomial, 0) + factor
    total = {monomial: factor for monomial, factor in total.items() if factor}
    return Dim(total) if any(total) else total.get((), 0)


def key_of(size: Size) -> object:
    """Equal for two sizes of one normal form."""
    return size.key if isinstance(size, Dim) else int(size)


def bounds(size: Size) -> tuple[int, int]:
    return size.bounds if isinstance(size, Dim) else (int(size), int(size))


def _least(size: Size, cases: int) -> int:
    if not isinstance(size, Dim):
        return size
    least = sum(min(factor * each for each in _corners(atoms)) for atoms, factor in size.terms.items())
    inner = [(atoms[0], n) for atoms, n in size.terms.items() if len(atoms) == 1 and atoms[0].parts]
    if not inner or not cases or len(size.terms) == 1:
        return least
    # The other terms may cancel what is inside the newest atom.
    atom, factor = max(inner, key=lambda pair: pair[0].number)
    rest = size - Dim({(atom,): factor})
    if atom.kind != "floordiv":
        found = [_least(rest + factor * part, cases - 1) for part in atom.parts[atom.kind == "if_zero" :]]
        return max(least, max(found) if atom.kind == ("max" if factor > 0 else "min") else min(found))
    whole, divisor = atom.parts
    if isinstance(divisor, Dim):
        return least
    scaled = rest * divisor + factor * (whole - (divisor - 1) * (factor > 0))
    return max(least, math.ceil(Fraction(_least(scaled, cases - 1), divisor)))


def _corners(atoms: Monomial) -> list[int]:
    corners = [1]
    for atom in atoms:
        found = [corner * bound for corner in corners for bound in atom.bounds]
        corners = [min(found), max(found)]
    return corners


def _quotient(whole: Size, part: Size) -> Size:
    """A divisor that turns out 0 is the caller's to rule out."""
    if part < 0:
        return _quotient(-whole, -part)
    if not isinstance(part, Dim):
        shares = [(atoms, divmod(factor, int(part))) for atoms, factor in _terms(whole).items()]
        left = _sum((atoms, left) for atoms, (_, left) in shares)
        rest = Atom.of("floordiv", left, int(part)) if isinstance(left, Dim) else 0
        return _sum((atoms, share) for atoms, (share, _) in shares) + rest
    exact = _exact_quotient(whole, part)
    return Atom.of("floordiv", whole, part) if exact is None else exact


def _exact_quotient(whole: Size, part: Size) -> Size | None:
    for lead, divisor in _terms(part).items():
        fitting = ((atoms, n) for atoms, n in _terms(whole).items() if Counter(lead) <= Counter(atoms))
        guess = _sum(
            (tuple((Counter(atoms) - Counter(lead)).elements()), n // divisor) for atoms, n in fitting
        )
        if is_same(guess * part, whole):
            return guess
    return None


def is_multiple(whole: Size, part: Size) -> bool:
    """Whether it is one in every run, and so is 0 if `part` is. False does not say that it is not."""
    return is_same(whole, 0) or (not is_same(part, 0) and _exact_quotient(whole, part) is not None)


def symbol(name: str, origin: Origin | None = None) -> Dim:
    """A size of 0 or more."""
    return Atom.of("symbol", name=name, origin=origin)


def symbols_in(size: Size) -> frozenset[str]:
    return frozenset[str]().union(*(atom.symbols for atoms in _terms(size) for atom in atoms))


def is_same(a: Size, b: Size) -> bool:
    """Whether they are equal in every run. False does not say that they differ."""
    return bounds(a - b) == (0, 0)


def are_same(a: Iterable[Size], b: Iterable[Size]) -> bool:
    a, b = list(a), list(b)
    return len(a) == len(b) and all(map(is_same, a, b))


def is_empty(shape: Iterable[Size]) -> bool:
    """Whether it has no elements in any run."""
    return any(is_same(size, 0) for size in shape)


def maximum(a: Size, b: Size) -> Size:
    low, high = bounds(a - b)
    return a if low >= 0 else b if high <= 0 else Atom.of("max", a, b)


def minimum(a: Size, b: Size) -> Size:
    low, high = bounds(a - b)
    return b if low >= 0 else a if high <= 0 else Atom.of("min", a, b)


def if_zero(test: Size, then: Size, otherwise: Size) -> Size:
    low, high = bounds(test)
    if is_same(then, otherwise) or not low <= 0 <= high:
        return otherwise
    if low == high:
        return then
    if is_multiple((then - otherwise) * math.gcd(*_terms(test).values()), test):
        return otherwise
    atom = test.atom if isinstance(test, Dim) else None
    if atom and atom.kind == "if_zero" and {*map(key_of, atom.parts[1:])} == {0, 1}:  # a truth value
        return if_zero(atom.parts[0], *((then, otherwise) if atom.parts[1] == 0 else (otherwise, then)))
    if atom and atom.kind == "min" and is_same(atom.parts[1], 0):  # whether its first part is at least 0
        for extreme, gap in ((maximum, then - otherwise), (minimum, otherwise - then)):
            if is_same(gap, atom.parts[0]) or is_same(gap, atom.parts[0] + 1):
                return extreme(then, otherwise)
    return Atom.of("if_zero", test, then, otherwise)


def at_least(a: Size, b: Size) -> Size:
    """1 or 0."""
    return if_zero(minimum(a - b, 0), 1, 0)


def _members(size: Dim) -> tuple[Size, ...]:
    return size.atom.parts if size.atom and size.atom.kind == "broadcast" else (size,)


def _is_cut_from(size: Size, whole: Size) -> bool:
    """`min(whole, n)`, as for a table of positions. With n over 1, it is 1 only if `whole` is."""
    atom = size.atom if isinstance(size, Dim) else None
    pairs = (atom.parts, atom.parts[::-1]) if atom and atom.kind == "min" else ()
    return any(is_same(a, whole) and bounds(b)[0] > 1 for a, b in pairs)


def _broadcast_pair(a: Size, b: Size) -> Size:
    if not isinstance(a, Dim) or not isinstance(b, Dim):
        number, other = (b, a) if isinstance(a, Dim) else (a, b)
        return other if number == 1 else number
    both = {key_of(size): size for size in (*_members(a), *_members(b))}.values()
    first, *others = [size for size in both if not any(_is_cut_from(size, other) for other in both)]
    return Atom.of("broadcast", first, *others) if others else first


def broadcast(sizes: Iterable[Size]) -> Size:
    """The one that is not 1. That the others are 1 or the same is for the op to check."""
    return reduce(_broadcast_pair, sizes, 1)


_VALUE_OF: dict[str, Callable[[Sequence[int]], int]] = {
    "floordiv": lambda parts: parts[0] // max(parts[1], 1),
    "min": min,
    "max": max,
    "broadcast": lambda parts: next((size for size in parts if size != 1), 1),
    "if_zero": lambda parts: parts[2] if parts[0] else parts[1],
}


def evaluate(sizes: Iterable[Size], symbols: Mapping[str, int]) -> list[int]:
    """Their values in a run that gives each named size this value."""
    known: dict[Atom, int] = {}

    def of_atom(atom: Atom) -> int:
        if atom not in known:
            known[atom] = (
                _VALUE_OF[atom.kind]([*map(of_size, atom.parts)]) if atom.parts else symbols[atom.name]
            )
        return known[atom]

    def of_size(size: Size) -> int:
        return sum(factor * math.prod(map(of_atom, atoms)) for atoms, factor in _terms(size).items())

    return list(map(of_size, sizes))
