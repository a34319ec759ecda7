"""Runs one op for a pass that needs its value. Passes get this from the op's dialect."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects.core import limits
from ..dialects.core.errors import LimitExceeded, PasswrightError
from ..dialects.core.registry import dialects_of
from ..dialects.core.structure import captures, walk
from ..dialects.core.types import Array, view
from ..passes.engine.session import current_session
from .blame import blamed
from .program import Program, needs_lowering
from .registry import own_kernel


def evaluate(op: Operation, inputs: Sequence[Array]) -> Sequence[Array] | None:
    """The results of a pure op, given its operands and then its regions' captures. None if it can't run."""
    for type in (view(result.type) for result in op.results):
        if type.is_static and type.known_dtype is not None:
            limits.enforce("tensor_bytes", type.size * type.dtype.itemsize)
    operands, captured = inputs[: len(op.operands)], iter(inputs[len(op.operands) :])
    try:
        # The rules that lower an op to run it are no part of the pass that asks.
        with blamed(op), np.errstate(all="ignore"), current_session().aside().active():
            if not op.regions and not needs_lowering(op) and (kernel := own_kernel(op)):
                results = kernel(*operands)
            else:
                program = Program(ModuleOp([]))
                program.to_lower = dialects_of([each for each in (op, *walk(op)) if needs_lowering(each)])
                bodies = [
                    partial(program.plan(region), *(next(captured) for _ in captures(region)))
                    for region in op.regions
                ]
                results = program.bind(op)[0](*bodies, *operands)
    except LimitExceeded:
        raise
    except PasswrightError:
        return None  # running the program will report it, if it gets that far
    values = [results] if len(op.results) == 1 else results or ()
    arrays = [np.asarray(value) for value in values if isinstance(value, np.ndarray | np.generic)]
    return arrays if len(arrays) == len(op.results) else None
