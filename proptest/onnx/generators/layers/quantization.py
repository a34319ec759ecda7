"""How to draw the standard ops that make, read or multiply quantized tensors."""

from collections.abc import Sequence

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from .....dialects import onnx
from .....dialects.core.types import DType, Ints, kind_of
from .....dialects.onnx.types import code_of
from ....draw.draft import Draft, generates
from ....draw.shapes import replaced
from ..standard import Results, any_axis, matmul_shapes
from .windows import IMAGE_RANKS, window

BYTES = ("uint8", "int8")
_WHOLE_BYTES = (*BYTES, *BYTES, "uint16", "int16")
_PACKED = "int4 uint4 int2 uint2 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float4_e2m1fn"
_NARROW = [np.dtype(getattr(ml_dtypes, name)) for name in _PACKED.split()]
"""Runtimes cannot be fed these from NumPy, so they are only ever constants, or cast to floats."""
_SCALES = (0.5, 0.25, 2.0, 1 / 64)
"""Powers of two, so that no runtime's order of multiplying moves a rounding."""


def codes(
    d: Draft, shape: Sequence[int], dtype: DTypeLike, narrow: bool = False, optional: bool = False
) -> None:
    """`narrow` leaves out a bit, because sums of products of full bytes saturate in onnxruntime on AVX2."""
    bounds = ml_dtypes.iinfo(dtype)
    within = (bounds.min // (1 + narrow), (bounds.max + 1) // (1 + narrow))
    (d.optional if optional else d.operand)(shape, dtype, within)


def weights_for(d: Draft, dtype: DTypeLike) -> DTypeLike:
    """Signed activations go only with signed weights."""
    return d.pick(BYTES) if np.dtype(dtype).kind == "u" else dtype


def _scales(d: Draft, shape: Sequence[int], dtype: DTypeLike = np.float32, times: float = 1) -> None:
    d.constant(np.resize(np.roll(_SCALES, d.between(0, 3)), shape) * times, dtype)


def _product(d: Draft, shapes: Sequence[Ints], parameters: Sequence[Sequence[int]]) -> None:
    """Two factors, each with zero points of these shapes and, if the result is quantized too, scales."""
    dtype = d.pick(BYTES) if d.dtype == np.int32 else d.dtype
    factors = list(zip(shapes, parameters, (dtype, weights_for(d, dtype)), (False, True)))
    if d.dtype == np.int32:
        for shape, _, own, narrow in factors:
            codes(d, shape, own, narrow)
        for _, each, own, narrow in factors:
            codes(d, each, own, narrow, optional=True)
        return
    for shape, each, own, narrow in factors:
        codes(d, shape, own, narrow)
        _scales(d, each)
        if each and d.op is onnx.QLinearConv:  # onnxruntime wants them all equal
            d.constant(np.full(each, d.between(0, 9)), own)
        else:
            codes(d, each, own, narrow)
    _scales(d, (), times=128)
    codes(d, (), dtype)


@generates(onnx.MatMulInteger, dtypes=["int32"], ranks=range(1, 5), fits=True)
@generates(onnx.QLinearMatMul, dtypes=BYTES, ranks=range(1, 5), fits=True)
def integer_matmul(d: Draft) -> None:
    a, b = matmul_shapes(d)
    by_row = [a[:1] if len(a) == 2 else (*a[:-1], 1)] * (len(a) > 1 and len(b) > 1 and not d.moderate)
    by_column = [b[1:] if len(b) == 2 else replaced(b, -2, 1)] if len(a) > 1 and len(b) > 1 else []
    _product(d, (a, b), (d.pick([(), (), (1,), *by_row]), d.pick([(), (1,), *by_column * 2])))


@generates(onnx.ConvInteger, dtypes=["int32"], ranks=IMAGE_RANKS)
@generates(onnx.QLinearConv, dtypes=BYTES, ranks=IMAGE_RANKS)
def integer_conv(d: Draft) -> None:
    groups, channels = d.attribute("group", (None, None, 2)) or 1, d.size(1)
    features, (extent, sizes) = groups * d.size(1), window(d, d.rank - 2)
    by_feature = () if d.moderate and d.op is onnx.ConvInteger else d.pick(((), (features,)))
    _product(d, ((d.shape[0], groups * channels, *extent), (features, channels, *sizes)), ((), by_feature))
    d.attribute("kernel_shape", [None, sizes])
    if d.op is onnx.QLinearConv:
        d.optional([features], np.int32, within=(-5000, 5000))


def _granularity(d: Draft, shape: Ints) -> Ints:
    """The shape of the scales."""
    if not shape or d.between(0, 2) == 0:
        return d.pick(((), (), (1,)))
    axis = any_axis(d, len(shape))
    block = d.attribute("block_size", (None, None, 2, 3))
    return replaced(shape, axis, -(-shape[axis] // block)) if block else (shape[axis],)


def _any_codes(d: Draft, shape: Ints, dtype: DType, is_zero_point: bool) -> None:
    if dtype not in _NARROW:
        codes(d, shape, dtype)
        return
    bits, rng = np.uint8(255 >> 8 - _bits(dtype)), np.random.default_rng(d.between(0, 255))
    drawn = rng.integers(256, size=shape, dtype=np.uint8) & bits
    is_zero = is_zero_point and kind_of(dtype) == "f"  # runtimes insist on that
    d.constant(np.asarray(drawn * np.uint8(not is_zero)).view(dtype), dtype)


def _bits(dtype: DType) -> int:
    return (ml_dtypes.finfo if kind_of(dtype) == "f" else ml_dtypes.iinfo)(dtype).bits


@generates(onnx.QuantizeLinear, dtypes=(*_WHOLE_BYTES, *["float32"] * 4), ranks=range(4), fits=True)
def quantize(d: Draft) -> Results:
    """A result of 32-bit floats stands for narrow codes."""
    dtype = d.pick(_NARROW) if d.kind == "f" else d.dtype
    x = d.lead(d.pick((np.float32, np.float32, np.float32, np.float16)))
    _scales(d, shape := _granularity(d, x.shape), x.dtype, d.pick((1, 1, 0.3)))
    if d.has_operand():
        _any_codes(d, shape, dtype, is_zero_point=True)
    elif dtype != np.uint8:
        d.set(output_dtype=code_of(dtype))
    if kind_of(dtype) == "f":
        d.attribute("saturate", (None, 0))
    d.attribute("precision", (None, None, None, code_of(x.dtype if d.moderate else np.dtype(np.float32))))
    [y] = d.build()
    return [y if dtype == d.dtype else onnx.Cast(y, to=d.dtype)]


@generates(onnx.DequantizeLinear, dtypes=("float32", "float32", "float16"), ranks=range(4), fits=True)
def dequantize(d: Draft) -> None:
    dtype = np.dtype(d.pick(d.pick((_WHOLE_BYTES, _WHOLE_BYTES, _NARROW, _NARROW, ["int32"]))))
    if dtype.itemsize == 1 and dtype not in _NARROW:
        shape = d.lead(dtype).shape
    else:
        _any_codes(d, shape := d.shape, dtype, is_zero_point=False)
    is_named = d.attribute("output_dtype", (None, None, None, code_of(d.dtype)))
    own = d.pick((np.float32, np.float16)) if is_named and not d.moderate else d.dtype
    _scales(d, shape := _granularity(d, shape), own, d.pick((1, 0.3, -1)))
    if dtype != np.int32 and d.has_operand():
        _any_codes(d, shape, dtype, is_zero_point=True)


@generates(onnx.DynamicQuantizeLinear, dtypes=["uint8"], ranks=range(4), fits=True)
def dynamic_quantize(d: Draft) -> None:
    d.lead(np.float32)
