"""`scf`. These only move values, and branch with `bool` and `int`, so that poison can pass through."""

from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ...dialects.core import limits
from ...dialects.core.errors import Unsupported
from ...dialects.core.types import Ints, view
from ...dialects.standard.sizes import ensure
from ..registry import Body, Kernel, binder, kernel
from ..stablehlo.kernels.control import results_for


def _check_yields(op: Operation) -> None:
    """xDSL's verifier does not."""
    for index, region in enumerate(op.regions):
        if len(region.blocks) > 1:
            raise Unsupported("a region of more than one block cannot be run", op)
        end = region.first_block and region.block.last_op
        given, wanted = end.operand_types if end else (), op.result_types
        if op.name == "scf.while":
            given, wanted = (given, op.operand_types) if index else (given[1:], wanted)
        # A lowering may know a shape on one side only.
        fits = (a == b or (view(a).element == view(b).element is not None) for a, b in zip(given, wanted))
        ensure(len(given) == len(wanted) and all(fits), "a region yields other types than the op needs")


def _if(then: Body, otherwise: Body, condition: Any, *, op: Operation) -> Any:
    return results_for(op, then() if condition else otherwise() if op.regions[1].first_block else ())


def _while(test: Body, body: Body, *carried: Any, op: Operation) -> Any:
    for _ in range(limits.limit("loop_steps") + 1):
        goes_on, *passed = test(*carried)
        if not goes_on:
            return results_for(op, passed)
        carried = body(*passed)
    raise limits.exceeded("loop_steps")


def _execute(body: Body, *, op: Operation) -> Any:
    return results_for(op, body())


_UNVERIFIED: dict[str, Kernel] = {"scf.if": _if, "scf.while": _while, "scf.execute_region": _execute}


@binder(*_UNVERIFIED)
def bind_checked(op: Operation) -> Kernel:
    _check_yields(op)
    return partial(_UNVERIFIED[op.name], op=op)


@kernel("scf.for")
def for_(body: Body, start: Any, stop: Any, step: Any, *carried: Any, op: Operation) -> Any:
    dtype = view(op.operands[0].type).dtype
    if "unsignedCmp" in op.attributes or dtype == np.bool_:
        raise Unsupported("an unsigned loop, or one that counts in i1, is not supported")
    first, last, stride = int(start), int(stop), int(step)
    ensure(stride > 0, f"its step must be positive, not {stride}")
    limits.enforce("loop_steps", -((first - last) // stride))
    for counter in range(first, last, stride):
        carried = body(dtype.type(counter), *carried)
    return results_for(op, carried)


@kernel("scf.index_switch")
def index_switch(default: Body, *branches_and_index: Any, cases: Ints, op: Operation) -> Any:
    *branches, index = branches_and_index
    return results_for(op, dict(zip(cases, branches)).get(int(index), default)())
