from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .witness import Witness


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    make: Callable
    """`make(wrong=True)` is the faulty pass, and `make(wrong=False)` its twin."""
    ops: tuple[str, ...]
    witness: Witness | None
    """It shows that the fault is real. `check_pass` never sees it."""


BATCHES = {"tuned": [], "first": [], "second": []}
"""The search was built with `tuned` in sight. The others were written without sight of the search."""
CASES = BATCHES["tuned"]


def case(kind, ops="", witness=None, batch="tuned"):
    return lambda make: BATCHES[batch].append(Case(make.__name__, kind, make, tuple(ops.split()), witness))


first, second = partial(case, batch="first"), partial(case, batch="second")
