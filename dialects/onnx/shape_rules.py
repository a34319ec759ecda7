"""What ONNX's own inference leaves out, for sizes that are numbers, None or symbols."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from .schemas import words

_Size = TypeVar("_Size")

# Custom ops whose first result has the shape of their first operand.
KEEP_SHAPE = words(
    """Affine BiasGelu DequantizeLinear FastGelu Gelu ImageScaler ParametricSoftplus QLinearLeakyRelu
    QLinearSigmoid QLinearSoftmax QuantizeLinear QuickGelu RotaryEmbedding Scale ScaledTanh
    SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization"""
)
# Custom ops whose result is that of a standard op on their first operands.
LIKE = {"FusedConv": "Conv", "FusedGemm": "Gemm"}


def matmul_permutation(rank: int, transpose: int | None, transpose_batch: int | None) -> list[int]:
    """How FusedMatMul reads an operand."""
    order = [*range(1, rank - 1), 0, rank - 1] if transpose_batch and rank > 1 else list(range(rank))
    return [*order[:-2], *order[:-3:-1]] if transpose else order


def matmul_operand(sizes: Sequence[_Size], side: str, attributes: Mapping[str, int]) -> list[_Size]:
    """The sizes of operand `A` or `B` as they are multiplied."""
    flags = attributes.get(f"trans{side}"), attributes.get(f"transBatch{side}")
    return [sizes[axis] for axis in matmul_permutation(len(sizes), *flags)]


def as_sizes(entries: Sequence[_Size]) -> tuple[_Size | None, ...]:
    """A negative entry of a computed shape gives no size."""
    return tuple(None if isinstance(entry, int) and entry < 0 else entry for entry in entries)


def with_zeros_copied(target: Sequence[_Size], old: Sequence[_Size]) -> list[_Size | None]:
    """In Reshape's target, a 0 stands for the operand's size."""
    return [dict(enumerate(old)).get(axis) if size == 0 else size for axis, size in enumerate(target)]
