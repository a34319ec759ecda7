"""Parsing `tf.Example` and `tf.SequenceExample` into dense, sparse and ragged tensors."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core.errors import ExecutionError
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, Dims, DType, view
from ....dialects.tf.definition import as_bytes
from ...registry import Kernel, binder, kernel
from ..example_protos import by_key, decoded
from ..resources import expect, type_name
from .ragged import filled, places_in_rows

_PARTS = ("context", "feature_list")
_Keys = Iterable[Any]
_Shapes = Sequence[Dims | None]


@dataclass(frozen=True)
class _Column:
    """One feature of each example, or of each step of each."""

    key: bytes
    values: Array
    counts: Array
    """For each example or step. -1 if it does not have the feature."""
    steps: Array | None = None
    """For each example, if this is a feature list. -1 if it does not have the list."""

    def expect(self, holds: Array, problem: str) -> None:
        """`holds` is for each example."""
        if not holds.all():
            raise ExecutionError(f"in example #{holds.argmin()}, the feature {_shown(self.key)} {problem}")

    @property
    def levels(self) -> list[Array]:
        """The lengths of the rows on each ragged axis."""
        return [np.maximum(lengths, 0) for lengths in (self.steps, self.counts) if lengths is not None]


def _shown(key: bytes) -> str:
    return repr(key.decode(errors="replace"))


def _column(
    key: bytes, features: Iterable[Any], dtype: DType, bare: list[Any] | None, steps: Array | None = None
) -> _Column:
    """`bare` stands for the values of a feature that is there, but of no kind."""
    wanted, lists = type_name(dtype), list[Any]()
    expect(wanted in ("string", "float32", "int64"), f"a feature cannot hold {wanted}")
    for feature in features:
        kind = None if feature is None else feature.WhichOneof("kind")
        if kind not in (None, wanted):
            raise ExecutionError(f"the feature {_shown(key)} holds {kind}, not {wanted}")
        lists.append(getattr(feature, kind).value[:] if kind else None if feature is None else bare)
    counts = np.array([-1 if each is None else len(each) for each in lists], np.int64)
    return _Column(key, np.array(list(chain.from_iterable(filter(None, lists))), dtype), counts, steps)


def _splits(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def _indices(levels: Sequence[Array]) -> Array:
    """Of each element of a ragged tensor."""
    places = np.arange(len(levels[0]))[:, None]
    for lengths in levels:
        rows, within = places_in_rows(lengths)
        places = np.column_stack([places[rows], within])
    return places.astype(np.int64)


def _padded(column: _Column, lengths: Array, item: Sequence[int], padding: Any) -> Array:
    dense = filled([len(lengths), int(lengths.max(initial=0)), *item], np.array(padding, column.values.dtype))
    dense[np.arange(dense.shape[1]) < lengths[:, None]] = column.values.reshape(lengths.sum(), *item)
    return dense


def _known(dims: Dims | None) -> list[int]:
    expect(dims is not None and None not in dims, "only the first axis of a feature may have no size")
    return [size or 0 for size in dims or ()]


def _dense(column: _Column, dims: Dims | None, default: Array) -> Array:
    if dims and dims[0] is None:
        size, [counts] = math.prod(item := _known(dims[1:])), column.levels
        expect(size and default.size == 1, "a feature of any length needs items with a size, and one default")
        column.expect(counts % size == 0, f"does not have a multiple of {size} values")
        return _padded(column, counts // size, item, default.ravel()[0])
    size, is_given = math.prod(item := _known(dims)), column.counts >= 0
    expect(
        not default.size or list(default.shape) == item, f"the default of {_shown(column.key)} is no {item}"
    )
    column.expect(is_given | bool(default.size), "is missing, and has no default")
    column.expect(~is_given | (column.counts == size), f"does not have {size} values")
    dense = filled([len(is_given), *item], default if default.size else np.zeros((), column.values.dtype))
    dense[is_given] = column.values.reshape(is_given.sum(), *item)
    return dense


class _Parser:
    """Each method gives the op's next results. The results' types say what the features hold."""

    def __init__(self, serialized: Any, op: Operation) -> None:
        expect(np.ndim(serialized) <= 1, "the examples must be a scalar or a vector")
        kind = "SequenceExample" if "Sequence" in op.name else "Example"
        self.messages = decoded(kind, np.asarray(serialized, object).ravel().tolist())
        self.contexts = [by_key(message.context, kind == "Example") for message in self.messages]
        self.lists = [by_key(message.lists) for message in self.messages] if kind != "Example" else []
        self.is_batch, self.types = bool(np.ndim(serialized)), (view(each).dtype for each in op.result_types)

    def _types(self, count: int) -> list[DType]:
        types = [dtype for _, dtype in zip(range(count), self.types)]
        expect(len(types) == count, "it has too few results for its keys")
        return types

    def _columns(self, keys: Sequence[bytes], has_steps: bool) -> Iterator[_Column]:
        for key, dtype in zip(keys, self._types(len(keys))):
            if has_steps:
                found = [lists[key].feature if key in lists else None for lists in self.lists]
                steps = np.array([-1 if each is None else len(each) for each in found], np.int64)
                yield _column(key, chain.from_iterable(filter(None, found)), dtype, [], steps)
            else:
                features = (context.get(key) for context in self.contexts)
                yield _column(key, features, dtype, [] if self.lists else None)

    def _unbatched(self, arrays: Iterable[Array]) -> list[Array]:
        return [array if self.is_batch else array[0, ...] for array in arrays]

    def sparse(self, given: _Keys, has_steps: bool = False) -> list[Array]:
        self._types(len(keys := _keys(given)))
        columns, first = list(self._columns(keys, has_steps)), int(not self.is_batch)
        self._types(len(keys))
        shapes = ([len(self.messages), *(each.max(initial=0) for each in c.levels)] for c in columns)
        return [
            *(_indices(column.levels)[:, first:] for column in columns),
            *(column.values for column in columns),
            *(np.array(shape[first:], np.int64) for shape in shapes),
        ]

    def dense(self, given: _Keys, shapes: _Shapes, defaults: Sequence[Array]) -> list[Array]:
        expect(
            len(keys := _keys(given)) == len(shapes) == len(defaults), "each key needs a shape and a default"
        )
        return self._unbatched(map(_dense, self._columns(keys, False), shapes, map(np.asarray, defaults)))

    def dense_lists(self, given: _Keys, shapes: _Shapes, optional: _Keys, has_lengths: bool) -> list[Array]:
        expect(len(keys := _keys(given)) == len(shapes), "each key needs a shape")
        tensors, lengths, optional = list[Array](), list[Array](), _keys(optional)
        for column, dims in zip(self._columns(keys, True), shapes):
            (steps, counts), size = column.levels, math.prod(item := _known(dims))
            column.expect((np.asarray(column.steps) >= 0) | (column.key in optional), "is missing")
            faults = np.bincount(np.repeat(np.arange(len(steps)), steps), counts != size, len(steps))
            column.expect(faults == 0, f"has a step that does not have {size} values")
            tensors.append(_padded(column, steps, item, b"" if column.values.dtype == object else 0))
            lengths.append(steps)
        self._types(len(keys) * has_lengths)
        return self._unbatched(tensors + lengths * has_lengths)

    def ragged(self, given: _Keys, has_steps: bool = False) -> list[Array]:
        columns = list(self._columns(keys := _keys(given), has_steps))
        splits = [
            _splits(column.levels[level]).astype(dtype)
            for level in range(1 + has_steps)
            for column, dtype in zip(columns, self._types(len(keys)))
        ]
        return [*(column.values for column in columns), *splits]

    def results(self, op: Operation, *groups: list[Array]) -> Any:
        results = list(chain.from_iterable(groups))
        expect(len(results) == len(op.results), "it has too many results for its keys")
        return results[0] if len(results) == 1 else results


def _keys(given: _Keys) -> list[bytes]:
    """From a vector, from scalars or from an attribute."""
    return [as_bytes(key.item() if hasattr(key, "item") else key) for key in given]


@kernel(tf.ParseExampleV2)
def parse_example(
    serialized: Array, _names: Array, *operands: Array, dense_shapes: _Shapes, op: Operation
) -> Any:
    read, (sparse, dense, ragged, *defaults) = _Parser(serialized, op), operands
    return read.results(
        op, read.sparse(sparse), read.dense(dense, dense_shapes, defaults), read.ragged(ragged)
    )


@kernel(tf.ParseExample)
def parse_example_v1(
    serialized: Array, _names: Array, *operands: Array, dense_shapes: _Shapes, op: Operation
) -> Any:
    read, first = _Parser(serialized, op), len(operands) - 2 * len(dense_shapes)
    expect(read.is_batch, "the examples must be a vector")
    keys, defaults = operands[first : first + len(dense_shapes)], operands[first + len(dense_shapes) :]
    return read.results(op, read.sparse(operands[:first]), read.dense(keys, dense_shapes, defaults))


@kernel(tf.ParseSingleExample)
def parse_single_example(
    serialized: Array,
    *defaults: Array,
    sparse_keys: _Keys,
    dense_keys: _Keys,
    dense_shapes: _Shapes,
    op: Operation,
) -> Any:
    expect(not (read := _Parser(serialized, op)).is_batch, "the example must be a scalar")
    return read.results(op, read.sparse(sparse_keys), read.dense(dense_keys, dense_shapes, defaults))


def _parse_sequences(
    serialized: Array, defaults: Sequence[Array], given: Mapping[str, Any], op: Operation
) -> Any:
    """`given` has the keys and shapes, under the names of TensorFlow's attributes."""
    read, optional = _Parser(serialized, op), given["feature_list_dense_missing_assumed_empty"]
    return read.results(
        op,
        read.sparse(given["context_sparse_keys"]),
        read.dense(given["context_dense_keys"], given["context_dense_shapes"], defaults),
        read.ragged(given.get("context_ragged_keys", ())),
        read.sparse(given["feature_list_sparse_keys"], has_steps=True),
        read.dense_lists(
            given["feature_list_dense_keys"],
            given["feature_list_dense_shapes"],
            optional,
            "Single" not in op.name,
        ),
        read.ragged(given.get("feature_list_ragged_keys", ()), has_steps=True),
    )


