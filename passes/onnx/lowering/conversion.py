"""Casts and quantization."""

import ml_dtypes
import numpy as np

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.dim import if_zero, is_same
from ....dialects.core.errors import require
from ....dialects.core.types import DType, bit_width, kind_of
from ....dialects.onnx.types import dtype_of
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, compare, where, widened

_POWERS_OF_TWO = np.dtype(ml_dtypes.float8_e8m0fnu)
_NAN_CODE = 255


def _power_of_two(x: Value, saturate: int, round_mode: str) -> Value:
    """The exponent of a 32-bit float, rounded by its mantissa."""
    bias = {"up": (1 << 23) - 1, "nearest": 1 << 22, "down": 0}
    require(round_mode in bias, f"round_mode = {round_mode!r} is not supported")
    x = hlo.abs(cast(x, np.float32))
    code = hlo.shift_right_logical(
        hlo.bitcast_convert(x, result=x.type.with_element(np.uint32)) + bias[round_mode], 23
    )
    is_small = x < 2.0**-127
    code = where(is_small | compare(x, "EQ", 2.0**-127), 0, code)
    code = hlo.minimum(code, _NAN_CODE - 1) if saturate else where(is_small | (x > 2.0**127), _NAN_CODE, code)
    code = cast(where(compare(x, "NE", x), _NAN_CODE, code), np.uint8)
    return hlo.bitcast_convert(code, result=x.type.with_element(_POWERS_OF_TWO))


@rule(onnx.Cast)
def lower_cast(x: Value, *, to: DType | int, saturate: int = 1, round_mode: str = "up") -> Value:
    dtype = dtype_of(to) if isinstance(to, int) else to
    if x.dtype == dtype:
        return x
    require(dtype.kind != "O", "StableHLO has no strings")
    if dtype == _POWERS_OF_TWO:
        return _power_of_two(x, saturate, round_mode)
    if kind_of(dtype) == "f" and bit_width(dtype) <= 8 and (saturate or bit_width(dtype) < 8):
        largest = float(ml_dtypes.finfo(dtype).max)
        x = hlo.clamp(-largest, cast(x, np.float64 if x.dtype == np.float64 else np.float32), largest)
    elif kind_of(dtype) in "iu" and bit_width(dtype) < 32 and x.kind == "f":
        # Out of range is undefined. onnxruntime wraps around, and ONNX's reference packs a 0.
        x = hlo.round_nearest_even(widened(x)) if bit_width(dtype) < 8 else x
        x, bounds = cast(x, np.int32), ml_dtypes.iinfo(dtype)
        x = where((x >= bounds.min) & (x <= bounds.max), x, 0) if bit_width(dtype) < 8 else x
    return cast(x, dtype)


@rule(onnx.CastLike)
def lower_cast_like(x: Value, like: Value, *, saturate: int, round_mode: str) -> Value:
    return lower_cast(x, to=like.dtype, saturate=saturate, round_mode=round_mode)


@rule(onnx.BitCast)
def lower_bit_cast(x: Value, *, to: DType | int) -> Value:
    dtype = dtype_of(to) if isinstance(to, int) else to
    source = cast(x, np.uint8) if x.kind == "b" else x
    stored = np.dtype(np.uint8) if kind_of(dtype) == "b" else dtype
    return cast(hlo.bitcast_convert(source, result=x.type.with_element(stored)), dtype)


def spread(parameter: Value, x: Value, axis: int, block_size: int = 0) -> Value:
    """A scale or a zero point, for the tensor, an axis or blocks, shaped to broadcast against `x`."""
    if is_same(parameter.type.size, 1) or not (parameter.type.is_static or -x.rank <= axis < x.rank):
        return arrays.reshape(parameter, [])
    axis = arrays.axis_of(axis, x.rank)
    if not block_size:
        problem = f"it needs one scale, or {x.shape[axis]}, not {parameter.type}"
        arrays.assume_same(
            [if_zero(size - 1, x.shape[axis], size) for size in parameter.shape], [x.shape[axis]], problem
        )
        return arrays.reshape(parameter, [-1] + [1] * (x.rank - axis - 1))
    before, after = parameter.shape[: axis + 1], parameter.shape[axis + 1 :]
    repeated = arrays.broadcast_to(arrays.expand_dims(parameter, axis + 1), (*before, block_size, *after))
    whole = arrays.reshape(repeated, (*before[:-1], before[-1] * block_size, *after))
    return arrays.slice_axis(whole, axis, 0, x.shape[axis])


def quantized(scaled: Value, zero: Value | None, dtype: DType) -> Value:
    """Round, shift and saturate."""
    rounded = hlo.round_nearest_even(widened(scaled))
    shifted = rounded if zero is None else rounded + cast(zero, rounded.dtype)
    limits = ml_dtypes.iinfo(dtype)
    return cast(hlo.clamp(limits.min, shifted, limits.max), dtype)


@rule(onnx.QuantizeLinear)
def lower_quantize(
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int,
    block_size: int,
    output_dtype: int,
    precision: int,
    saturate: int,
) -> Value:
    dtype = zero.dtype if zero is not None else dtype_of(output_dtype) if output_dtype else np.dtype(np.uint8)
    is_plain = scale.kind == "f" and scale.dtype.itemsize > 1
    working = dtype_of(precision) if precision else scale.dtype if is_plain else np.float32
    scaled = cast(x, working) / spread(cast(scale, working), x, axis, block_size)
    zero = None if zero is None else spread(zero, x, axis, block_size)
    if kind_of(dtype) != "f":
        return quantized(scaled, zero, dtype)
    return lower_cast(scaled if zero is None else scaled + cast(zero, working), to=dtype, saturate=saturate)


@rule(onnx.DequantizeLinear)
def lower_dequantize(
    x: Value, scale: Value, zero: Value | None = None, *, axis: int, block_size: int, output_dtype: int
) -> Value:
    real = cast(x, np.float32)
    if zero is not None:
        real -= spread(cast(zero, np.float32), x, axis, block_size)
    real *= spread(cast(scale, np.float32), x, axis, block_size)
    return cast(real, dtype_of(output_dtype) if output_dtype else scale.dtype)


@rule(onnx.DynamicQuantizeLinear)
def lower_dynamic_quantize(x: Value) -> tuple[Value, Value, Value]:
    low, high = (extreme(arrays.reduce(extreme, x), 0) for extreme in (hlo.minimum, hlo.maximum))
    scale = where(compare(high, "EQ", low), 1, (high - low) / 255)
    zero = quantized(-low / scale, None, np.dtype(np.uint8))
    return quantized(x / scale, zero, zero.dtype), scale, zero
