"""The checks with which StableHLO programs test themselves, as ops and as custom calls."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ....dialects.core.errors import ExecutionError
from ....dialects.core.types import Array, bit_width, kind_of
from ....passes.engine.lowering import GUARD
from ...registry import kernel
from ..custom_calls import custom_call
from .numerics import unsigned_bits


def _expect(actual: Array, expected: Array, agree: Callable[[Array, Array], Any], how: str) -> None:
    """Floats, and each part of a complex number, are held to `agree`. Integers must be equal."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        got, wanted = (f"{x.dtype}{list(x.shape)}" for x in (actual, expected))
        raise ExecutionError(f"got {got}, expected {wanted}")
    match kind_of(actual.dtype):
        case "c":
            good = agree(np.real(actual), np.real(expected)) & agree(np.imag(actual), np.imag(expected))
        case "f":
            good = agree(actual, expected)
        case _:
            good, how = actual == expected, "exactly"
    if not np.all(good):
        index = tuple(map(int, np.argwhere(~good)[0]))
        count = f"{good.size - np.count_nonzero(good)} of {good.size} elements differ"
        raise ExecutionError(
            f"at {list(index)}: got {actual[index]}, expected {expected[index]} {how}; {count}"
        )


def _within(tolerance: float) -> Callable[[Array, Array], Any]:
    def agree(a: Array, b: Array) -> Any:
        a, b = a.astype(np.float64), b.astype(np.float64)
        return (a == b) | (np.isnan(a) & np.isnan(b)) | (np.abs(a - b) <= tolerance)

    return agree


def ulps_between(a: Array, b: Array) -> Array:
    """How many floats lie from one to the other. What is not finite is either equal or furthest away."""
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    has_sign = bool(np.asarray(-1.0).astype(a.dtype) < 0)
    mask = np.uint64((1 << bit_width(a.dtype) - has_sign) - 1)
    p, q = (unsigned_bits(x).astype(np.uint64) & mask for x in (a, b))
    steps = np.where(np.signbit(wide_a) == np.signbit(wide_b), np.maximum(p, q) - np.minimum(p, q), p + q)
    apart = np.where(_within(0)(a, b), np.uint64(0), np.uint64(2**64 - 1))
    return np.where(np.isfinite(wide_a) & np.isfinite(wide_b), steps, apart)


@kernel("check.expect_eq")
@custom_call("check.expect_eq")
def expect_eq(actual: Array, expected: Array) -> None:
    _expect(actual, expected, _within(0), "exactly")


@kernel("check.expect_almost_eq")
@custom_call("check.expect_almost_eq")
def expect_almost_eq(actual: Array, expected: Array, *, tolerance: float = 1e-3) -> None:
    _expect(actual, expected, _within(tolerance), f"within {tolerance:g}")


@kernel("check.expect_eq_const", "check.expect_almost_eq_const")
def expect_const(actual: Array, *, value: Array, tolerance: float = 0) -> None:
    expect_almost_eq(actual, value, tolerance=tolerance)


@kernel("check.expect_close")
@custom_call("check.expect_close")
def expect_close(
    actual: Array, expected: Array, *, max_ulp_difference: int = 3, min_ulp_difference: int = 0
) -> None:
    def agree(a: Array, b: Array) -> Any:
        ulps = ulps_between(a, b)
        return (min_ulp_difference <= ulps) & (ulps <= max_ulp_difference)

    _expect(actual, expected, agree, f"within {min_ulp_difference} to {max_ulp_difference} ULP")


@custom_call("check.eq")
def eq(actual: Array, expected: Array) -> Any:
    expect_almost_eq(actual, expected, tolerance=1e-4)
    return np.True_


@custom_call(GUARD)
def guard(holds: Array, *, backend_config: str) -> None:
    if not holds.all():
        raise ExecutionError(f"{backend_config}, at {np.argwhere(~holds)[0].tolist()}")


@kernel("interpreter.probe")
def probe(operand: Array) -> Array:
    """Only marks a value: a run that asks for probes saves it."""
    return operand


@kernel("interpreter.print")
def print_(operand: Array) -> None:
    print(operand)
