"""A scan that multiplies each slice of its input by one matrix gets one large product before the loop."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...dialects.core.ops import attributes_of
from ...dialects.core.types import Array
from ..plan.steps import Loop, Slot, Step, is_static
from ..registry import Makes
from .kernels.shapes import clamped

_MOST_ELEMENTS = 1 << 26


def _is(step: Step | None, name: str, makes: Makes) -> bool:
    """The planner's own views carry the name of the op that needed them, but make something else."""
    return step is not None and step.op.name == f"stablehlo.{name}" and step.makes is makes


def _trips(loop: Loop, makers: dict[Slot, Step]) -> int:
    """Of `for (i = first; i < last; i += 1)`. 0 for any other loop."""
    test = makers.get(loop.condition[0])
    if test is None or not _is(test, "compare", Makes.ELEMENTWISE) or test.inputs[0] not in loop.outputs:
        return 0
    counter, last = test.inputs
    position = list(loop.outputs).index(counter)
    count = makers.get(loop.following[position])
    if count is None or not _is(count, "add", Makes.ELEMENTWISE) or count.inputs[0] is not counter:
        return 0
    numbers = [slot.value for slot in (loop.initial[position], last, count.inputs[1])]
    counts_up = attributes_of(test.op)["comparison_direction"] == "LT" and numbers[2] == 1
    return (
        int(numbers[1]) - int(numbers[0])
        if counts_up and all(isinstance(n, np.integer) for n in numbers)
        else 0
    )


def _all_products(is_transposed: bool, shape: Sequence[int], xs: Array, weights: Array) -> Array:
    return (xs.reshape(-1, xs.shape[-1]) @ (weights.T if is_transposed else weights)).reshape(shape)


def _one_product(products: Array, index: Array) -> Array:
    return products[clamped(index, len(products) - 1)]


def _split(product: Step, makers: dict[Slot, Step], trips: int, depth: int) -> tuple[Step, Step] | None:
    """The step for before the loop, and the one that takes the product's place."""
    if not _is(product, "dot_general", Makes.FRESH):
        return None
    (x, weights), (result,), attributes = product.inputs, product.outputs, attributes_of(product.op)
    taken = makers.get(x)
    if taken and _is(taken, "reshape", Makes.REARRANGED):
        taken = makers.get(taken.inputs[0])
    if taken is None or not _is(taken, "dynamic_slice", Makes.VIEW) or not (x.shape and result.shape):
        return None
    xs, index = taken.inputs[:2]
    if not is_static(xs.shape) or not is_static(result.shape):
        return None
    length, *rest = xs.shape or (0,)
    is_plain = (
        not attributes["lhs_batching_dimensions"]
        and tuple(attributes["lhs_contracting_dimensions"]) == (len(x.shape) - 1,)
        and len(weights.shape or ()) == 2
        and x.dtype == weights.dtype == result.dtype in (np.float32, np.float64)
    )
    is_whole_slice = taken.outputs[0].shape == (1, *rest) and x.shape[-1:] == tuple(rest[-1:]) and x.size > 0
    pays = length <= trips and length * result.size <= _MOST_ELEMENTS
    if not (is_plain and is_whole_slice and pays) or max(xs.depth, weights.depth) > depth:
        return None
    products = Slot((length, *result.shape), result.dtype, depth)
    kernel = partial(_all_products, attributes["rhs_contracting_dimensions"][0] == 1, products.shape or ())
    before = Step(product.op, kernel, [xs, weights], [products], Makes.FRESH)
    return before, Step(product.op, _one_product, [products, index], [result], Makes.VIEW)


def hoist_products(loop: Loop, depth: int) -> list[Step]:
    """Changes the loop's body, and returns the steps to run before it. `depth` is that of those steps."""
    steps = (step for step in (*loop.test, *loop.body) if isinstance(step, Step))
    makers, hoisted = {slot: step for step in steps for slot in step.outputs}, list[Step]()
    if (trips := _trips(loop, makers)) > 1:
        for position, step in enumerate(loop.body):
            if isinstance(step, Step) and (split := _split(step, makers, trips, depth)):
                hoisted.append(split[0])
                loop.body[position] = split[1]
    return hoisted
