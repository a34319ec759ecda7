"""How to draw onnxruntime's quantized ops."""

from collections.abc import Sequence

import ml_dtypes
import numpy as np

from .....dialects.core.types import Ints, tensor
from .....dialects.onnx import microsoft
from ....draw.draft import Draft, generates
from ....draw.shapes import replaced
from ..fusions import NARROW, SINGLE, default_or, filled
from ..layers.quantization import BYTES, codes, weights_for
from ..layers.windows import window
from ..standard import Results

SCALES = (0.01, 0.05)


def _quantization(d: Draft, optional: bool = False, scales: tuple[float, float] = SCALES) -> None:
    d.operand((), np.float32, within=scales)
    codes(d, (), d.dtype, optional=optional)


def _quantized(d: Draft, shape: Sequence[int], optional: bool = False) -> None:
    codes(d, shape, d.dtype)
    _quantization(d, optional)


def _per_axis(d: Draft) -> Sequence[int]:
    if d.rank and d.flag():
        return [filled(d)[d.attribute("axis", range(-d.rank, d.rank))]]
    return d.pick(((), [1]))


@generates(microsoft.QuantizeLinear, dtypes=(*BYTES, "uint16", "int16"))
def quantize_linear(d: Draft) -> Results:
    d.operand(filled(d), np.float32)
    d.operand(shape := _per_axis(d), np.float32, within=SCALES)
    codes(d, shape, d.dtype, optional=d.dtype == np.uint8)
    return d.build(result=tensor(filled(d), d.dtype))


@generates(microsoft.DequantizeLinear, dtypes=SINGLE)
def dequantize_linear(d: Draft) -> None:
    codes(d, filled(d), dtype := d.pick((*BYTES, "uint16", "int16", "int32")))
    d.operand(shape := _per_axis(d), within=SCALES)
    if dtype != "int32":
        codes(d, shape, dtype, optional=True)


@generates(microsoft.QLinearSigmoid, microsoft.QLinearLeakyRelu, dtypes=BYTES)
def qlinear_activation(d: Draft) -> None:
    _quantized(d, filled(d), optional=True)
    _quantization(d)  # without the last zero point, onnxruntime ends the process
    if d.op is microsoft.QLinearLeakyRelu:
        default_or(d, "alpha", 0.3)


@generates(microsoft.QLinearSoftmax, dtypes=BYTES, ranks=range(1, 5))
def qlinear_softmax(d: Draft) -> None:
    _quantized(d, filled(d))
    d.constant(1 / d.pick((256, 256, 100, 512)), np.float32)
    d.constant(np.iinfo(d.dtype).min + d.pick((0, 0, 10)), d.dtype)
    default_or(d, "axis", d.between(-d.rank, d.rank - 1))
    d.attribute("opset", (13, 11))


@generates(microsoft.QLinearAdd, microsoft.QLinearMul, dtypes=BYTES)
def qlinear_binary(d: Draft) -> None:
    shapes = [filled(d), d.broadcastable(filled(d))]
    for shape in shapes[:: d.pick((1, -1))]:
        _quantized(d, shape)
    _quantization(d, optional=True, scales=(0.05, 0.2))


@generates(microsoft.QLinearWhere, dtypes=BYTES)
def qlinear_where(d: Draft) -> None:
    d.operand(d.broadcastable(filled(d)), bool)
    for shape in (filled(d), d.broadcastable(filled(d)), None):
        if shape is not None:
            codes(d, shape, d.dtype)
        d.constant(d.pick((0.0317, 0.0113, 0.0471)), np.float32)
        d.constant(d.pick((0, 3, 100)), d.dtype)


@generates(microsoft.QLinearConcat, dtypes=BYTES, ranks=range(1, 5))
def qlinear_concat(d: Draft) -> None:
    axis = d.attribute("axis", range(-d.rank, d.rank))
    _quantization(d)
    for _ in range(d.between(2, 3)):
        _quantized(d, replaced(filled(d), axis, d.size()))


