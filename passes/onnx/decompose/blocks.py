"""Weights that are quantized in blocks. They stay quantized in the file."""

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import require
from ....dialects.core.types import Array
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .toolkit import (
    arange,
    cast,
    file_opset,
    leading,
    plus,
    product,
    reshape,
    reshape_last,
    reshape_like,
    size,
    slice_axis,
    widened,
    zeros,
)

_BLOCKS_OPSET = 21
_FP4 = (0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4)
_NF4 = (
    *(-1.0, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0.0),
    *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0),
)
_BNB_VALUES = {0: (*_FP4, *(-value for value in _FP4)), 1: _NF4}


def unpack_bits(packed: Value, bits: int) -> Value:
    """The codes in the bytes along the last axis, lowest bits first."""
    if bits == 8:
        return packed
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    highest = onnx.BitShift(
        onnx.Unsqueeze(packed, [packed.rank]), np.uint8(8 - bits) - shifts, direction="LEFT"
    )
    codes = onnx.BitShift(highest, np.uint8(8 - bits), direction="RIGHT")
    return reshape_last(codes, product(size(packed, -1), len(shifts)), dropped=2)


def _transposed_codes(packed: Array, rows: int, columns: int, bits: int) -> Array:
    packed = packed.reshape(rows, -1).T
    if bits == 8:
        return packed[:columns]
    codes = np.empty((2 * len(packed), rows), np.uint8)
    codes[0::2], codes[1::2] = packed & 15, packed >> 4
    return codes[:columns].view(ml_dtypes.uint4)


def rounded(a: Value, width: int, block_size: int) -> Value:
    """Each block of the last axis as 8-bit codes, times a scale that makes the largest 127."""
    spare = -width % block_size
    padded = onnx.Concat(a, zeros(a.dtype, leading(a), spare), axis=-1) if spare else a
    blocks = reshape(widened(padded), -1, block_size)
    largest = onnx.ReduceMax(onnx.Abs(blocks), [1])
    codes = onnx.Round(blocks * onnx.Where(largest > 0.0, 127.0 / largest, 0.0))
    whole = cast(reshape_like(codes * (largest / 127.0), padded), a.dtype)
    return slice_axis(whole, -1, 0, width) if spare else whole


def _activations(a: Value, accuracy_level: int, bits: int, width: int, block_size: int) -> Value:
    """At level 4, onnxruntime rounds them wherever it has a kernel that multiplies integers."""
    has_kernel = 32 <= block_size <= 128 if bits == 2 else block_size <= 256
    return rounded(a, width, block_size) if accuracy_level == 4 and has_kernel else a


