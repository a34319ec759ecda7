"""Ops that apply a region to elements."""

from collections.abc import Sequence

from ..core.errors import InvalidIR, check
from ..core.types import Ints, Type
from . import forms
from .codecs import I64, Bool, I64s, Pairs, Rows
from .constraints import (
    Body,
    Tensor,
    all_compatible,
    bounded,
    bounds,
    check_axes,
    check_lengths,
    check_predicate,
    check_reducer,
    common_element,
    common_shape,
    dims,
    scalar,
    with_element,
    without,
)
from .definition import RECURSIVE, op


def count_windows(
    label: str,
    shape: Sequence[int | None],
    window: Sequence[int | None],
    strides: Ints | None,
    padding: Rows | None,
    base_dilations: Ints | None = None,
    window_dilations: Ints | None = None,
) -> list[int | None]:
    """How many windows fit along each dimension. An absent or empty list has its usual default."""
    lists = {
        "the strides": strides,
        "the base dilations": base_dilations,
        "the window dilations": window_dilations,
    }
    check_lengths(label, len(shape), **{"the window": window, "the padding": padding or None})
    check_lengths(label, len(shape), **{name: items or None for name, items in lists.items()})
    for name, items in (lists | {"the window's sizes": window}).items():
        if any(item is not None and item <= 0 for item in items or ()):
            raise InvalidIR(f"{label}: {name} must be positive")
    factors = (items or [1] * len(shape) for items in lists.values())

    def count(size: int | None, width: int | None, edges: Ints, step: int, base: int, gap: int) -> int | None:
        if size is None or width is None:
            return None
        room = (size and (size - 1) * base + 1) + sum(edges) - ((width - 1) * gap + 1)
        return max(room // step + 1, 0)

    return [count(*row) for row in zip(shape, window, padding or [(0, 0)] * len(shape), *factors)]


def _inputs_and_inits(label: str, operands: Sequence[Type]) -> tuple[Sequence[Type], Sequence[Type]]:
    count = len(operands) // 2
    check(count and len(operands) % 2 == 0, f"{label}: expected inputs, then one initial value for each")
    return operands[:count], operands[count:]


@op(forms.Reduce(), traits=RECURSIVE)
def reduce(*operands: Tensor, body: Body, dimensions: I64s) -> list[Type]:
    inputs, inits = _inputs_and_inits("reduce_c3", operands)
    input = common_shape("reduce_c1", *inputs)
    check_axes("reduce_c4", "dimensions", dimensions, input.rank)
    shape, limits = without(dims(input), dimensions), bounds(input)
    results = [
        element.with_shape(shape) for element in check_reducer("reduce_c6", body, inputs, inits, shape)
    ]
    return results if limits is None else [bounded(type, without(limits, dimensions)) for type in results]


@op(traits=RECURSIVE)
def reduce_window(
    *operands: Tensor,
    body: Body,
    window_dimensions: I64s,
    window_strides: I64s | None = None,
    base_dilations: I64s | None = None,
    window_dilations: I64s | None = None,
    padding: Pairs | None = None,
) -> list[Type]:
    inputs, inits = _inputs_and_inits("reduce_window_c1", operands)
    input = common_shape("reduce_window_c2", *inputs)
    window = (window_dimensions, window_strides, padding, base_dilations, window_dilations)
    shape = count_windows("reduce_window", dims(input), *window)
    elements = check_reducer("reduce_window_c13", body, inputs, inits, window_dimensions)
    return [element.with_shape(shape) for element in elements]


def _check_arguments(label: str, body: Body, types: Sequence[Type]) -> None:
    if not all_compatible(body.arguments, scalars := [scalar(type) for type in types]):
        raise InvalidIR(f"{label}: the region must take {scalars}, not {list(body.arguments)}")


@op(traits=RECURSIVE)
def select_and_scatter(
    operand: Tensor,
    source: Tensor,
    init_value: Tensor,
    *,
    select: Body,
    scatter: Body,
    window_dimensions: I64s | None = None,
    window_strides: I64s | None = None,
    padding: Pairs | None = None,
) -> Type:
    _check_arguments("select_and_scatter_c9", select, [operand, operand])
    check_predicate("select_and_scatter_c9", select)
    (element,) = check_reducer("select_and_scatter_c10", scatter, [source], [init_value])
    shape = count_windows(
        "select_and_scatter", dims(operand), window_dimensions or (), window_strides, padding
    )
    common_element("select_and_scatter_c1", operand, source)
    common_shape("select_and_scatter_c2", source, operand.with_shape(shape))
    return with_element(operand, element)


@op(traits=RECURSIVE)
def sort(
    first: Tensor, *others: Tensor, comparator: Body, dimension: I64 = -1, is_stable: Bool = False
) -> list[Type]:
    inputs, shape = (first, *others), common_shape("sort_c3", first, *others)
    check(-first.rank <= dimension < first.rank, f"sort_c4: there is no dimension {dimension}")
    _check_arguments("sort_c5", comparator, [input for input in inputs for _ in range(2)])
    check_predicate("sort_c5", comparator)
    return [with_element(shape, input) for input in inputs]


@op(traits=RECURSIVE)
def map(first: Tensor, *others: Tensor, computation: Body, dimensions: I64s) -> Type:
    shape = common_shape("map_c1", first, *others)
    check(dimensions == tuple(range(first.rank)), "map_c3: dimensions must list every dimension in order")
    _check_arguments("map_c4", computation, [first, *others])
    returns_scalar = len(computation.results) == 1 and computation.results[0].dims == ()
    check(returns_scalar, "map_c4: the region must return one tensor of rank 0")
    return with_element(shape, computation.results[0])
