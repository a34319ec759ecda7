"""Calls, control flow and checks that lowering has left in place."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core import limits
from ....dialects.core.errors import ExecutionError
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, Dims, tensor, view
from ....dialects.tf.executor import graph, island
from ....dialects.tf.inference import branches_of
from ....passes.tf.lowering.guards import GUARD
from ...execution import current_execution
from ...registry import Body, Kernel, binder, kernel
from ..resources import expect


def _results(op: Operation, values: Sequence[Any]) -> Any:
    return values[0] if len(op.results) == 1 else values[: len(op.results)]


def _function(name: str) -> Body:
    return partial(current_execution().call, name)


@kernel(tf.Const)
def constant(*, value: Array) -> Array:
    return value


@kernel(tf.NoOp)
def no_op() -> tuple[()]:
    return ()


@binder(
    tf.Identity,
    tf.IdentityN,
    tf.PlaceholderWithDefault,
    tf.Snapshot,
    tf.StopGradient,
    tf.PreventGradient,
    tf.Cast,
)
def identity(op: Operation) -> Kernel | None:
    same = all(view(a).known_dtype == view(b).known_dtype for a, b in zip(op.operand_types, op.result_types))
    return (lambda *operands: _results(op, operands)) if same else None


@kernel(tf.PartitionedCall, tf.StatefulPartitionedCall, tf.LegacyCall)
def call(*operands: Any, f: str, op: Operation) -> Any:
    return _results(op, _function(f)(*operands))


@kernel(tf.ToBool)
def truth(value: Any) -> np.bool_:
    """A scalar is true unless it is zero or an empty string; any other tensor, unless it is empty."""
    value = np.asarray(value)
    return np.bool_(value.size if value.ndim else bool(value.item()))


def _chosen(op: Operation, selector: Array, count: int) -> int:
    if "If" in op.name:
        return 0 if truth(selector) else 1
    expect(np.ndim(selector) == 0, "the branch index must be a scalar")
    return int(selector) if 0 <= selector < count else count - 1


@binder(tf.If, tf.StatelessIf, tf.Case, tf.StatelessCase)
def branch(op: Operation) -> Kernel:
    names = branches_of(op)
    return lambda selector, *rest: _results(op, _function(names[_chosen(op, selector, len(names))])(*rest))


@kernel(tf.IfRegion, tf.CaseRegion)
def branch_region(*arguments: Any, op: Operation) -> Any:
    *bodies, selector = arguments
    return _results(op, bodies[_chosen(op, selector, len(bodies))]())


@kernel(tf.WhileRegion)
def loop_region(condition: Body, body: Body, *state: Any, op: Operation) -> Any:
    for _ in range(limits.limit("loop_steps") + 1):
        proceed, *forwarded = condition(*state)
        state = tuple(forwarded) or state
        if not truth(proceed):
            return _results(op, state)
        state = body(*state)
    raise limits.exceeded("loop_steps")


@kernel(tf.While, tf.StatelessWhile)
def loop(*state: Any, cond: str, body: str, op: Operation) -> Any:
    return loop_region(_function(cond), _function(body), *state, op=op)


@kernel(graph, island)
def run_in_order(body: Body, *_tokens: None, op: Operation) -> Any:
    """An island comes after all that it waits for, so its token needs no value."""
    return _results(op, (*body(), None))


@binder(tf.Assert)
def assertion(op: Operation) -> Kernel:
    message = attributes_of(op).get(GUARD)

    def run(condition: Array, *data: Array) -> tuple[()]:
        if not np.all(condition):
            shown = " ".join(str(np.ravel(item)[:3].tolist()) for item in data)
            raise ExecutionError(message or f"assertion failed: {shown}")
        return ()

    return run


@kernel(tf.EnsureShape)
def ensure_shape(value: Array, *, shape: Dims | None) -> Array:
    expect(
        tensor(shape, np.bool_).admits(np.shape(value)), f"the shape {list(np.shape(value))} is not {shape}"
    )
    return value
