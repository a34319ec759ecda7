"""SparseAttention: grouped attention in which each block of queries sees only some blocks of keys."""

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .grouped_attention import group_query_attention
from .toolkit import arange, cast, larger, lowest, reshape, size, slice_axis


def _blocks_seen(bounds: Value, columns: Value) -> Value:
    """From compressed rows: for each layout, which blocks each row of blocks sees."""
    bounds, columns = (onnx.Unsqueeze(cast(each, np.int64), [2]) for each in (bounds, columns))
    entries, starts, ends = arange(size(columns, 1)), slice_axis(bounds, 1, 0, -1), slice_axis(bounds, 1, 1)
    is_in_row = ~(entries < starts) & (entries < ends)
    return cast(is_in_row, np.float32) @ cast(onnx.Equal(columns, arange(size(ends, 1))), np.float32) > 0.0


@rule(microsoft.SparseAttention)
def sparse_attention(
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    row_bounds: Value | None = None,
    columns: Value | None = None,
    total_length: Value | None = None,
    lengths: Value | None = None,
    cos: Value | None = None,
    sin: Value | None = None,
    *,
    sparse_block_size: int,
    num_heads: int,
    **attributes: float | None,
) -> tuple[Value, ...]:
    assert row_bounds is not None and columns is not None and total_length is not None and lengths is not None
    layouts, length = _blocks_seen(row_bounds, columns), size(query, 1)
    rows = larger(reshape(cast(lengths, np.int64), -1, 1) - length, 0) + arange(length)
    seen = onnx.Gather(layouts, onnx.Mod(np.arange(num_heads), size(layouts, 0)))
    seen = onnx.Gather(seen, arange(reshape(cast(total_length, np.int64), 1)) / sparse_block_size, axis=2)
    seen = onnx.Transpose(onnx.Gather(seen, rows / sparse_block_size, axis=1), perm=[1, 0, 2, 3])
    bias = onnx.Where(seen, constant(0, query.dtype), lowest(query))
    given = {**microsoft.GroupQueryAttention.defaults, **attributes, "num_heads": num_heads}
    operands = query, key, value, past_key, past_value, lengths - 1, total_length, cos, sin, None, bias
    return group_query_attention(*operands, **given)[:3]
