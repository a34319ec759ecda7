"""Two ops in a row that undo each other, or do what one can."""

import math

import ml_dtypes
import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import Declined, require
from ....dialects.core.ops import operands_of
from ....dialects.core.types import Array, DType, kind_of
from ...engine.matching import Matched
from ...engine.rules import rule
from .idle import REDUCING

_IDEMPOTENT = (onnx.Abs, onnx.Ceil, onnx.Floor, onnx.Relu, onnx.Round, onnx.Sign)
_CLAMPS = (onnx.Clip, onnx.Max, onnx.Min, onnx.Relu)
_PLAIN = (*map(np.dtype, "?bhiqBHIQefd"), np.dtype(ml_dtypes.bfloat16))


@rule(lambda x, f=(onnx.Neg, onnx.Not, onnx.BitwiseNot): f(f(x)), shared=True)
def cancel_involution(x: Value) -> Value:
    return x


@rule(lambda x, f=_IDEMPOTENT: f(f(x)), shared=True)
def drop_repeat(f: Matched) -> Value:
    return Value(f.op.operands[0])


@rule(lambda test, a, b: onnx.Where(onnx.Not(test), a, b), shared=True)
def choose_on_negation(test: Value, a: Value, b: Value) -> Value:
    return onnx.Where(test, b, a)


def _holds_every_value(narrow: DType, wide: DType) -> bool:
    if kind_of(narrow) == "b" or kind_of(wide) == "b":
        return kind_of(narrow) == "b"
    if kind_of(narrow) == "f":
        return kind_of(wide) == "f" and narrow.itemsize < wide.itemsize
    own = np.iinfo(narrow)
    if kind_of(wide) == "f":
        return own.bits <= ml_dtypes.finfo(wide).nmant + 1
    return np.iinfo(wide).min <= own.min and own.max <= np.iinfo(wide).max


@rule(lambda x, inner=onnx.Cast, outer=onnx.Cast: outer(inner(x)), shared=True)
def skip_widening(x: Value, inner: Matched, outer: Matched) -> Value:
    first, middle, last = x.dtype, inner.result.dtype, outer.result.dtype
    require(all(dtype in _PLAIN for dtype in (first, middle, last)), "a type has its own rules of conversion")
    require(_holds_every_value(first, middle), "the first conversion may change a value")
    is_through_float = kind_of(first) != "f" == kind_of(middle) and kind_of(last) in "iu"
    require(
        not is_through_float or first == last or _holds_every_value(first, last),
        "only an integer wraps around",
    )
    return x if first == last else outer(x)


def _range_of(clamp: Matched, x: Value) -> tuple[float, float]:
    bounds = [None if each is None else each.known() for each in operands_of(clamp.op) if each != x]
    require(all(b is None or (b.size == 1 and b.ndim <= x.rank) for b in bounds), "a bound is not one number")
    numbers = [None if bound is None else bound.item() for bound in bounds]
    require(
        all(n is None or (math.isfinite(n) and (n or math.copysign(1, n) > 0)) for n in numbers),
        "a bound is special",
    )
    match clamp.definition, numbers:
        case onnx.Relu, []:
            return 0, math.inf
        case onnx.Max, [low] if low is not None:
            return low, math.inf
        case onnx.Min, [high] if high is not None:
            return -math.inf, high
        case onnx.Clip, [low, high] if low is not None and high is not None and low <= high:
            return low, high
        case _:  # without a bound, runtimes clip to the largest finite number
            raise Declined("it does not clamp to a plain range")


@rule(lambda x, *a, b, inner=_CLAMPS, outer=_CLAMPS: outer(inner(x, *a), *b))
def merge_clamps(x: Value, inner: Matched, outer: Matched) -> Value:
    require(x.dtype == np.float32, "runtimes may lack a Clip for its type")
    bounds = _range_of(outer, inner.result)
    low, high = (min(max(end, bounds[0]), bounds[1]) for end in _range_of(inner, x))
    if math.isinf(low) or math.isinf(high):
        return onnx.Min(x, high) if math.isinf(low) else onnx.Max(x, low)
    return onnx.Clip(x, low, high)


@rule(lambda x, axes, again, f=REDUCING: onnx.Unsqueeze(f(x, axes, keepdims=0), again))
def keep_reduced_axes(x: Value, axes: Array, again: Array, f: Matched) -> Value:
    require(x.rank and axes.size == again.size > 0, "the rank changes")
    require(sorted(axes % x.rank) == sorted(again.ravel() % x.rank), "other axes come back")
    return f(x, axes, keepdims=1)


@rule(lambda x, a, b, value=None: onnx.Pad(onnx.Pad(x, a, value), b, value))
def merge_pads(x: Value, a: Array, b: Array, value: Value | None = None) -> Value:
    require((a >= 0).all() and (b >= 0).all(), "one of them crops")
    return onnx.Pad(x, a + b, value)
