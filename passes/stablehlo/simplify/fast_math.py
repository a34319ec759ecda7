"""Algebra that is true of real numbers, but not of every float. Much of it is exact for integers."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import Array
from ...engine.rules import Rule, rule
from .algebra import opposite, splat

ON_INTEGERS: list[Rule] = []


def law(*patterns: Any, shared: bool = False) -> Callable[[Callable[..., Any]], Rule]:
    """A rule that is also exact if its `x` is an integer or a boolean, and joins `ON_INTEGERS` for that."""

    def register(function: Callable[..., Any]) -> Rule:
        @wraps(function)
        def on_integers(*, x: Value, **captures: Any) -> Any:
            require(x.kind in "biu", "for floats this needs fast_math=true")
            return function(x=x, **captures)

        ON_INTEGERS.append(Rule(on_integers, patterns, shared))
        return Rule(function, patterns, shared)

    return register


@law(lambda x: hlo.multiply(x, 0), lambda x: hlo.subtract(x, x))
def cancel_to_zero(x: Value) -> int:
    return 0


@law(lambda x: hlo.multiply(x, -1), lambda x: hlo.subtract(0, x))
def plain_negation(x: Value) -> Value:
    return -x


@law(lambda x, y: hlo.add(x, hlo.negate(y)), shared=True)
def add_negation(x: Value, y: Value) -> Value:
    return x - y


@law(lambda x, y: hlo.subtract(x, hlo.negate(y)), shared=True)
def subtract_negation(x: Value, y: Value) -> Value:
    return x + y


@law(lambda x, y: hlo.subtract(hlo.add(x, y), y), lambda x, y: hlo.add(hlo.subtract(x, y), y), shared=True)
def cancel_term(x: Value) -> Value:
    return x


@law(
    lambda x, a, b: hlo.add(hlo.add(x, a), b),
    lambda x, a, b: hlo.multiply(hlo.multiply(x, a), b),
    lambda x, a, b: hlo.and_(hlo.and_(x, a), b),
    lambda x, a, b: hlo.or_(hlo.or_(x, a), b),
    lambda x, a, b: hlo.xor(hlo.xor(x, a), b),
)
def gather_constants(x: Value, a: Array, b: Array, op: Operation) -> Value:
    require(x.constant is None, "all three operands are constants")
    combine = hlo.OPS[op.name]
    return combine(x, combine(*(np.broadcast_to(splat(each), x.shape) for each in (a, b))))


@law(lambda x, direction: hlo.compare(x, x, comparison_direction=direction, compare_type=...))
def compare_with_itself(x: Value, direction: str) -> bool:
    return direction in ("EQ", "LE", "GE")


@law(
    lambda x, y, direction, ordering: hlo.not_(
        hlo.compare(x, y, comparison_direction=direction, compare_type=ordering)
    )
)
def negate_comparison(x: Value, y: Value, direction: str, ordering: str | None) -> Value:
    return opposite(x, y, direction, ordering)


@law(
    lambda x, y, direction: hlo.select(
        hlo.compare(x, y, comparison_direction=direction, compare_type=...), x, y
    ),
    shared=True,
)
def select_extreme(x: Value, y: Value, direction: str) -> Value:
    require(x.kind != "c", "complex numbers have no order")
    if direction in ("EQ", "NE"):
        return y if direction == "EQ" else x
    return hlo.maximum(x, y) if direction in ("GT", "GE") else hlo.minimum(x, y)


@rule(lambda x: hlo.add(x, 0.0), lambda x: hlo.subtract(x, -0.0), lambda x: hlo.multiply(x, 1))
def drop_nearly_neutral_operand(x: Value) -> Value:
    return x


@rule(lambda x: hlo.divide(x, x))
def divide_by_itself(x: Value) -> int:
    require(x.kind in "fc", "it divides integers")
    return 1


@rule(lambda x, divisor: hlo.divide(x, divisor))
def multiply_by_reciprocal(x: Value, divisor: Array) -> Value:
    require(x.kind == "f", "it does not divide floats")
    with np.errstate(all="ignore"):
        reciprocal = np.asarray(1 / np.float64(splat(divisor))).astype(x.dtype)
    require(np.isfinite(reciprocal) and reciprocal != 0, "the reciprocal is out of range")
    return x * np.broadcast_to(reciprocal, x.shape)


@rule(lambda x: hlo.power(x, 0.5))
def power_of_half(x: Value) -> Value:
    return hlo.sqrt(x)


@rule(lambda x, y: hlo.divide(x, hlo.sqrt(y)))
def divide_by_root(x: Value, y: Value) -> Value:
    return x * hlo.rsqrt(y)


@rule(lambda x: hlo.log(hlo.exponential(x)), lambda x: hlo.exponential(hlo.log(x)), shared=True)
def cancel_logarithm(x: Value) -> Value:
    require(x.kind == "f", "a complex logarithm has many branches")
    return x


@rule(lambda x, y: hlo.multiply(hlo.exponential(x), hlo.exponential(y)))
def add_exponents(x: Value, y: Value) -> Value:
    return hlo.exponential(x + y)
