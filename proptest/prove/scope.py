"""What was shown, and for what, in words."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...dialects.core.types import DType, Ints, kind_of
from ..judge.contract import Contract
from .equality import Decision, How
from .terms import DTYPES

_LEAST_DECIDED = 0.5
"""If the solver cannot even read more of a rule's programs, too little is known to call the rule bounded."""
_LEAST_IDLE = 10
"""So many programs whose results need no input, and no other, show that a rule only folds."""


@dataclass(frozen=True)
class Proof:
    """False if nothing is known."""

    status: Literal["proved", "bounded", "unknown"]
    scope: str

    def __bool__(self) -> bool:
        return self.status != "unknown"

    def __str__(self) -> str:
        return f"{self.status}: {self.scope}"


class Tried(NamedTuple):
    """One program, at one set of shapes."""

    decision: Decision
    shapes: Sequence[Ints]
    dtypes: Collection[DType]
    rules: Collection[str] = ()

    @property
    def is_complex(self) -> bool:
        return any(kind_of(dtype) == "c" for dtype in self.dtypes)

    @property
    def is_open(self) -> bool:
        """Whether the solver was asked in vain. Nearly every op on complex numbers is unknown to it."""
        return not self.decision.how and self.decision.is_encoded and not self.is_complex


def type_names(dtypes: Iterable[DType]) -> str:
    kinds = {dtype: "biufc".index(dtype.kind.replace("V", "f")) for dtype in DTYPES}
    return ", ".join(
        map(str, sorted({*dtypes}, key=lambda x: (kinds.get(x, len(kinds)), x.itemsize, str(x))))
    )


def _numbers(numbers: Iterable[int]) -> str:
    found = sorted({*numbers})
    is_run = len(found) > 2 and found[-1] - found[0] == len(found) - 1
    return f"{found[0]} to {found[-1]}" if is_run else ", ".join(map(str, found)) or "none"


def ranks_and_sizes(shapes: Collection[Ints]) -> str:
    return f"ranks {_numbers(map(len, shapes))}; sizes {_numbers(size for shape in shapes for size in shape)}"


def _programs(count: int) -> str:
    return f"{count} program" + "s" * (count != 1)


def over_the_reals(contract: Contract) -> str:
    left = (
        "overflow and underflow" if contract == "fast-math" else "NaN, infinities, signed zeros and overflow"
    )
    return f"an identity over the reals, up to the rounding of constants: {left} were only sampled"


def left_out(contract: Contract) -> str:
    """A sentence to end a scope with."""
    return " As fast-math allows, NaN, infinities and the signs of zeros are left out." * (
        contract == "fast-math"
    )


def _doubts(tried: Iterable[Tried]) -> str:
    groups: dict[str, list[Tried]] = {}
    for each in tried:
        groups.setdefault(each.decision.doubt, []).append(each)
    return "; ".join(
        f"{_programs(len(group))} ({type_names(t for each in group for t in each.dtypes) or 'no inputs'}): {doubt}"
        for doubt, group in sorted(groups.items(), key=lambda item: -len(item[1]))
    )


def bounded(tried: Sequence[Tried], contract: Contract, rules: Iterable[str] = (), limit: str = "") -> Proof:
    """`rules` are those that were to be tried, and `limit` says why no more is claimed."""
    # A program whose results need no input says little of a rule that also takes others.
    counted = [each for each in tried if each.decision.is_telling] or tried
    decided = [each for each in counted if each.decision.how]
    undecided = _doubts(each for each in tried if not each.decision.how)
    is_idle = not any(each.decision.is_telling for each in counted)
    # One question left open may be the very one that shows a fault.
    is_open = any(each.is_open for each in tried)
    if is_open or len(decided) < max(_LEAST_IDLE if is_idle else 1, _LEAST_DECIDED * len(counted)):
        count = sum(bool(each.decision.how) for each in tried)
        return Proof(
            "unknown",
            f"sampling found no fault, and the solver decided {count} of {_programs(len(tried))}. "
            f"Not decided: {undecided or 'any whose results depend on an input'}.",
        )
    shapes = {shape for each in decided for shape in each.shapes}
    types = type_names(dtype for each in decided for dtype in each.dtypes)
    parts = [f"all inputs of {_programs(len(decided))}, with their own constants and attributes"]
    parts[0] += f" ({ranks_and_sizes(shapes)}; types {types})" if shapes else ""
    if is_idle:
        parts.append("No result of theirs depends on an input")
    if reals := Counter(each.decision.how for each in decided)[How.OVER_THE_REALS]:
        parts.append(f"For {reals} of them it is {over_the_reals(contract)}")
    if undecided:
        parts.append(f"Only sampled: {undecided}")
    if unseen := sorted({*rules} - {rule for each in tried if each.decision.how for rule in each.rules}):
        parts.append(f"Nothing is shown of {', '.join(unseen)}")
    if limit:
        parts.append(f"Not for every shape and value, since {limit}")
    return Proof("bounded", ". ".join(parts) + "." + left_out(contract))
