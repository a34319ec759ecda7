"""Terms as polynomials, whose unknowns are the terms that are no sum or product.

A solver is slow to see that two long sums are one. For integers this is exact, since they are a ring. For floats it
shows an identity over the reals, in which two constants count as one if rounding explains their difference.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from math import inf, isfinite
from typing import TypeAlias

import numpy as np

from ...dialects.core.types import DType, limits_of
from .terms import BOOL, COMMUTATIVE, Term, ordered

Monomial: TypeAlias = tuple[tuple[int, int], ...]
"""Unknowns by number, each with its power."""
Polynomial: TypeAlias = dict[Monomial, Fraction]
_MOST_PRODUCTS, _HIGHEST_POWER = 4000, 8
_ROUNDINGS = 2
"""How far apart two constants may be, in epsilons: each is the product of a few that were rounded."""
_CONTINUOUS = ("abs", "div", "function", "max", "min", "select", "sqrt")
_ONE: Polynomial = {(): Fraction(1)}


class _TooLong(Exception):
    pass


@dataclass(frozen=True)
class Reals:
    """What rounding may explain in one result."""

    least_eps: float
    narrow: DType | None
    """A 16-bit type whose intermediates may be kept in 32 bits."""
    is_fast: bool
    """Whether the rewritten side may be defined where the original is not."""


def _sum(*polynomials: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for monomial, factor in (item for each in polynomials for item in each.items()):
        total[monomial] = total[monomial] + factor if monomial in total else factor
    return {monomial: factor for monomial, factor in total.items() if factor}


def _scaled(p: Polynomial, by: Fraction | int) -> Polynomial:
    return {monomial: factor * by for monomial, factor in p.items()}


def _merged(a: Monomial, b: Monomial) -> Monomial:
    powers = Counter(dict(a))
    powers.update(dict(b))
    return tuple(sorted(item for item in powers.items() if item[1]))


def _product(p: Polynomial, q: Polynomial) -> Polynomial:
    if len(p) * len(q) > _MOST_PRODUCTS:
        raise _TooLong
    return _sum(*({_merged(a, b): f * g} for a, f in p.items() for b, g in q.items()))


class Algebra:
    """Without `reals`, no law is applied to floats."""

    def __init__(self, reals: Reals | None = None) -> None:
        self.reals = reals
        self._forms: dict[Term, Polynomial] = {}
        self._unknowns: dict[Hashable, int] = {}
        self._seen: dict[frozenset[Monomial], list[tuple[Polynomial, int]]] = {}
        self._count = 0
        self._extremes: dict[tuple[str, int], frozenset[int]] = {}
        """What each maximum or minimum is taken of."""
        self._hazards: dict[Term, Hashable] = {}
        """What may leave a term undefined, such as its divisor. It may cancel out of the polynomial."""
        self._wild: set[Term] = set()
        """Those that follow from an infinite or NaN constant, and so obey no law."""

    def equal(self, before: Term, after: Term) -> bool:
        try:
            for x in ordered([before, after], self._forms):
                if x not in self._forms:
                    self._forms[x] = self._form(x)
        except _TooLong:
            return False
        if self._number(self._forms[before], before) != self._number(self._forms[after], before):
            return False
        old, new = ({self._hazards.get(x) for x in ordered([side])} - {None} for side in (before, after))
        return new == old or (new < old and self.reals is not None and self.reals.is_fast)

    def _number(self, p: Polynomial, like: Term | None) -> int:
        """The same for polynomials that are equal, or as near as the rounding of `like` explains."""
        slack = 0.0
        if self.reals and like is not None and like.kind == "f":
            eps = float(limits_of(self._type(like)).eps)
            slack = _ROUNDINGS * max(eps, self.reals.least_eps)
        for other, number in (alike := self._seen.setdefault(frozenset(p), [])):
            if other == p or (slack and all(abs(f / other[m] - 1) <= slack for m, f in p.items())):
                return number
        self._count += 1
        alike.append((p, self._count))
        return self._count

    def _type(self, x: Term) -> DType:
        narrow = self.reals and self.reals.narrow
        return narrow if isinstance(narrow, np.dtype) and x.dtype == np.float32 else x.dtype

    def _unknown(self, *key: Hashable) -> Polynomial:
        return {((self._unknowns.setdefault(key, len(self._unknowns)), 1),): Fraction(1)}

    def _form(self, x: Term) -> Polynomial:
        if x.op == "constant" and (x.kind in "iu" or (x.kind == "f" and self.reals and isfinite(x.number))):
            return self._wrapped(_sum({(): Fraction(x.number)}), x)
        args = [self._forms[arg] for arg in x.args]
        if self.reals and (known := self._beside_infinity(x, args)) is not None:
            return known
        if not self._wild.isdisjoint(x.args) or (x.op == "constant" and x.kind == "f" and self.reals):
            self._wild.add(x)
        elif x.kind in "iu" or (x.kind == "f" and self.reals):
            if (found := self._arithmetic(x, args)) is not None:
                return self._wrapped(found, x)
        elif self.reals and x.op == "eq" and x.args[0] is x.args[1]:
            return self._truth(True)
        if x.op == "select" and args[0] in (self._truth(True), self._truth(False)):
            return args[1 if args[0] == self._truth(True) else 2]
        if x.op == "not" and args[0] in (self._truth(True), self._truth(False)):
            return self._truth(args[0] == self._truth(False))
        return self._applied(x, x.op, x.detail, args)

    def _truth(self, is_true: bool) -> Polynomial:
        return self._unknown("constant", int(is_true), (BOOL,), ())

    def _wrapped(self, p: Polynomial, x: Term) -> Polynomial:
        return p if x.kind == "f" else _sum({m: f % (1 << 8 * x.dtype.itemsize) for m, f in p.items()})

    def _beside_infinity(self, x: Term, args: list[Polynomial]) -> Polynomial | None:
        """A real number is less than infinity."""
        if x.op not in ("max", "min", "eq", "lt", "le"):
            return None
        for at, (bound, other) in enumerate((x.args, x.args[::-1])):
            if bound.number in (inf, -inf) and other not in self._wild:
                if x.op in ("max", "min"):
                    return args[1 - at] if (bound.number < 0) == (x.op == "max") else None
                return self._truth(x.op != "eq" and (bound.number < 0) == (at == 0))
        return None

    def _arithmetic(self, x: Term, args: list[Polynomial]) -> Polynomial | None:
        match x.op, x.kind, x.detail:
            case "add" | "sum", _, _:
                return _sum(*args)
            case "sub", _, _:
                return _sum(args[0], _scaled(args[1], -1))
            case "neg", _, _:
                return _scaled(args[0], -1)
            case "mul" | "product", _, _:
                return reduce(_product, args)
            case "fma", _, _:
                return _sum(_product(args[0], args[1]), args[2])
            case "div", "f", _ if args[1]:
                return _product(args[0], self._reciprocal(x, args[1]))
            case "convert", "f", _ if x.args[0].kind == "f":
                is_kept = x.dtype.itemsize > x.args[0].dtype.itemsize or self._type(x.args[0]) == x.dtype
                return args[0] if is_kept else None
            case "function", "f", ("logistic", ""):
                power = self._applied(x, "function", ("exponential", ""), [_scaled(args[0], -1)])
                return self._reciprocal(x, _sum(_ONE, power))
            case "function", "f", ("power", "") if x.args[1].number == 0.5:
                return self._applied(x, "sqrt", None, args[:1])
            case "function", "f", ("power", "") if (exponent := x.args[1].number) in range(_HIGHEST_POWER):
                return reduce(_product, args[:1] * int(exponent), _ONE)
            case _:
                return None

    def _reciprocal(self, x: Term, p: Polynomial) -> Polynomial:
        monomial = min(p)
        number = self._number(_scaled(p, 1 / p[monomial]), x)
        if len(p) > 1 or monomial:
            self._hazards[x] = number
        if len(p) > 1:
            return _scaled(self._unknown("reciprocal", number), 1 / p[monomial])
        return {tuple((unknown, -power) for unknown, power in monomial): 1 / p[monomial]}

    def _applied(self, x: Term, op: str, detail: Hashable, args: Iterable[Polynomial]) -> Polynomial:
        """An unknown, which is the same for the same function of the same polynomials."""
        numbers = [self._number(p, arg if op in _CONTINUOUS else None) for p, arg in zip(args, x.args)]
        is_true_type = op in ("bitcast", "constant", "convert")  # bits and rounding depend on it
        types = tuple(
            each.dtype if is_true_type else self._type(each) for each in (x, *x.args[: len(numbers)])
        )
        if op in ("max", "min"):
            among = frozenset[int]().union(*(self._extremes.get((op, n), {n}) for n in numbers))
            found = self._unknown(op, types, among)
            self._extremes[op, self._number(found, None)] = among
            return found
        found = self._unknown(op, detail, types, tuple(sorted(numbers) if op in COMMUTATIVE else numbers))
        if self.reals and x.kind == "f" and (op in ("div", "function", "opaque", "sqrt") or x in self._wild):
            self._hazards[x] = min(found)
        return found
