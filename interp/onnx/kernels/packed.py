"""onnxruntime's GatherPacked: rows of a table in one of GGUF's formats."""

import ml_dtypes
import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

from ....dialects.core import limits
from ....dialects.core.types import Array
from ....dialects.onnx import microsoft
from ....dialects.onnx.types import dtype_of
from ...registry import kernel
from .values import chosen, expect

_FORMATS: dict[int, str | type[np.generic]] = {
    **{0: np.float32, 1: np.float16, 30: ml_dtypes.bfloat16, 2: "q4_0", 6: "q5_0", 8: "q8_0", 13: "q5_k", 14: "q6_k"},
    **{16: "iq2_xxs", 17: "iq2_xs", 18: "iq3_xxs", 20: "iq4_nl", 22: "iq2_s", 23: "iq4_xs", 42: "q2_0"},
}  # fmt: skip


def _decoded(rows: Array, format: str, width: int) -> Array:
    """The formats and their codebooks are those of the standard DequantizePacked."""
    node = helper.make_node(
        "DequantizePacked", ["x"], ["y"], format=f"gguf:{format}", shape=[len(rows), width]
    )
    return np.asarray(ReferenceEvaluator(node).run(None, {"x": rows.ravel()}))[0]  # pyright: ignore[reportUnknownMemberType]


@kernel(microsoft.GatherPacked)
def gather_packed(table: Array, indices: Array, *, K: int, packed_type: int, output_dtype: int) -> Array:
    """An index out of range gives the first row."""
    format, places = chosen(_FORMATS, "packed_type", packed_type), np.ravel(indices)
    expect(table.ndim == 2 and table.size, f"its table has the shape {list(table.shape)}")
    limits.enforce("tensor_bytes", 4 * len(places) * K)
    rows = table[np.where((places >= 0) & (places < len(table)), places, 0)]
    numbers: Array = _decoded(rows, format, K) if isinstance(format, str) else rows.view(np.dtype(format))
    expect(numbers.shape[1] == K, f"its rows hold {numbers.shape[1]} numbers, not {K}")
    return numbers.astype(dtype_of(output_dtype)).reshape(*indices.shape, K)
