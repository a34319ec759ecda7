"""What a long axis needs: it may be too slow to run, and a sum along it rounds more."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from ...dialects.core.errors import PasswrightError
from ...dialects.core.structure import walk
from ...dialects.core.types import Array, kind_of, limits_of, view
from ...dialects.core.xdsl_private import clone
from ...interp import Runner
from ...passes.engine.pipeline import run_passes
from ..draw.choices import Choices, Pin
from ..draw.drawing import redraw
from ..draw.focus import Focus
from ..judge.observer import Observer
from ..judge.sides import Side
from ..judge.trial import Trials
from ..judge.verdict import Failure, Judge
from . import tuning
from .variation import longest


class _Work(NamedTuple):
    ops: int
    elements: float


def is_affordable(judge: Judge, focus: Focus, choices: Choices) -> bool:
    """Goes by how the work grows between two shorter lengths. A clock would make a seed unrepeatable."""
    if (size := longest(choices)) <= tuning.LONGEST_UNTRIED:
        return True
    short, long = (_work(judge, focus, choices, length) for length in tuning.TRIED_SIZES)
    if short is None or long is None:
        return False
    first, second = tuning.TRIED_SIZES

    def grown(before: float, after: float, least_power: float) -> float:
        return after * (size / second) ** max(math.log(after / before, second / first), least_power)

    work = grown(short.ops, long.ops, 0) * tuning.WORK_OF_OP + grown(short.elements, long.elements, 1)
    return work <= tuning.MOST_WORK


def _work(judge: Judge, focus: Focus, choices: Choices, size: int) -> _Work | None:
    """Of the program before and after the passes. None if it does not run."""
    pins = (k for k, x in choices.items() if k.label == "size" and type(x) is Pin and x.value > size)
    drawn = redraw(focus, choices | dict.fromkeys(pins, Pin(size)))
    with suppress(PasswrightError):
        if drawn is not None:
            with Observer().active():
                run_passes(after := clone(drawn.module), judge.passes)
            inputs = [each.array for each in drawn.inputs.values()]
            ops = [op for x in (drawn.module, after) for op in walk(Runner().compile(x).lower(*inputs))]
            return _Work(len(ops), 1 + sum(map(_elements, ops)))
    return None


def _elements(op: Operation) -> float:
    types = [view(x.type) for x in (*op.operands, *op.results)]
    sizes = [type.size for type in types if type.is_static] or [0]
    # Unless it reduces, a body may run for each element, or for each pair as in a window.
    is_stepped = op.regions and op.results and sizes[-1] * tuning.TRIED_SIZES[0] > max(sizes) * 2
    return max(sizes) * (tuning.WORK_OF_STEP if is_stepped else 1)


def is_only_rounding(judge: Judge, failure: Failure, observer: Observer, size: int) -> bool:
    """Each term of a sum may round the same way, which random errors do not show."""
    if failure.kind != "results" or size <= tuning.TERMS_PER_ROUNDING or not failure.after:
        return False
    old = Side(failure.before, judge.entry, judge.assets)
    both = Trials(
        old, old.of(failure.after), frozenset(observer.functions), judge.contract, judge.oracle, True
    )
    both.old.least_eps = _eps(failure.inputs or ()) * size / tuning.TERMS_PER_ROUNDING
    return not both.judge(failure.inputs or ()).problem


def _eps(inputs: Sequence[Array]) -> float:
    dtypes = [x.dtype for x in inputs if kind_of(x.dtype) in "fc"] or [np.dtype(np.float32)]
    return max(float(limits_of(dtype).eps) for dtype in dtypes)
