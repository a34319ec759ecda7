"""Scalar expressions over a program's inputs. Two that are built alike are one object.

Integers wrap, as SMT-LIB's bit-vectors do, and floats are IEEE's, rounded to nearest. `smt` gives each op its meaning.
No law of algebra is applied here but commutativity, so that no rule is proved by a copy of itself.
"""

import operator
from collections.abc import Callable, Container, Generator, Hashable, Iterable
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from ...dialects.core.types import Array, DType, kind_of

BOOL = np.dtype(np.bool_)
DTYPES: list[DType] = [
    *map(np.dtype, ["?", "i1", "u1", "i2", "u2", "f4", "i4", "u4", "f2"]),
    np.dtype(ml_dtypes.bfloat16),
    *map(np.dtype, ["i8", "u8", "f8", "c8", "c16"]),
]
"""Those that terms can have, in the order in which they are best tried."""
UNINTERPRETED = ("function", "opaque", "sum", "product")
"""Equal operands give equal results, and no more is known. A sum of floats is one: its order is open."""
_KINDS = {dtype: kind_of(dtype) for dtype in DTYPES}
COMMUTATIVE = {"add", "mul", "max", "min", "and", "or", "xor", "eq", "same"}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "lt": operator.lt,
    "le": operator.le,
}
Like: TypeAlias = "Term | complex"
"""A bare number takes the type of the term beside it."""


class Unencodable(Exception):
    """Says why a program cannot be put to the solver."""


def _operator(op: str) -> Callable[..., "Term"]:
    return lambda *operands: apply(op, *operands)


@dataclass(eq=False, slots=True, repr=False)
class Term:
    op: str
    dtype: DType
    args: tuple["Term", ...]
    detail: Hashable
    """A constant's bits, a variable's place, or a function's name."""
    kind: str
    serial: int

    __add__, __sub__, __mul__, __neg__ = map(_operator, ("add", "sub", "mul", "neg"))
    __and__, __or__, __xor__, __invert__ = map(_operator, ("and", "or", "xor", "not"))

    @property
    def number(self) -> Any:
        """None unless it is a constant."""
        return from_bits(self.detail, self.dtype).item() if self.op == "constant" else None


@dataclass
class Table:
    """The terms of one comparison."""

    most: int
    terms: dict[Hashable, Term] = field(default_factory=dict[Hashable, Term])
    guards: list[Term] = field(default_factory=list[Term])
    """What must be true, or the program fails."""

    @contextmanager
    def active(self) -> Generator["Table"]:
        token = TABLE.set(self)
        try:
            yield self
        finally:
            TABLE.reset(token)


TABLE: ContextVar[Table] = ContextVar("table")


def make(op: str, dtype: DType, *args: Term, detail: Hashable = None) -> Term:
    table = TABLE.get()
    if op in COMMUTATIVE and args[0].serial > args[1].serial:
        args = args[::-1]
    if (found := table.terms.get(key := (op, dtype, args, detail))) is None:
        if dtype not in _KINDS:
            raise Unencodable(f"the solver does not know {dtype}")
        if len(table.terms) >= table.most:
            raise Unencodable("too large")
        found = table.terms[key] = Term(op, dtype, args, detail, _KINDS[dtype], len(table.terms))
    return found


def unsigned(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}")


def part_of(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}")


@lru_cache(maxsize=1 << 12)
def from_bits(bits: Any, dtype: DType) -> Array:
    return np.array(bits, unsigned(dtype)).view(dtype)


def constant(number: Any, dtype: DType) -> Term:
    """An integer wraps."""
    if dtype not in _KINDS:
        raise Unencodable(f"the solver does not know {dtype}")
    if _KINDS[dtype] == "c":
        return pair(*(constant(x, part_of(dtype)) for x in (number.real, number.imag)))
    if _KINDS[dtype] == "f":
        return make("constant", dtype, detail=int(np.asarray(number).astype(dtype).view(unsigned(dtype))))
    return make("constant", dtype, detail=int(number) % (2 if dtype == BOOL else 1 << 8 * dtype.itemsize))


def pair(real: Term, imag: Term) -> Term:
    """Every complex term is one of these."""
    return make("complex", np.dtype(f"c{2 * real.dtype.itemsize}"), real, imag)


