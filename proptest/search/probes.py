"""Learns what a user's pass compares, by running a copy of its functions in which each comparison reports.

Such a run only steers the search. What is judged is always the user's own code.
"""

import ast
import linecache
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeVar

import numpy as np

_T = TypeVar("_T")
_STAND_IN = "the probe"
"""A constant of the copied code, which is then swapped for the probe: so the code needs no new name."""
_LIKE_COMPARISONS = ("close", "equal", "isin", "approx")
_MOST_FACTS = 200


@dataclass(eq=False)
class Site:
    """A comparison in the source, or a difference, quotient or remainder in one."""

    file: str
    line: int
    text: str
    outcomes: set[bool] = field(default_factory=set[bool])
    sides: list[Any] = field(default_factory=list[Any])
    """Those of the evaluation that is under way."""
    latest: Sequence[Any] = ()
    tries: int = 0
    """How often the search has tried to turn it."""


class Fact(NamedTuple):
    site: Site
    left: Any
    right: Any


class Probe:
    def __init__(self, functions: Iterable[FunctionType]) -> None:
        self.sites: list[Site] = []
        self._facts: list[Fact] = []
        self._copies: dict[FunctionType, CodeType] = {}
        files: dict[str, dict[Any, CodeType]] = {}
        for function in functions:
            if (file := function.__code__.co_filename) not in files:
                files[file] = self._compiled(file)
            if copy := files[file].get(_identity(function.__code__)):
                self._copies[function] = copy

    def __bool__(self) -> bool:
        return bool(self._copies)

    @contextmanager
    def active(self) -> Generator[list[Fact]]:
        """Gives the list that the comparisons are added to."""
        self._facts, originals = [], {function: function.__code__ for function in self._copies}
        try:
            for function, copy in self._copies.items():
                function.__code__ = copy
            yield self._facts
        finally:
            for function, original in originals.items():
                function.__code__ = original

    def side(self, number: int, index: int, value: _T) -> _T:
        self.sites[number].sides[index:] = [value]
        return value

    def outcome(self, number: int, value: _T) -> _T:
        site = self.sites[number]
        site.latest, site.sides = site.sides, []
        if len(self._facts) < _MOST_FACTS:
            self._facts += (Fact(site, *pair) for pair in zip(site.latest, site.latest[1:]))
        truth: Any = value
        if type(truth) in (bool, np.bool_) or (type(truth) is np.ndarray and truth.dtype == bool):
            site.outcomes.add(bool(np.all(truth)))
        return value

    def _compiled(self, file: str) -> dict[Any, CodeType]:
        """The file's functions that can be told apart. None, if its source cannot be had."""
        if (tree := parsed(file)) is None:
            return {}
        tree = ast.fix_missing_locations(_Reporting(file, self.sites).visit(tree))
        codes = [*_codes(self._bound(compile(tree, file, "exec", dont_inherit=True)))]
        counts = Counter(map(_identity, codes))
        return {_identity(code): code for code in codes if counts[_identity(code)] == 1}

    def _bound(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return value.replace(co_consts=tuple(map(self._bound, value.co_consts)))
        return self if isinstance(value, str) and value == _STAND_IN else value


def parsed(file: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError):
        return ast.parse(text) if (text := "".join(linecache.getlines(file))) else None
    return None


def _identity(code: CodeType) -> tuple[Any, ...]:
    return code.co_qualname, code.co_firstlineno, code.co_freevars, code.co_argcount


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        yield from _codes(inner) if isinstance(inner, CodeType) else ()


class _Reporting(ast.NodeTransformer):
    """Wraps each side of a comparison, and the whole, in calls that return what they get."""

    def __init__(self, file: str, sites: list[Site]) -> None:
        self.file, self.sites, self.depth = file, sites, 0

    def _call(self, method: str, *arguments: int | ast.expr) -> ast.expr:
        nodes = [ast.Constant(each) if isinstance(each, int) else each for each in arguments]
        return ast.Call(ast.Attribute(ast.Constant(_STAND_IN), method, ast.Load()), nodes, [])

    def _open(self, node: ast.expr) -> int:
        self.sites.append(Site(self.file, node.lineno, ast.unparse(node)))
        number, self.depth = len(self.sites) - 1, self.depth + 1
        self.generic_visit(node)
        self.depth -= 1
        return number

    def _sides(self, number: int, sides: Sequence[ast.expr]) -> list[ast.expr]:
        return [self._call("side", number, index, side) for index, side in enumerate(sides)]

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        number = self._open(node)
        node.left, *node.comparators = self._sides(number, [node.left, *node.comparators])
        return self._call("outcome", number, node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        is_gap = self.depth and isinstance(node.op, ast.Sub | ast.Div)
        if not is_gap and not isinstance(node.op, ast.Mod):
            return self.generic_visit(node)
        number = self._open(node)
        node.left, node.right = self._sides(number, [node.left, node.right])
        return self._call("outcome", number, node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func).rpartition(".")[2]
        is_plain = len(node.args) > 1 and not any(isinstance(each, ast.Starred) for each in node.args)
        if not is_plain or not any(word in name for word in _LIKE_COMPARISONS):
            return self.generic_visit(node)
        number = self._open(node)
        node.args[:2] = self._sides(number, node.args[:2])
        return self._call("outcome", number, node)