@rule(microsoft.MatMulNBits)
def matmul_nbits_in_blocks(
    a: Value,
    packed: Array,
    scales: Array,
    offsets: Array | None = None,
    groups: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    bits: int,
    block_size: int,
    accuracy_level: int,
    op: Operation,
) -> Value:
    """The form that other runtimes keep quantized in memory, for a file whose opset has it."""
    require(file_opset(op) >= _BLOCKS_OPSET, f"blocked quantization needs opset {_BLOCKS_OPSET}")
    require(bits in (4, 8) and groups is None and packed.size, "its codes are not plain blocks")
    require(op.operands[1].has_one_use(), "its weights are shared, and would be stored twice")
    require(offsets is None or offsets.dtype == np.uint8, "its zero points are floats")
    blocks, codes = -(-K // block_size), _transposed_codes(packed, N, K, bits)
    a = _activations(a, accuracy_level, bits, K, block_size)
    middle = np.broadcast_to(np.array(1 << bits - 1, codes.dtype), (blocks, N))
    offsets = middle if offsets is None else _transposed_codes(offsets, N, blocks, bits)
    return plus(
        a @ onnx.DequantizeLinear(codes, scales.reshape(N, blocks).T, offsets, axis=0, block_size=block_size),
        bias,
    )


@rule(microsoft.MatMulNBits)
def matmul_nbits(
    a: Value,
    packed: Value,
    scales: Value,
    offsets: Value | None = None,
    groups: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    bits: int,
    block_size: int,
    accuracy_level: int,
) -> Value:
    require(bits in (2, 4, 8), f"bits = {bits} is not supported")
    if 0 in (packed.dims or ()):  # a projection that is left out
        return plus(zeros(a.dtype, leading(a), N), bias)
    if packed.constant is not None and groups is None and (offsets is None or offsets.kind == "u"):
        a = _activations(a, accuracy_level, bits, K, block_size)
    blocks = -(-K // block_size)
    codes, scales = cast(unpack_bits(reshape(packed, N, -1), bits), a.dtype), reshape(scales, N, blocks)
    if offsets is not None:
        offsets = reshape(offsets, N, -1)
        offsets = (
            cast(slice_axis(unpack_bits(offsets, bits), 1, 0, blocks), a.dtype)
            if offsets.kind == "u"
            else offsets
        )

    def per_code(per_block: Value) -> Value:
        return (
            onnx.Unsqueeze(per_block, [2])
            if groups is None
            else onnx.Gather(per_block, slice_axis(groups, 0, 0, K), axis=1)
        )

    codes = reshape(codes, N, blocks, block_size) if groups is None else slice_axis(codes, 1, 0, K)
    weights = (codes - (float(1 << bits - 1) if offsets is None else per_code(offsets))) * per_code(scales)
    return plus(a @ onnx.Transpose(slice_axis(reshape(weights, N, -1), 1, 0, K), perm=[1, 0]), bias)


@rule(microsoft.MatMulFpQ4)
def matmul_q4(a: Value, blob: Array, shape: Array, *, blk_quant_type: int) -> Value:
    """A block is a scale, perhaps a zero point, and 32 codes: 16 in the low halves of its bytes, then the others."""
    require(blk_quant_type in (0, 1), f"blk_quant_type = {blk_quant_type} is not supported")
    require(shape.shape == (2,), "its weights must be a matrix")
    (rows, columns), length = shape.tolist(), 20 + blk_quant_type
    require(
        blob.size == columns * -(-rows // 32) * length > 0,
        f"its blob does not hold {rows} x {columns} weights",
    )
    blocks = blob.reshape(columns, -1, length)
    codes = np.concatenate([blocks[..., -16:] & 15, blocks[..., -16:] >> 4], -1)
    packed, scales = codes[..., 0::2] | codes[..., 1::2] << 4, blocks[..., :4].copy().view("<f4")
    offsets = constant(blocks[..., 4], np.float32) if blk_quant_type else None
    sizes = {"K": rows, "N": columns, "bits": 4, "block_size": 32, "accuracy_level": 0}
    return matmul_nbits(a, constant(packed), constant(scales), offsets, **sizes)


@rule(microsoft.MatMulBnb4)
def matmul_bnb4(
    a: Value,
    packed: Value,
    scales: Value,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    transB: int,
    training_mode: int,
) -> Value:
    """Blocks run across the rows of the weights, and a byte's first code is in its high bits."""
    require(quant_type in _BNB_VALUES, f"quant_type = {quant_type} is not supported")
    table = np.array(_BNB_VALUES[quant_type], a.dtype)
    codes = slice_axis(unpack_bits(reshape(packed, -1, 1), 4), 1, 1, -3, -1)
    values = reshape(onnx.Gather(table, cast(codes, np.int32)), -1)
    factors = reshape(onnx.Expand(reshape(scales, -1, 1), [1, block_size]), -1)
    weights = reshape(slice_axis(values, 0, 0, N * K) * slice_axis(factors, 0, 0, N * K), N, K)
    return a @ (onnx.Transpose(weights, perm=[1, 0]) if transB else weights)


def _gatherable(codes: Value) -> Value:
    """Gather takes neither 4-bit integers nor 8-bit floats."""
    return codes if codes.dtype == np.uint8 else cast(codes, np.float16 if codes.kind == "f" else np.int8)


@rule(microsoft.GatherBlockQuantized)
def gather_block_quantized(
    data: Value,
    indices: Value,
    scales: Value,
    offsets: Value | None = None,
    *,
    bits: int,
    block_size: int,
    gather_axis: int,
    quantize_axis: int,
) -> Value:
    """Only the rows that are asked for are dequantized. An index out of range gives zeros."""
    gathered, blocked = gather_axis % data.rank, quantize_axis % data.rank
    is_bytes = data.dtype == np.uint8
    bits = bits if is_bytes else 8
    require(bits in (2, 4, 8), f"bits = {bits} is not supported")
    require(
        bits == 8 or gathered != blocked == data.rank - 1,
        "packed bytes are supported only with a quantize_axis that is last, and is not the gather_axis",
    )
    count, indices = onnx.Squeeze(size(data, gathered), [0]), cast(indices, np.int64)
    is_inside = ~(indices < -count) & (indices < count)
    indices = onnx.Mod(indices, count)

    def rows(codes: Value, picks: Value = indices) -> Value:
        return cast(unpack_bits(onnx.Gather(_gatherable(codes), picks, axis=gathered), bits), np.float32)

    def block_of(positions: Value) -> Value:
        return positions / block_size if block_size else positions * 0

    codes, axis = rows(data), blocked + (indices.rank - 1) * (blocked > gathered)
    # Scales of floats may be shared along any axis.
    picks = (
        block_of(indices)
        if blocked == gathered
        else onnx.Mod(indices, onnx.Squeeze(size(scales, gathered), [0]))
    )

    def per_code(per_block: Value) -> Value:
        if blocked == gathered:
            return per_block
        return onnx.Gather(per_block, block_of(arange(size(codes, axis))), axis=axis)

    if offsets is not None:
        codes -= per_code(rows(offsets, picks))
    elif is_bytes:
        codes -= float(1 << bits - 1)
    values = codes * per_code(widened(onnx.Gather(scales, picks, axis=gathered)))
    if later := data.rank - 1 - gathered:
        is_inside = onnx.Unsqueeze(is_inside, [*range(indices.rank, indices.rank + later)])
    return cast(onnx.Where(is_inside, values, 0.0), scales.dtype)