@binder(tf.ParseSequenceExampleV2)
def parse_sequence_example(op: Operation) -> Kernel:
    attributes = attributes_of(op)
    names = [f"{part}_{form}_keys" for part in _PARTS for form in ("sparse", "dense", "ragged")]

    def run(serialized: Array, _names: Array, *operands: Array) -> Any:
        given = attributes | dict(zip(names, operands))
        optional = given["feature_list_dense_keys"][operands[len(names)].ravel()]
        given["feature_list_dense_missing_assumed_empty"] = optional
        return _parse_sequences(serialized, operands[len(names) + 1 :], given, op)

    return run


@binder(tf.ParseSequenceExample)
def parse_sequence_example_v1(op: Operation) -> Kernel:
    attributes = attributes_of(op)

    def run(serialized: Array, _names: Array, *defaults: Array) -> Any:
        return _parse_sequences(serialized, defaults, attributes, op)

    return run


@binder(tf.ParseSingleSequenceExample)
def parse_single_sequence_example(op: Operation) -> Kernel:
    attributes = attributes_of(op)

    def run(serialized: Array, optional: Array, *operands: Array) -> Any:
        given, rest = attributes | {"feature_list_dense_missing_assumed_empty": optional}, iter(operands[:-1])
        for name in (f"{part}_{form}" for part in _PARTS for form in ("sparse", "dense")):
            given[f"{name}_keys"] = list(islice(rest, attributes[f"N{name}"]))
        return _parse_sequences(serialized, list(rest), given, op)

    return run


@kernel(tf.DecodeRaw)
def decode_raw(strings: Array, *, little_endian: bool, result_dtype: DType) -> Array:
    items: list[bytes] = np.asarray(strings, object).ravel().tolist()
    expect(len(lengths := set(map(len, items))) < 2, "its strings differ in length")
    count, rest = divmod(max(lengths, default=0), result_dtype.itemsize)
    expect(not rest, f"a string's length is no multiple of {result_dtype.itemsize}")
    numbers = np.frombuffer(b"".join(items), result_dtype).reshape(*np.shape(strings), count)
    return numbers.copy() if little_endian else numbers.byteswap()
