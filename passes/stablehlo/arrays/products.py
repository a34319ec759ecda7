"""Products of tensors."""

import numpy as np
from numpy.typing import DTypeLike

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.errors import check
from ....dialects.core.types import Ints, tensor
from .axes import broadcast_shape
from .shaping import broadcast_to


def matmul(a: Value, b: Value, dtype: DTypeLike | None = None) -> Value:
    """`np.matmul`, accumulating in `dtype` if one is given."""
    check(a.rank and b.rank, "a matrix product needs operands of rank 1 or more")
    batch: Ints = ()
    if a.rank > 1 and b.rank > 2:
        batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
        a, b = broadcast_to(a, batch + a.shape[-2:]), broadcast_to(b, batch + b.shape[-2:])
    inner = max(b.rank - 2, 0)
    shape = a.shape[:-1] + b.shape[len(batch) : inner] + b.shape[inner + 1 :]
    check(a.shape[-1] == b.shape[inner], f"cannot multiply {list(a.shape)} by {list(b.shape)}")
    return hlo.dot_general(
        a,
        b,
        lhs_batching_dimensions=list(range(len(batch))),
        rhs_batching_dimensions=list(range(len(batch))),
        lhs_contracting_dimensions=[a.rank - 1],
        rhs_contracting_dimensions=[inner],
        result=tensor(shape, a.dtype if dtype is None else np.dtype(dtype)),
    )
