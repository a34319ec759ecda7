"""Feature crosses: for each row, every combination of one value from each column, joined or hashed."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core import limits
from ....dialects.core.types import Array, view
from ...registry import kernel
from ..fingerprint import fingerprint64, fingerprint_pairs, siphash
from ..resources import expect
from .ragged import places_in_rows

_SEPARATOR = b"_X_"


class _Column(NamedTuple):
    values: Array
    lengths: Array
    """Of its rows."""
    is_dense: bool = False


def _dense(matrix: Array) -> _Column:
    expect(np.ndim(matrix) == 2, "a dense column must be a matrix")
    return _Column(matrix.ravel(), np.full(len(matrix), matrix.shape[1]), is_dense=True)


def _sparse(indices: Array, values: Array, shape: Array) -> _Column:
    fits = np.ndim(values) == 1 and np.shape(indices) == (len(values), 2) and np.shape(shape) == (2,)
    expect(fits, "a sparse column must be a matrix, with one value for each index")
    is_sorted = (np.diff(indices[:, 0], prepend=0) >= 0).all() and (indices[:, 0] < shape[0]).all()
    expect(is_sorted, "the rows of a sparse column must be in order, and in range")
    limits.enforce("tensor_bytes", 8 * int(shape[0]))
    return _Column(values, np.bincount(indices[:, 0], minlength=shape[0]))


def _ragged(values: Array, splits: Array) -> _Column:
    fits = (
        np.ndim(values) == np.ndim(splits) == 1
        and len(splits)
        and splits[0] == 0
        and splits[-1] == len(values)
    )
    expect(fits and (np.diff(splits) >= 0).all(), "row splits must rise from 0 to the number of values")
    return _Column(values, np.diff(splits))


def _columns(operands: Sequence[Array], count: int) -> list[_Column]:
    """The indices, values and shapes of `count` sparse columns, and then dense ones."""
    expect(0 <= 3 * count <= len(operands), "it has too few operands for its sparse columns")
    parts = (operands[part * count : (part + 1) * count] for part in range(3))
    return [*map(_sparse, *parts), *map(_dense, operands[3 * count :])]


def _combinations(columns: Sequence[_Column], coded: Callable[[_Column], Array]) -> tuple[list[Array], Array]:
    """What each column gives to each combination, the last varying fastest; and how many each row has."""
    expect(len({len(column.lengths) for column in columns}) == 1, "it needs columns with one number of rows")
    limits.enforce("tensor_bytes", 16 * int(np.prod([c.lengths for c in columns], 0, float).sum()))
    rows, left = places_in_rows(counts := np.prod([column.lengths for column in columns], 0, np.int64))
    picked = list[Array]()
    for column in reversed(columns):
        left, place = np.divmod(left, column.lengths[rows])
        picked.append(coded(column)[(np.cumsum(column.lengths) - column.lengths)[rows] + place])
    return picked[::-1], counts


def _joined(columns: Sequence[_Column], separator: bytes) -> tuple[Array, Array]:
    def spelled(column: _Column) -> Array:
        return np.array([x if isinstance(x, bytes) else b"%d" % x for x in column.values.tolist()], object)

    parts, counts = _combinations(columns, spelled)
    return np.array(list(map(separator.join, zip(*parts))), object), counts


def _codes(column: _Column, hash: Callable[[bytes], int] = fingerprint64) -> Array:
    if column.values.dtype != object:
        return column.values.astype(np.uint64)
    hashes = {text: hash(text) for text in set(column.values.tolist())}
    return np.array([hashes[text] for text in column.values.tolist()], np.uint64)


def _buckets(codes: Sequence[Array], count: int) -> Array:
    return (reduce(fingerprint_pairs, codes) % np.uint64(count if count > 0 else 2**63 - 1)).astype(np.int64)


def _crossed(columns: Sequence[_Column], is_hashed: bool, buckets: int, key: int) -> tuple[Array, Array]:
    if not is_hashed:
        return _joined(columns, _SEPARATOR)
    codes, counts = _combinations(columns, _codes)
    return _buckets([np.array([key % 2**64], np.uint64), *codes], buckets), counts


def _as_sparse(values: Array, counts: Array) -> tuple[Array, Array, Array]:
    return (
        np.stack(places_in_rows(counts), 1),
        values,
        np.array([len(counts), counts.max(initial=0)], np.int64),
    )


@kernel(tf.SparseCross)
def cross(
    *operands: Array, N: int, hashed_output: bool, num_buckets: int, hash_key: int
) -> tuple[Array, ...]:
    return _as_sparse(*_crossed(_columns(operands, N), hashed_output, num_buckets, hash_key))


@kernel(tf.SparseCrossV2)
def cross_joined(*operands: Any, N: int) -> tuple[Array, ...]:
    expect(np.ndim(operands[-1]) == 0, "the separator must be a scalar")
    return _as_sparse(*_joined(_columns(operands[:-1], N), np.asarray(operands[-1], object).item()))


@kernel(tf.SparseCrossHashed)
def cross_hashed(*operands: Array, N: int) -> tuple[Array, ...]:
    *parts, buckets, is_strong, salt = operands
    expect(np.shape(salt) == (2,), "the salt must be two numbers")
    hash = partial(siphash, key=tuple(salt.tolist())) if is_strong else fingerprint64

    def coded(column: _Column) -> Array:
        """TensorFlow hashes only the low four bytes of an integer, and takes a dense one as it is."""
        if column.values.dtype != object and (is_strong or not column.is_dense):
            low_bytes = [(x % 2**32).to_bytes(4, "little") for x in column.values.tolist()]
            column = column._replace(values=np.array(low_bytes, object))
        return _codes(column, hash)

    codes, counts = _combinations(_columns(parts, N), coded)
    return _as_sparse(_buckets(codes, int(buckets)), counts)


@kernel(tf.RaggedCross)
def cross_ragged(
    *operands: Array, input_order: str, hashed_output: bool, num_buckets: int, hash_key: int, op: Operation
) -> tuple[Array, Array]:
    ragged, sparse, dense = map(input_order.count, "RSD")
    fits = ragged + sparse + dense == len(input_order) and 2 * ragged + 3 * sparse + dense == len(operands)
    expect(fits, f"its operands are not those of the order {input_order!r}")
    others = _columns(operands[2 * ragged :], sparse)
    kinds = {
        "R": map(_ragged, operands[:ragged], operands[ragged:]),
        "S": iter(others),
        "D": iter(others[sparse:]),
    }
    values, counts = _crossed(
        [next(kinds[kind]) for kind in input_order], hashed_output, num_buckets, hash_key
    )
    return values, np.cumsum([0, *counts]).astype(view(op.result_types[1]).dtype)
