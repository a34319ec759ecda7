"""From a fault on a drawn program to a finding: shrunk, confirmed, and with its guilty pass."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.types import Array
from ..draw.drawn import Drawn
from ..reduce.reducer import reduce_module
from ..search.shrinker import shrink
from .changes import op_names, working_ops
from .findings import CRASH, HANG, WRONG, Cause, Finding
from .referee import SLIPS, Fault, Referee

_MOST_SHRINKS = 60
"""Programs judged. Most of the time of a hunt would go to more."""


def cause_of(fault: Fault) -> Cause:
    is_rewritten = fault.kind not in (CRASH, HANG) and fault.change
    ops = fault.change.ops if is_rewritten else op_names(fault.before)
    return Cause(fault.kind, ops, fault.mark, fault.is_located)


def is_known(referee: Referee, fault: Fault, known: Sequence[Cause]) -> bool:
    """Whether a cause that has been found explains it. That spares the shrinking."""
    cause = cause_of(fault)
    if any(each.may_explain(cause) for each in known):
        return True
    off = sorted({x.guilty for x in known if x.is_narrow and (x.kind == WRONG or fault.kind != WRONG)})
    return bool(off) and not _shows(referee, fault, off)


def _shows(referee: Referee, fault: Fault, off: Sequence[str]) -> bool:
    names = tuple(name for each in off for name in each.split(","))
    return replace(referee, off=names).fault(fault.before, fault.inputs) is not None


def _guilty(referee: Referee, fault: Fault) -> str:
    """Switches off more and more passes. Those that only prepare the way for others go last."""
    switches = [*referee.target.preset.switches()] if referee.target.preset else []
    if not switches or _shows(referee, fault, switches):
        return ""
    last = bisect_left(
        range(len(switches)), True, key=lambda n: not _shows(referee, fault, switches[: n + 1])
    )
    return "" if _shows(referee, fault, switches[last : last + 1]) else switches[last]


def _shrunk(referee: Referee, drawn: Drawn, fault: Fault) -> Fault:
    """With fewer and simpler choices, which only a drawn program has."""
    tries = count(1)
    brief = replace(referee, is_over=lambda: next(tries) > _MOST_SHRINKS or referee.is_over())
    with suppress(*SLIPS):
        if isinstance(found := shrink(brief, drawn, fault), Fault) and found.signature == fault.signature:
            return found
    return fault


def _reduced(referee: Referee, fault: Fault) -> Fault:
    smallest = fault

    def fails(module: ModuleOp, inputs: Sequence[Array] | None) -> bool:
        nonlocal smallest
        if fault.kind != WRONG and module is smallest.before:  # only the inputs differ, which it never sees
            return False
        found = referee.fault(module, inputs)
        if found is None or found.signature != fault.signature:
            return False
        smallest = found
        return True

    reduce_module(fault.before, list(fault.inputs or ()), fails)
    return smallest


def investigate(referee: Referee, fault: Fault, drawn: Drawn | None, seconds: float) -> Finding | None:
    """None if the fault does not show again. `seconds` are for shrinking it."""
    if referee.fault(fault.before, fault.inputs) is None:
        return None
    hurried, smallest = replace(referee, deadline=time.monotonic() + seconds), fault
    if drawn is not None and fault.kind != HANG:  # each step that still hangs takes a second
        smallest = _shrunk(hurried, drawn, fault)
    smallest = _reduced(hurried, smallest)
    # What an earlier model left in the optimizer's process is not this one's fault.
    referee.target.close()
    if (last := replace(referee, is_patient=True).fault(smallest.before, smallest.inputs)) is None:
        return None
    cause, preset = cause_of(last), referee.target.preset
    if preset and (guilty := _guilty(referee, last)):
        cause = replace(cause, guilty=guilty, is_narrow=guilty not in preset.broad)
    return Finding(
        cause,
        last.message,
        referee.target.format_name,
        last.model,
        last.inputs or [],
        len(working_ops(last.before)),
        last.returned,
        last.witness,
        last.expected,
        last.got,
    )
