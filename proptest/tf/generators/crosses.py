"""How to draw feature crosses."""

import numpy as np

from ....dialects import tf
from ....dialects.core.types import Array, DType
from ...draw.draft import Draft, generates
from .operands import INDICES, Results, data, row_splits, typed

_VALUES = (np.dtype(object), np.dtype(np.int64))


def _types(dtypes: list[DType]) -> list[object]:
    return [typed((), dtype).element for dtype in dtypes]


def _columns(d: Draft, rows: int, sparse: int, dense: list[DType]) -> list[DType]:
    """The next operands. Returns the types of the sparse columns."""
    lengths: list[Array] = [np.diff(row_splits(d, rows)) for _ in range(sparse)]
    for each in lengths:
        d.constant(np.argwhere(np.arange(5) < each[:, None]))
    dtypes = [data(d, [each.sum()], d.pick(_VALUES)).dtype for each in lengths]
    for _ in lengths:
        d.constant([rows, 5])
    for dtype in dense:
        data(d, (rows, d.pick((1, 2, 0))), dtype)
    return dtypes


def _hashing(d: Draft, dtype: DType) -> None:
    d.set(hashed_output=dtype.kind != "O")
    d.attribute("num_buckets", (100, 0, 7))
    d.attribute("hash_key", (956888297470, 0, -5))


@generates(tf.SparseCross, tf.SparseCrossV2, tf.SparseCrossHashed, dtypes=[np.int64], ranks=[2])
def sparse_cross(d: Draft) -> Results:
    rows, sparse, is_strong = d.size(), d.between(0, 2), d.flag()
    # TensorFlow's strong hash takes a dense integer for an address.
    dense = [d.pick(_VALUES[: 2 - is_strong]) for _ in range(d.between(not sparse, 2))]
    held = _columns(d, rows, sparse, dense)
    d.set(N=sparse, sparse_types=_types(held), dense_types=_types(dense))
    dtype = _VALUES[d.op is tf.SparseCrossHashed or (d.op is tf.SparseCross and d.flag())]
    if d.op is tf.SparseCross:
        _hashing(d, dtype)
        d.set(internal_type=_types([_VALUES[_VALUES[1] in (dtype, *held, *dense)]])[0])
    elif d.op is tf.SparseCrossV2:
        data(d, (), object)
    else:
        d.constant(d.pick((100, 0, 7)))
        d.constant(is_strong, np.bool_)
        d.operand([2], np.int64)
    return d.build(result=[typed((None, 2), np.int64), typed([None], dtype), typed([2], np.int64)])


@generates(tf.RaggedCross, dtypes=_VALUES, ranks=[1])
def ragged_cross(d: Draft) -> Results:
    rows, order = d.size(), "".join(d.pick("RSD") for _ in range(d.between(1, 3)))
    splits = [row_splits(d, rows) for _ in range(order.count("R"))]
    ragged = [data(d, [each[-1]], d.pick(_VALUES)).dtype for each in splits]
    counter = d.pick(INDICES)
    d.set(ragged_splits_types=[d.constant(each, counter).dtype for each in splits])
    dense = [d.pick(_VALUES) for _ in range(order.count("D"))]
    sparse = _columns(d, rows, order.count("S"), dense)
    d.set(input_order=order, Nsparse=len(sparse), ragged_values_types=_types(ragged))
    d.set(sparse_values_types=_types(sparse), dense_types=_types(dense))
    _hashing(d, d.dtype)
    return d.build(result=[typed([None], d.dtype), typed([rows + 1], counter)])