def pool_window(d: Draft, space: int, dilates: bool) -> Ints:
    extent, sizes = window(d, space, dilates, pools=True)
    d.set(kernel_shape=sizes)
    return extent


def _image(d: Draft, channels: int, extent: Sequence[int], channels_last: int) -> Sequence[int]:
    return (d.shape[0], *extent, channels) if channels_last else (d.shape[0], channels, *extent)


@generates(microsoft.QLinearAveragePool, microsoft.QLinearGlobalAveragePool, dtypes=BYTES, ranks=(4, 3, 5))
def qlinear_pool(d: Draft) -> None:
    extent, is_windowed = filled(d)[2:], d.op is microsoft.QLinearAveragePool
    if is_windowed:
        extent = pool_window(d, d.rank - 2, dilates=False)
        default_or(d, "count_include_pad", 1)
    _quantized(d, _image(d, d.between(1, 3), extent, default_or(d, "channels_last", 1)))
    _quantization(d)


@generates(microsoft.NhwcMaxPool, dtypes=BYTES, ranks=(4, 3))
def nhwc_max_pool(d: Draft) -> None:
    extent = pool_window(d, d.rank - 2, dilates=True)
    codes(d, _image(d, d.between(1, 3), extent, 1), d.dtype)


@generates(microsoft.QLinearConv, dtypes=BYTES, ranks=(4, 3))
def qlinear_conv(d: Draft) -> None:
    groups, channels, (extent, sizes) = (
        default_or(d, "group", 2),
        d.between(1, 3),
        window(d, d.rank - 2),
    )
    features, dtype = groups * d.between(1, 3), weights_for(d, d.dtype)
    _quantized(d, _image(d, groups * channels, extent, default_or(d, "channels_last", 1)))
    codes(d, (features, channels, *sizes), dtype, narrow=True)
    d.operand(d.pick(((), [features])), np.float32, within=SCALES)
    codes(d, (), dtype, narrow=True)
    _quantization(d, scales=(0.2, 0.5))
    d.optional([features], np.int32, within=(-5000, 5000))
    default_or(d, "kernel_shape", sizes)


@generates(microsoft.QGemm, dtypes=(*BYTES, "float32"), ranks=[2])
def quantized_gemm(d: Draft) -> Results:
    (rows, columns), inner, dtype = filled(d), d.size(1), d.pick(BYTES) if d.kind == "f" else d.dtype
    operands = (
        ("A", (rows, inner), dtype, ()),
        ("B", (inner, columns), weights_for(d, dtype), d.pick(((), [columns]))),
    )
    for side, shape, own, per_column in operands:
        codes(d, shape[::-1] if default_or(d, f"trans{side}", 1) else shape, own, narrow=side == "B")
        d.operand(per_column, np.float32, within=SCALES)
        codes(d, per_column, own, narrow=side == "B")
    d.optional(d.broadcastable((rows, columns)), np.int32, within=(-5000, 5000))
    if d.kind != "f":
        _quantization(d, scales=(0.2, 0.5))
    default_or(d, "alpha", 0.5)
    return d.build(result=tensor((rows, columns), d.dtype))


@generates(microsoft.MatMulIntegerToFloat, microsoft.DynamicQuantizeMatMul, dtypes=SINGLE, ranks=range(1, 5))
def integer_matmul(d: Draft) -> None:
    (*rows, columns), inner, is_dynamic = filled(d), d.size(1), d.op is microsoft.DynamicQuantizeMatMul
    dtype, per_column = "uint8" if is_dynamic else d.pick(BYTES), d.pick(((), [1], [columns]))
    d.operand((*rows, inner)) if is_dynamic else codes(d, (*rows, inner), dtype)
    codes(d, (inner, columns), weights := weights_for(d, dtype), narrow=True)
    if not is_dynamic:
        d.operand(d.pick(((), [1])), within=SCALES)
    d.operand(per_column, within=SCALES)
    if not is_dynamic:
        codes(d, (), dtype, optional=True)
    codes(d, per_column, weights, narrow=True, optional=True)
    d.optional([columns])


