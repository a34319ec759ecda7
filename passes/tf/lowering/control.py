"""Constants, calls and control flow."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from xdsl.ir import Operation, Region

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core.builder import Value, region
from ....dialects.core.errors import Declined, PasswrightError, require
from ....dialects.core.types import Array, Dims, Type
from ....dialects.tf.inference import branches_of
from ...engine.lowering import call, trace
from ...engine.rules import rule
from ...stablehlo import arrays
from ..late_loops import LATE
from .counted import tightened
from .guards import guard
from .lists import Stacked, stacked

Body: TypeAlias = Callable[[Sequence[Value]], Sequence[Value]]


@rule(tf.Const)
def tf_constant(*, value: Array) -> Array:
    require(isinstance(value, np.ndarray) and value.dtype != object, "it is not made of numbers")
    return value


@rule(
    tf.Identity,
    tf.IdentityN,
    tf.PlaceholderWithDefault,
    tf.PreventGradient,
    tf.Snapshot,
    tf.StopGradient,
    tf.NoOp,
)
def tf_identity(*operands: Value) -> Sequence[Value]:
    return operands


@rule(tf.EnsureShape)
def tf_ensure_shape(x: Value, *, shape: Dims | None) -> Value:
    require(x.type.with_shape(shape).admits(x.shape), "the check fails")
    return x


@rule(tf.CheckNumerics)
def tf_check_numerics(x: Value, *, message: str) -> Value:
    guard(hlo.is_finite(x), f"{message}: the tensor has NaN or infinite values")
    return x


@rule(tf.Assert)
def tf_assert_of_true(condition: Value, *_data: Value) -> None:
    require(condition.constant is not None and np.all(condition.constant), "it may fail")


@rule(tf.LegacyCall, tf.PartitionedCall, tf.StatefulPartitionedCall)
def tf_call(*operands: Value, f: str, op: Operation) -> Sequence[Value]:
    require(
        LATE not in op.attributes or all(x.type.has_shape for x in operands), "it is lowered when it is made"
    )
    return call(f, operands)


@rule(tf.ToBool)
def tf_to_bool(x: Value) -> Value:
    if x.rank:
        return arrays.full((), x.type.size > 0, np.bool_)
    require(x.kind != "O", "it is not a number")
    return x if x.kind == "b" else arrays.compare(x, "NE", 0)


def _is_plain(value: Value) -> bool:
    return value.type.has_shape and value.kind != "O"


def _regions(types: Sequence[Type], bodies: Sequence[Callable[..., Sequence[Value]]]) -> list[Region]:
    """An error declines: a branch that is never taken may well not fit the shapes of this call."""
    built: list[Region] = []
    try:
        for body in bodies:
            built.append(region(types, body, hlo.VOCABULARY))
    except PasswrightError as error:
        for unused in built:
            unused.drop_all_references()
        raise Declined(error.message) from None
    return built


def _branch(
    op: Operation, selector: Value, branches: Sequence[Callable[[], Sequence[Value]]]
) -> Sequence[Value]:
    is_if = "If" in op.name
    selector = tf_to_bool(selector) if is_if else selector
    require(selector.shape == (), "its index is not a scalar")
    if (known := selector.constant) is not None:
        index = int(not known) if is_if else int(known)
        return branches[index if 0 <= index < len(branches) else -1]()
    types: list[list[Type]] = []

    def checked(branch: Callable[[], Sequence[Value]]) -> Sequence[Value]:
        require(
            all(map(_is_plain, results := branch())), "a branch gives more than numbers of a static shape"
        )
        types.append([result.type for result in results])
        require(types[-1] == types[0], "its branches give different shapes")
        return results

    regions = _regions([], [partial(checked, branch) for branch in branches])
    return (hlo.if_ if is_if else hlo.case).many(selector, regions=regions, result=types[0])


@rule(tf.Case, tf.If, tf.StatelessCase, tf.StatelessIf)
def tf_branch(selector: Value, *operands: Value, op: Operation) -> Sequence[Value]:
    return _branch(op, selector, [partial(call, name, operands) for name in branches_of(op)])


@rule(tf.CaseRegion, tf.IfRegion)
def tf_branch_region(selector: Value, *, op: Operation) -> Sequence[Value]:
    return _branch(op, selector, [partial(trace, branch, []) for branch in op.regions])


def _changed_lists(start: Sequence[Value], body: Body) -> dict[int, tuple[Stacked, Type]]:
    """The lists that a loop changes, and their items' type. Found by lowering its body and throwing that away."""
    lists = {index: held for index, value in enumerate(start) if (held := stacked(value)) is not None}
    changed: dict[int, tuple[Stacked, Type]] = {}

    def step(*values: Value) -> list[Value]:
        before = [new if _is_plain(old) else old for old, new in zip(start, values)]
        for index, value in enumerate(body(before)):
            if index in lists and value != before[index]:
                if (held := stacked(value)) is None or held.item is None:
                    raise Declined("it carries a list that cannot be stacked")
                changed[index] = lists[index], held.item
        return []

    if lists:
        _regions([value.type for value in start], [step])[0].drop_all_references()
    return changed


def _loop(start: Sequence[Value], condition: Body, body: Body) -> Sequence[Value]:
    """Numbers and stacked lists are carried round. Anything else, such as a handle, must come back unchanged."""
    lists = _changed_lists(start, body)

    def carried(values: Sequence[Value]) -> list[Value]:
        require(len(values) == len(start), "it changes its number of values")
        found: list[Value] = []
        for index, (old, new) in enumerate(zip(start, values)):
            if index in lists:
                (first, item), held = lists[index], stacked(new)
                if held is None or (held.dims, held.length) != (first.dims, first.length):
                    raise Declined("it changes the length or the shape of a list")
                found += held.holding(item)
            elif _is_plain(old):
                require(new.type == old.type, "it changes a shape")
                found.append(new)
            else:
                require(new == old, "it changes more than static numbers")
        return found

    def state(values: Sequence[Value]) -> list[Value]:
        rest = iter(values)
        return [
            lists[index][0].spelled(next(rest), next(rest))
            if index in lists
            else next(rest)
            if _is_plain(old)
            else old
            for index, old in enumerate(start)
        ]

    def test(*values: Value) -> list[Value]:
        proceed, *forwarded = condition(before := state(values))
        require(not forwarded or forwarded == before, "its condition changes the state")
        return [tf_to_bool(proceed)]

    initial = carried(start)
    types = [value.type for value in initial]
    goes_on, step = _regions(types, [test, lambda *values: carried(body(state(values)))])
    initial, goes_on = tightened(initial, goes_on, step)
    return state(hlo.while_.many(*initial, regions=[goes_on, step], result=types))


@rule(tf.StatelessWhile, tf.While)
def tf_while(*operands: Value, cond: str, body: str) -> Sequence[Value]:
    return _loop(operands, partial(call, cond), partial(call, body))


@rule(tf.WhileRegion)
def tf_while_region(*operands: Value, op: Operation) -> Sequence[Value]:
    return _loop(operands, partial(trace, op.regions[0]), partial(trace, op.regions[1]))
