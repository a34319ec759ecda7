"""A question for the solver, in a form that is the same wherever in a tensor it arises."""

from collections.abc import Container, Hashable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ...dialects.core.types import DType
from .terms import UNINTERPRETED, Term, ordered

_WEIGHTS = {"mul": 1, "fma": 3, "div": 2, "rem": 2, "sqrt": 8}
"""These take gates by the square of their width."""
_FLOAT_GATES = 12
"""For each bit of an op that aligns and rounds."""


class Node(NamedTuple):
    op: str
    dtype: DType
    args: tuple[int, ...]
    """Earlier nodes."""
    detail: Hashable


class Outcome(Enum):
    NEVER = auto()
    POSSIBLE = auto()
    UNDECIDED = auto()


class Answer(NamedTuple):
    outcome: Outcome
    bits: dict[int, int]
    """Of each variable, by its node, where the goal is possible."""
    work: int = 0
    """In z3's own units, which are the same in every run."""


@dataclass
class Query:
    """Whether `goal` can be true, if the `cut` terms may have any value."""

    goal: Term
    cut: Container[Term] = ()

    def __post_init__(self) -> None:
        self.terms = ordered([self.goal], self.cut)
        places = {x: place for place, x in enumerate(self.terms)}
        self.nodes = tuple(
            Node("variable", x.dtype, (), None)
            if x in self.cut or x.op in ("variable", "opaque")
            else Node(x.op, x.dtype, tuple(places[arg] for arg in x.args), x.detail)
            for x in self.terms
        )

    @property
    def is_loose(self) -> bool:
        """Whether the solver may choose values that no run gives."""
        return any(x.op in UNINTERPRETED or (x in self.cut and x.op != "variable") for x in self.terms)

    @property
    def gates(self) -> int:
        """Roughly. z3 does not count all the work of making them."""
        total = 0
        for x, node in zip(self.terms, self.nodes):
            width = 8 * x.dtype.itemsize
            rounds = x.kind == "f" and node.args and x.op not in ("select", "neg", "abs")
            total += _WEIGHTS.get(node.op, 0) * width**2 + width * (_FLOAT_GATES if rounds else 1)
        return total
