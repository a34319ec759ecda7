"""Branches, loops whose length no input decides, and the guards of lowerings."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Operation

from ....dialects.core.types import Array
from ....interp.registry import Body, Kernel
from ....interp.stablehlo.custom_calls import target_of
from ....interp.stablehlo.kernels.control import results_for
from ....passes.engine.lowering import GUARD
from ...prove.terms import TABLE, Term, Unencodable, each, select
from .movement import is_at, is_possible
from .table import binds, encodes

_MOST_STEPS = 64


def _merged(when: Term, taken: Any, other: Any) -> Any:
    if isinstance(taken, tuple):
        return tuple(_merged(when, *pair) for pair in zip(taken, other))  # pyright: ignore[reportUnknownArgumentType, reportUnknownVariableType]
    return each(select, when, taken, other)


def _branched(branches: Sequence[Body], conditions: Sequence[Term]) -> tuple[Any, ...]:
    """The last branch is taken if no condition holds."""
    if not conditions or conditions[0].number:
        return branches[0]()
    if not is_possible(conditions[0]):
        return _branched(branches[1:], conditions[1:])
    guards = TABLE.get().guards
    first, taken = len(guards), branches[0]()
    second, other = len(guards), _branched(branches[1:], conditions[1:])
    guards[first:second] = [~conditions[0] | guard for guard in guards[first:second]]
    guards[second:] = [conditions[0] | guard for guard in guards[second:]]
    return _merged(conditions[0], taken, other)


@encodes("if")
def if_(op: Operation, on_true: Body, on_false: Body, pred: Array) -> Any:
    return results_for(op, _branched([on_true, on_false], [pred.item()]))


@encodes("case")
def case(op: Operation, *branches_and_index: Any) -> Any:
    *branches, index = branches_and_index
    return results_for(op, _branched(branches, [is_at(index.item(), n) for n in range(len(branches) - 1)]))


@encodes("while")
def while_(op: Operation, test: Body, step: Body, *carried: Any) -> Any:
    for _ in range(_MOST_STEPS):
        if (goes_on := test(*carried)[0].item().number) is None:
            raise Unencodable("an input decides when a loop ends")
        if not goes_on:
            return results_for(op, carried)
        carried = step(*carried)
    raise Unencodable("too large")


def _guard(holds: Array) -> None:
    TABLE.get().guards += holds.flat


@binds("custom_call")
def bind_guard(op: Operation) -> Kernel | None:
    return _guard if target_of(op) == GUARD else None
