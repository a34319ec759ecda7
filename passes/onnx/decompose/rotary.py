"""Rotary position embeddings."""

from collections.abc import Callable

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .toolkit import arange, product, reshape, reshape_last, size, slice_axis, times


def rotation(cos: Value, sin: Value, head_axis: int, interleaved: int) -> Callable[[Value], Value]:
    """Turns a tensor of rank 4, with a head's axis last, by angles of shape (batch, sequence, pairs)."""
    half = size(cos, 2)
    width = product(half, 2)
    cos, sin = onnx.Unsqueeze(cos, [head_axis]), onnx.Unsqueeze(sin, [head_axis])

    def rotate(x: Value) -> Value:
        if interleaved:
            real, imaginary = slice_axis(x, 3, 0, width, 2), slice_axis(x, 3, 1, width, 2)
        else:
            real, imaginary = slice_axis(x, 3, 0, half), slice_axis(x, 3, half, width)
        parts = [real * cos - imaginary * sin, real * sin + imaginary * cos]
        if interleaved:
            pairs = onnx.Concat(*(onnx.Unsqueeze(part, [4]) for part in parts), axis=4)
            parts = [reshape_last(pairs, width, dropped=2)]
        if x.dims is None or width.constant is None or x.dims[3] != width.constant[0]:
            parts.append(slice_axis(x, 3, width))
        return parts[0] if len(parts) == 1 else onnx.Concat(*parts, axis=3)

    return rotate


def _rotated(x: Value, cos: Value, sin: Value, interleaved: int, heads: int, rotated_width: int) -> Value:
    require(x.rank in (3, 4), "its input must have rank 3 or 4")
    if rotated_width:
        cos, sin = (slice_axis(angles, 2, 0, rotated_width // 2) for angles in (cos, sin))
    if x.rank == 4:
        return rotation(cos, sin, 1, interleaved)(x)
    split = reshape(x, 0, 0, heads, -1) if rotated_width else reshape(x, 0, 0, -1, product(size(cos, 2), 2))
    return reshape(rotation(cos, sin, 2, interleaved)(split), 0, 0, size(x, 2))


@rule(microsoft.RotaryEmbedding)
def rotary_embedding(
    x: Value,
    positions: Value,
    cos: Value,
    sin: Value,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
    is_packed_batching: int = 0,
) -> Value:
    """onnxruntime reads `scale` and `is_packed_batching`, but computes the same whatever they are."""
    if positions.rank < 2:  # only the first position is given
        positions = reshape(positions, 1, 1) + arange(size(x, -2))
    cos, sin = onnx.Gather(cos, positions), onnx.Gather(sin, positions)
    return _rotated(x, cos, sin, interleaved, num_heads, rotary_embedding_dim)


@rule(microsoft.MRotaryEmbedding)
def multimodal_rotary_embedding(
    x: Value,
    positions: Value,
    cos: Value,
    sin: Value,
    *,
    mrope_section: tuple[int, ...],
    mrope_layout: int = 0,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
    is_packed_batching: int = 0,
) -> Value:
    """Each pair turns by one of a token's three positions: time, height or width."""
    require(len(mrope_section) == 3 and min(mrope_section) >= 0, "mrope_section must be three sizes")
    require(mrope_layout in (0, 1), f"mrope_layout = {mrope_layout} is not supported")
    require(sum(mrope_section) <= size(cos, 1).known()[0], "mrope_section is wider than the cache")
    streams = np.repeat(np.arange(3), mrope_section)
    pairs = np.arange(len(streams))
    if mrope_layout:
        streams = np.where(pairs < 3 * np.array(mrope_section)[pairs % 3], pairs % 3, 0)
    rows = onnx.Transpose(onnx.Gather(positions, streams), perm=[1, 2, 0])
    cells = rows * size(cos, 1) + pairs
    cos, sin = (times(onnx.Gather(reshape(table, -1), cells), scale) for table in (cos, sin))
    return _rotated(x, cos, sin, interleaved, num_heads, rotary_embedding_dim)
