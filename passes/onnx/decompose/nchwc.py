"""onnxruntime's blocked layout. A tensor of shape (N, C, H, W) holds (N, C / block, H, W, block).

A file does not record the size of a block, which is that of the CPU's vectors.
"""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.attributes import to_python
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import Declined, InvalidInput, require
from ....dialects.core.structure import walk
from ....dialects.onnx import nchwc
from ...engine.lowering import traced_module
from ...engine.rules import rule
from .activations import activate_by_list
from .images import average_pool
from .toolkit import plus, reshape, size, slice_axis, to_channels_first, to_channels_last

REORDERS = {nchwc.ReorderInput.name, nchwc.ReorderOutput.name}
_SIMD = np.show_config(mode="dicts")["SIMD Extensions"]
_WIDE = {"AVX512F", "X86_V4", "ASIMD"}  # from 2.4, NumPy names AVX-512 by its level
NATIVE_BLOCK = 16 if _WIDE.intersection([*_SIMD.get("baseline", ()), *_SIMD.get("found", ())]) else 8
_BLOCK = "nchwc.block"
_POOLS = ("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool")


def set_block_size(root: Operation, block: int) -> None:
    if block not in (4, 8, 16):
        raise InvalidInput(f"nchwc_block must be 4, 8 or 16, not {block}")
    for op in walk(root):
        if op.dialect_name() == nchwc.dialect.name:
            op.attributes[_BLOCK] = IntegerAttr(block, i64)


def evident_block_size(root: Operation) -> int | None:
    """Filters are padded to whole blocks, so a number of them that 16 does not divide tells the size."""
    filters = (Value(op.operands[1]).dims for op in walk(root) if op.name == nchwc.Conv.name)
    return 8 if any(dims and (dims[0] or 0) % 16 == 8 for dims in filters) else None


def block_size(op: Operation) -> int:
    if _BLOCK in op.attributes:
        return to_python(op.attributes[_BLOCK])
    with suppress(Declined):
        if block := evident_block_size(traced_module()):
            return block
    warnings.warn(
        f"the model does not show the size of its nchwc blocks, so this CPU's {NATIVE_BLOCK} is assumed. If it was"
        " optimized on another kind of CPU, the results are wrong: use onnx-decompose{nchwc_block=8} or 16",
        stacklevel=1,
    )
    return NATIVE_BLOCK


def channels_of(x: Value, axis: int = 1) -> int:
    if x.dims is None or len(x.dims) != 4 or (channels := x.dims[axis]) is None:
        raise Declined("it needs an image of rank 4 whose number of channels is known")
    return channels


def _blocks(channels: int, op: Operation) -> int:
    block = block_size(op)
    hint = "give the block size of the CPU that optimized it, as in onnx-decompose{nchwc_block=8}"
    require(channels % block == 0, f"{channels} channels are not whole blocks of {block}: {hint}")
    return channels // block


def blocked(x: Value, op: Operation) -> Value:
    """In the layout that `op` has."""
    return _labelled(nchwc.ReorderInput(x, result=x.type), op)


def planar(x: Value, op: Operation, channels: int | None = None) -> Value:
    channels = channels or channels_of(x)
    _blocks(channels, op)
    batch, _, *space = x.dims or (None,) * 4
    result = x.type.with_shape([batch, channels, *space])
    return _labelled(nchwc.ReorderOutput(x, channels=channels, result=result), op)


def _labelled(reorder: Value, like: Operation) -> Value:
    assert reorder.op is not None
    reorder.op.attributes[_BLOCK] = IntegerAttr(block_size(like), i64)
    return reorder


@rule(nchwc.ReorderInput)
def reorder_input(x: Value, *, channels_last: int, op: Operation) -> Value:
    x, block = padded(to_channels_first(x) if channels_last else x, op), block_size(op)
    channels, space = channels_of(x), (size(x, 2), size(x, 3))
    blocks = onnx.Transpose(reshape(x, 0, channels // block, block, -1), perm=[0, 1, 3, 2])
    return reshape(blocks, 0, channels, *space)


def padded(x: Value, op: Operation) -> Value:
    """With whole blocks of channels."""
    lacking = -channels_of(x) % block_size(op)
    return onnx.Pad(x, [0, 0, 0, 0, 0, lacking, 0, 0]) if lacking else x


def trimmed(x: Value, channels: int, channels_last: int) -> Value:
    require(0 < channels <= channels_of(x), f"channels = {channels} does not suit its input")
    x = x if channels == channels_of(x) else slice_axis(x, 1, 0, channels)
    return to_channels_last(x) if channels_last else x


@rule(nchwc.ReorderOutput)
def reorder_output(x: Value, *, channels: int, channels_last: int, op: Operation) -> Value:
    blocks = reshape(x, 0, _blocks(channels_of(x), op), -1, block_size(op))
    whole = reshape(onnx.Transpose(blocks, perm=[0, 1, 3, 2]), 0, channels_of(x), size(x, 2), size(x, 3))
    return trimmed(whole, channels, channels_last)


def _filters(weights: Value, op: Operation) -> Value:
    """The filters are stored with a block of outputs last, and before it a block of inputs if they fill one."""
    (outputs, inputs, *window), block = weights.shape, block_size(op)
    inner = (_blocks(inputs, op), block) if inputs >= block else (inputs, 1)
    stored, order = (_blocks(outputs, op), inner[0], *window, inner[1], block), (0, 5, 1, 4, 2, 3)
    if weights.constant is not None:
        return constant(weights.constant.reshape(stored).transpose(order).reshape(weights.shape))
    return reshape(onnx.Transpose(reshape(weights, *stored), perm=order), *weights.shape)


@rule(nchwc.Conv)
def blocked_conv(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    residual: Value | None = None,
    *,
    activation: str | None,
    activation_params: tuple[float, ...] | None,
    op: Operation,
    **convolution: Any,
) -> Value:
    outputs, channels = weights.shape[0], weights.shape[1] * convolution["group"]
    x = (
        planar(x, op, channels) if channels >= block_size(op) else x
    )  # an image with few channels is not blocked
    y = onnx.Conv(x, _filters(weights, op), bias, **convolution)
    y = plus(y, None if residual is None else planar(residual, op, outputs))
    return blocked(activate_by_list(y, activation, activation_params), op)


@rule(*(nchwc[name] for name in _POOLS))
def blocked_pool(x: Value, *, op: Operation, **window: Any) -> Value:
    pool = average_pool if op.name == nchwc.AveragePool.name else getattr(onnx, op.name.partition(".")[2])
    return blocked(pool(planar(x, op), **window), op)


@rule(nchwc.Upsample)
def blocked_upsample(
    x: Value, *, scales: tuple[int, ...], mode: str, coordinate_transformation_mode: str, op: Operation
) -> Value:
    y = onnx.Resize(
        planar(x, op),
        None,
        np.array(scales, np.float32),
        mode=mode,
        nearest_mode="floor",
        coordinate_transformation_mode=coordinate_transformation_mode,
    )
    return blocked(y, op)
