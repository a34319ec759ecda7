"""Lookup tables."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core.errors import ExecutionError, Unsupported
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, DType, Ints, view
from ....dialects.tf.definition import as_bytes
from ....dialects.tf.handles import identity_of
from ....formats.files import read_bytes
from ...registry import Kernel, binder, kernel
from ..resources import Table, asset_path, expect, handle_of, resolve, shared, type_name
from ..text import parse_numbers

_LINE_NUMBER, _WHOLE_LINE = -1, -2


@binder(
    tf.HashTable,
    tf.HashTableV2,
    tf.MutableHashTable,
    tf.MutableHashTableV2,
    tf.MutableHashTableOfTensorsV2,
    tf.MutableDenseHashTableV2,
    tf.AnonymousHashTable,
    tf.AnonymousMutableHashTable,
)
def open_table(op: Operation) -> Kernel:
    attributes, identity = attributes_of(op), identity_of(op)
    # A dense table's operands are its empty and its deleted key.
    key_dtype = view(op.operands[0].type).dtype if op.operands else attributes["key_dtype"]
    dtypes: tuple[DType, DType] = key_dtype, attributes["value_dtype"]
    value_shape: Ints = attributes.get("value_shape") or ()
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes) or None in value_shape:
        raise Unsupported("its keys and values must be numbers or strings, of a static shape", op)
    is_v1 = op.name in (tf.HashTable.name, tf.MutableHashTable.name)

    def run(*reserved: Array) -> Array:
        if any(np.ndim(key) for key in reserved):
            raise Unsupported("keys that are vectors are not supported")
        marks = frozenset(np.asarray(key).item() for key in reserved)
        expect(len(marks) == len(reserved), "the empty key and the deleted key must differ")
        fresh = Table(str(identity or "with no name"), *dtypes, "Mutable" in op.name, value_shape, marks)
        table = fresh if identity is None else shared(identity, fresh)
        if _kind(table) != _kind(fresh):
            raise ExecutionError(f"the table {table.name} is {_kind(table)}, not {_kind(fresh)}")
        as_name = is_v1 and identity is not None and view(op.results[0].type).dims != ()
        return np.array(identity, object) if as_name else handle_of(table)

    return run


def _kind(table: Table) -> str:
    assert table.key_dtype is not None and table.value_dtype is not None
    values = type_name(table.value_dtype) + (str(list(table.value_shape)) if table.value_shape else "")
    return f"{'mutable' if table.is_mutable else 'static'} from {type_name(table.key_dtype)} to {values}"


@kernel(tf.LookupTableFind, tf.LookupTableFindV2)
def find(handle: Array, keys: Array, default: Array) -> Array:
    return resolve(handle, Table).find(np.asarray(keys), np.asarray(default))


@kernel(tf.LookupTableSize, tf.LookupTableSizeV2)
def size(handle: Array) -> Array:
    return np.array(len(resolve(handle, Table).entries), np.int64)


@kernel(tf.LookupTableExport, tf.LookupTableExportV2)
def export(handle: Array, *, op: Operation) -> tuple[Array, Array]:
    table = resolve(handle, Table)
    if table.reserved:
        raise Unsupported("a dense table's buckets cannot be exported")
    expect(
        table.is_mutable or table.initialized_with is not None, f"the table {table.name} is not initialised"
    )
    key_dtype, value_dtype = (view(type).dtype for type in op.result_types)
    values = np.array(list(table.entries.values()), value_dtype).reshape(-1, *table.value_shape)
    return np.array(list(table.entries), key_dtype), values


def _writer(method: Kernel) -> Kernel:
    def run(handle: Array, *operands: Array) -> tuple[()]:
        method(resolve(handle, Table), *map(np.asarray, operands))
        return ()

    return run


def _initialize(table: Table, keys: Array, values: Array) -> None:
    expect(keys.ndim == 1, "the keys must be a vector")
    table.initialize(keys, values)


kernel(tf.InitializeTable, tf.InitializeTableV2)(_writer(_initialize))
kernel(tf.LookupTableImport, tf.LookupTableImportV2)(_writer(Table.replace))
kernel(tf.LookupTableInsert, tf.LookupTableInsertV2)(_writer(Table.insert))
kernel(tf.LookupTableRemoveV2)(_writer(Table.remove))


def _column(lines: list[bytes], index: int, dtype: DType | None, delimiter: bytes, offset: int) -> Array:
    assert dtype is not None
    if index == _LINE_NUMBER:
        expect(dtype == np.int64, f"line numbers are int64, not {type_name(dtype)}")
        return np.arange(offset, offset + len(lines), dtype=np.int64)
    expect(index >= _WHOLE_LINE, f"{index} is not a column")
    fields: list[Any] = lines
    if index != _WHOLE_LINE:
        rows = [line.split(delimiter) for line in lines]
        short = next((number for number, row in enumerate(rows, 1) if len(row) <= index), None)
        expect(short is None, f"line {short} of the vocabulary has no column {index}")
        fields = [row[index] for row in rows]
    if dtype.kind == "O":
        return np.array(fields, object)
    expect(
        dtype.kind in ("i" if index == _WHOLE_LINE else "if"), f"it cannot read that as {type_name(dtype)}"
    )
    numbers = parse_numbers(fields, dtype)
    return numbers + offset if dtype == np.int32 else numbers  # TensorFlow offsets no other parsed type


@kernel(tf.InitializeTableFromTextFile, tf.InitializeTableFromTextFileV2)
def initialize_from_file(
    handle: Array,
    filename: Array,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: str,
    offset: int,
) -> tuple[()]:
    if (table := resolve(handle, Table)).initialized_with is not None:
        return ()
    text = read_bytes(asset_path(np.asarray(filename, object).item()))
    expect(not text.startswith((BOM_UTF16_LE, BOM_UTF16_BE)), "the vocabulary is UTF-16: save it as UTF-8")
    lines = text.removeprefix(BOM_UTF8).rstrip(b"\r\n")
    expect(b"\n" in lines or b"\r" not in lines, "the vocabulary's lines end in CR alone: save it with LF")
    lines = lines.replace(b"\r", b"").splitlines()
    expect(bool(lines), "the vocabulary is empty")
    expect(len(lines) >= vocab_size, f"the vocabulary has {len(lines)} lines, not {vocab_size}")
    lines = lines if vocab_size < 0 else lines[:vocab_size]
    if b"" in lines:
        raise ExecutionError(f"line {lines.index(b'') + 1} of the vocabulary is empty")
    expect(len(separator := as_bytes(delimiter)) == 1, "the delimiter must be one character")
    keys = _column(lines, key_index, table.key_dtype, separator, offset)
    table.initialize(keys, _column(lines, value_index, table.value_dtype, separator, offset))
    return ()
