"""Rotary position embeddings, as Llama and its kin write them."""

import numpy as np

from ....dialects import onnx
from ....dialects.core.broadcasting import fits
from ....dialects.core.builder import Value
from ....dialects.core.dense import same_bits
from ....dialects.core.errors import require
from ....dialects.core.ops import attributes_of
from ...engine.matching import Matched
from ...engine.recording import either
from ...engine.rules import rule
from ..guards import FLOATS, require_dtype
from ..simplify.reshapes import reshaped
from ..simplify.slices import bounds_of


def _has_equal_halves(x: Value, depth: int = 12) -> bool:
    """Along its last axis."""
    if (array := x.constant) is not None:
        return array.size == 1 or (not array.shape[-1] % 2 and same_bits(*np.split(array, 2, -1)))
    if x.op is None or not depth:
        return False
    definition, operands = getattr(x.op, "definition", None), list(map(Value, x.op.operands))
    if definition is onnx.Concat:
        return operands == operands[:1] * 2 and attributes_of(x.op)["axis"] in (-1, x.rank - 1)
    if definition is onnx.Gather:
        operands = operands[: attributes_of(x.op)["axis"] not in (-1, operands[0].rank - 1)]
    elif definition is onnx.Unsqueeze:
        operands = operands[: operands[0].rank > 0 and operands[0].sizes[-1] == x.sizes[-1]]
    elif not getattr(definition, "is_elementwise", False):
        return False
    return bool(operands) and all(_has_equal_halves(each, depth - 1) for each in operands)


def _angles(factor: Value, x: Value) -> Value:
    """As the op takes them: (batch, sequence, pairs)."""
    batch, _, length, size = x.sizes
    require(
        2 <= factor.rank <= 4 and factor.sizes[-2:] == (length, size),
        "its angles are not one for each element",
    )
    require(fits(factor.sizes, (batch, 1, length, size)), "its angles differ by head")
    require(_has_equal_halves(factor), "the two numbers of a pair may have different angles")
    rows = factor.sizes[0] if factor.rank == 4 else 1
    half = reshaped(onnx.Slice(factor, [0], [size // 2], [-1]), (rows, length, size // 2))
    return half if fits((batch,), (rows,)) else onnx.Expand(half, [batch, 1, 1])


@rule(
    lambda x, cos, sin, a, b, first=onnx.Slice, second=onnx.Slice: (
        x * cos + onnx.Concat(-second(x, *b), first(x, *a), axis=either(-1, 3)) * sin
    )
)
def fuse_rotary_embedding(x: Value, cos: Value, sin: Value, first: Matched, second: Matched) -> Value:
    require(x.rank == 4, "it is not (batch, heads, sequence, size)")
    require_dtype(x, *FLOATS)
    places = range(size := int(x.sizes[3]))
    require(size and not size % 2, "its heads have no two halves")
    for part, wanted in ((first, places[: size // 2]), (second, places[size // 2 :])):
        bounds = bounds_of(part.op)
        require(bounds.keys() == {3} and bounds[3][2] == 1, "a slice does not cut just the last axis")
        require(places[slice(*bounds[3])] == wanted, "a slice is not a half")
    return onnx.RotaryEmbedding(x, _angles(cos, x), _angles(sin, x))