def parts(x: Term) -> tuple[Term, ...]:
    return x.args if x.kind == "c" else (x,)


def leaf(op: str, dtype: DType, *args: Term, detail: Hashable) -> Term:
    """A variable, or the result of an uninterpreted function. The parts of a complex one are told apart."""
    args = tuple(part for x in args for part in parts(x))
    if kind_of(dtype) == "c":
        return pair(*(make(op, part_of(dtype), *args, detail=(detail, part)) for part in ("real", "imag")))
    return make(op, dtype, *args, detail=(detail, ""))


def _alike(*operands: Like) -> list[Term]:
    dtype = next(x.dtype for x in operands if isinstance(x, Term))
    found = [x if isinstance(x, Term) else constant(x, dtype) for x in operands]
    assert all(x.dtype == dtype for x in found), "an encoding mixes types"
    return found


def apply(op: str, *operands: Like) -> Term:
    """An op whose operands and result have one type."""
    args = _alike(*operands)
    if args[0].kind == "b" and op in ("and", "or"):
        for known, other in (args, args[::-1]):
            if known.op == "constant":
                return other if known.number == (op == "and") else known
    if args[0].kind == "b" and op == "not" and args[0].op == "constant":
        return constant(not args[0].number, BOOL)
    return make(op, args[0].dtype, *args)


def compare(op: str, a: Like, b: Like) -> Term:
    """`eq`, `lt` or `le`, which a NaN fails."""
    a, b = _alike(a, b)
    if a.op == b.op == "constant":
        return constant(_COMPARISONS[op](a.number, b.number), BOOL)
    return make(op, BOOL, a, b)


def is_nan(x: Term) -> Term:
    return ~compare("eq", x, x)


def is_finite(x: Term) -> Term:
    return compare("lt", apply("abs", x), np.inf)


def select(condition: Term, on_true: Like, on_false: Like) -> Term:
    a, b = _alike(on_true, on_false)
    if condition.op == "constant":
        return a if condition.number else b
    if a.kind == "c":
        return pair(*(select(condition, *each) for each in zip(a.args, b.args)))
    return make("select", a.dtype, condition, a, b)


def convert(x: Term, dtype: DType) -> Term:
    """Between integers and floats. A float that an integer cannot hold gives any number."""
    if x.op == "constant" and x.kind in "iu" and kind_of(dtype) in "iu":
        return constant(x.number, dtype)
    return x if x.dtype == dtype else make("convert", dtype, x)


def bitcast(x: Term, dtype: DType) -> Term:
    """To a type of the same width. A NaN that was computed may have any sign and payload."""
    if x.dtype == dtype:
        return x
    if x.op == "constant":
        return make("constant", dtype, detail=x.detail)
    return bitcast(x.args[0], dtype) if x.op == "bitcast" else make("bitcast", dtype, x)


def ordered(roots: Iterable[Term], leaves: Container[Term] = ()) -> list[Term]:
    """The terms behind `roots`, each after its operands. Those behind `leaves` are left out."""
    done: dict[Term, None] = {}
    stack = list(roots)[::-1]
    while stack:
        x = stack[-1]
        if missing := [] if x in done or x in leaves else [arg for arg in x.args if arg not in done]:
            stack += missing[::-1]
        else:
            done[stack.pop()] = None
    return list(done)


def each(function: Callable[..., Any], *arrays: Any) -> Array:
    """An array of terms from arrays that broadcast."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def filled(shape: tuple[int, ...], function: Callable[[int], Term]) -> Array:
    """From each element's place in the flat array."""
    return each(function, np.arange(int(np.prod(shape))).reshape(shape))


def lifted(value: Any) -> Any:
    """An array of numbers as one of constant terms. One of terms stays as it is."""
    if isinstance(value, tuple | list):
        return tuple(map(lifted, value))  # pyright: ignore[reportUnknownArgumentType]
    array = np.asarray(value)
    if array.dtype == object:
        return array
    if array.size > TABLE.get().most:
        raise Unencodable("too large")
    flat = array.reshape(-1)
    return filled(array.shape, lambda at: constant(flat[at], array.dtype))
