"""The products that give the queries, keys and values, as one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import Array
from ...engine.recording import optional
from ...engine.rules import rule


def projected(x: Any, w: Any, bias: Any) -> Value:
    return optional(onnx.Add, onnx.MatMul(x, w), bias)


def packed(x: Value, weights: Sequence[Value], biases: Sequence[Array | None]) -> tuple[Array, Array | None]:
    """Side by side. Adding -0.0 changes nothing."""
    require(
        x.kind == "f" and all(w.rank == 2 and w.type.size for w in weights), "it has no matrices of floats"
    )
    require(all(w.ssa.has_one_use() for w in weights), "other ops share the weights")
    filled = [np.full(w.shape[1], -0.0, x.dtype) if b is None else b for w, b in zip(weights, biases)]
    require(
        all(b.shape == w.shape[1:] for w, b in zip(weights, filled)), "a bias does not run along the columns"
    )
    has_bias = any(bias is not None for bias in biases)
    return np.concatenate([w.known() for w in weights], 1), np.concatenate(filled) if has_bias else None


@rule(lambda x, q, k, v, a, b, c: (projected(x, q, a), projected(x, k, b), projected(x, v, c)))
def pack_projections(
    x: Value,
    q: Value,
    k: Value,
    v: Value,
    a: Array | None = None,
    b: Array | None = None,
    c: Array | None = None,
) -> Sequence[Value]:
    weights, bias = packed(x, (q, k, v), (a, b, c))
    for w, own in zip((q, k, v), (a, b, c)):
        [product] = (use.operation for use in w.ssa.uses)
        user = product.results[0].get_user_of_unique_use()
        is_biased = (
            user is not None
            and user.name == onnx.Add.name
            and any(Value(y).dims == w.shape[1:] and Value(y).constant is not None for y in user.operands)
        )
        require(own is not None or not is_biased, "the bias after it will take it along")
        end = user if own is not None and user is not None else product
        require(
            all(use.operation.name != onnx.Split.name for use in end.results[0].uses), "it is packed already"
        )
    whole = x @ weights if bias is None else x @ weights + bias
    return onnx.Split.many(whole, [w.shape[1] for w in (q, k, v)], axis=whole.rank - 1)