@generates(microsoft.MatMulInteger16, dtypes=["int32"], ranks=range(2, 5))
def matmul_integer16(d: Draft) -> Results:
    (*rows, columns), inner = filled(d), d.size(1)
    for shape in ((*rows, inner), (inner, columns)):
        codes(d, shape, np.int16, narrow=True)
    return d.build(result=tensor(filled(d), d.dtype))


def _whole(count: int, group: int) -> int:
    return -(-count // group)


@generates(microsoft.MatMulNBits, dtypes=NARROW, ranks=range(1, 4))
def matmul_nbits(d: Draft) -> None:
    inner, columns = d.attribute("K", (16, 32, 5, 40, 96)), d.attribute("N", (1, 2, 3, 8))
    bits, block = default_or(d, "bits", 8, 2), d.attribute("block_size", (16, 32, 64))
    blocks, is_flat = _whole(inner, block), d.flag()
    default_or(d, "accuracy_level", 1)
    d.operand((*filled(d)[:-1], inner))
    is_empty = d.between(0, 9) == 9
    codes(d, (0 if is_empty else columns, blocks, block * bits // 8), np.uint8)
    d.operand([columns * blocks] if is_flat else (columns, blocks), within=(0.1 / 2**bits, 1 / 2**bits))
    has_groups = bits == 4 and d.between(0, 3) == 3
    if has_groups or (bits != 8 and d.flag()):  # with g_idx, onnxruntime ignores packed zero points
        d.optional((columns, blocks), within=(0, 2**bits))
    else:
        per_column = _whole(blocks * bits, 8)
        codes(d, [columns * per_column] if is_flat else (columns, per_column), np.uint8, optional=True)
    d.operand([inner], np.int32, within=(0, blocks)) if has_groups else d.skip()
    d.optional([columns])


@generates(microsoft.MatMulBnb4, dtypes=SINGLE, ranks=range(1, 4))
def matmul_bnb4(d: Draft) -> None:
    """Never with transB = 0, for which onnxruntime's CPU kernel reads outside the weights."""
    inner, columns = d.attribute("K", (16, 5, 40)), d.attribute("N", (1, 2, 3, 8))
    d.operand((*filled(d)[:-1], inner))
    codes(d, [_whole(inner * columns, 2)], np.uint8)
    d.operand([_whole(inner * columns, d.attribute("block_size", (16, 32)))], within=(0.1, 1))
    d.attribute("quant_type", (0, 1))
    default_or(d, "training_mode", 1)


@generates(microsoft.GatherBlockQuantized, dtypes=NARROW, ranks=range(1, 4))
def gather_block_quantized(d: Draft) -> None:
    dtype = np.dtype(d.pick((np.uint8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn)))
    rank, rng, is_bytes = d.between(2, 3), np.random.default_rng(d.between(0, 255)), dtype == np.uint8
    is_float = dtype == ml_dtypes.float8_e4m3fn
    gathered = default_or(d, "gather_axis", *([] if is_bytes else range(-rank, rank)))
    blocked = d.attribute("quantize_axis", [rank - 1] if is_bytes else range(-rank, rank))
    per_byte = 8 // default_or(d, "bits", 8, 2) if is_bytes else 1
    block = d.attribute("block_size", (16, 32, *[0] * is_float))
    shape = replaced([d.between(1, 3) for _ in range(rank)], blocked, d.pick((16, 40, 96)))
    blocks = replaced(shape, blocked, _whole(shape[blocked], block) if block else 1)

    def table(shape: Sequence[int]) -> None:
        packed = replaced(shape, -1, _whole(shape[-1], per_byte))
        d.constant(
            rng.normal(size=packed) if is_float else rng.integers(256, size=packed).astype(dtype), dtype
        )

    table(shape)
    d.operand(filled(d)[1:], d.pick((np.int64, np.int32)), within=(-shape[gathered] - 1, shape[gathered] + 1))
    is_shared = is_float and gathered % rank != blocked % rank and d.flag()
    d.operand(replaced(blocks, gathered, 1) if is_shared else blocks, within=SCALES)
    if not is_float and d.has_operand():
        table(blocks)
