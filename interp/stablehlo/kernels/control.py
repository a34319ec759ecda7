"""Control flow, calls and tuples."""

from typing import Any

from xdsl.ir import Operation

from ....dialects.core import limits
from ....dialects.core.errors import Unsupported
from ....dialects.core.types import Array, view
from ...execution import current_execution
from ...registry import Body, kernel


def results_for(op: Operation, values: Any) -> Any:
    """A sequence of results as a kernel must return it: a lone result is bare."""
    return values[0] if len(op.results) == 1 else values


@kernel("func.call")
def call(*arguments: Any, callee: str, op: Operation) -> Any:
    return results_for(op, current_execution().call(callee, *arguments))


@kernel("builtin.unrealized_conversion_cast")
def same_values(*values: Any, op: Operation) -> Any:
    pairs = [(x, view(type)) for x, type in zip(values, op.result_types)]
    is_same = (t.kind != "O" and getattr(x, "dtype", None) == t.dtype and t.admits(x.shape) for x, t in pairs)
    if len(values) != len(op.results) or not all(is_same):
        raise Unsupported("it runs only between types that hold the same numbers")
    return results_for(op, values)


@kernel("stablehlo.while")
def while_(cond: Body, body: Body, *carried: Any, op: Operation) -> Any:
    for _ in range(limits.limit("loop_steps") + 1):
        if not cond(*carried)[0]:
            return results_for(op, carried)
        carried = body(*carried)
    raise limits.exceeded("loop_steps")


@kernel("stablehlo.if")
def if_(true_branch: Body, false_branch: Body, pred: Array, *, op: Operation) -> Any:
    return results_for(op, true_branch() if pred else false_branch())


@kernel("stablehlo.case")
def case(*branches_and_index: Any, op: Operation) -> Any:
    *branches, index = branches_and_index
    return results_for(op, branches[int(index) if 0 <= index < len(branches) else -1]())


@kernel("stablehlo.optimization_barrier")
def optimization_barrier(*values: Any, op: Operation) -> Any:
    return results_for(op, values)


@kernel("stablehlo.tuple")
def tuple_(*values: Any) -> tuple[Any, ...]:
    return values


@kernel("stablehlo.get_tuple_element")
def get_tuple_element(values: tuple[Any, ...], *, index: int) -> Any:
    return values[index]
