"""Tensors and attributes, between ONNX's messages and plain values."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from onnx import AttributeProto, NodeProto, SparseTensorProto, TensorProto, helper, numpy_helper
from xdsl.ir import TypeAttribute

from ..core import limits
from ..core.errors import InvalidInput, Unsupported
from ..core.types import Array, view
from .lists import encoded
from .types import code_of, dtype_of, from_proto, to_proto

TensorReader: TypeAlias = Callable[[TensorProto], Array]
_NUMBER_LISTS: dict[int, str] = {AttributeProto.INTS: "ints", AttributeProto.FLOATS: "floats"}


def text_or_bytes(content: bytes) -> str | bytes:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content


def as_bytes(strings: Array) -> Array:
    """Strings as this project holds them: an object array of `bytes`."""
    items = (item if isinstance(item, bytes) else str(item).encode() for item in strings.flat)
    return np.fromiter(items, object, strings.size).reshape(strings.shape)


def read_tensor(proto: TensorProto) -> Array:
    if proto.data_location == TensorProto.EXTERNAL:
        raise InvalidInput(f"tensor '{proto.name}' has external data, so its model must be read from a file")
    dtype = dtype_of(proto.data_type)
    try:
        if min(proto.dims, default=0) < 0:
            raise ValueError("a dimension is negative")
        if dtype.kind == "O":
            return np.fromiter(proto.string_data, object).reshape(proto.dims)
        return numpy_helper.to_array(proto)
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"the data of tensor '{proto.name}' does not fit its shape: {error}") from None


def read_sparse(proto: SparseTensorProto, read: TensorReader) -> Array:
    values, indices = read(proto.values), read(proto.indices)
    limits.enforce("tensor_bytes", math.prod(proto.dims) * values.itemsize)
    try:
        dense = np.full(tuple(proto.dims), b"" if values.dtype == object else 0, values.dtype)
        dense[tuple(indices.T) if indices.ndim == 2 else np.unravel_index(indices, dense.shape)] = values
    except (ValueError, IndexError, TypeError) as error:
        raise InvalidInput(f"sparse tensor '{proto.values.name}' is malformed: {error}") from None
    return dense


def write_tensor(array: Array, name: str = "") -> TensorProto:
    limits.enforce("tensor_bytes", array.nbytes)
    if array.dtype == object:
        strings = list(as_bytes(array).flat)
        return TensorProto(
            name=name or None, dims=array.shape, data_type=TensorProto.STRING, string_data=strings
        )
    return numpy_helper.from_array(array, name or None)


def read_attribute(proto: AttributeProto, read: TensorReader = read_tensor) -> Any:
    """Any attribute but a graph."""

    def plain(value: Any) -> Any:
        match value:
            case list():
                return tuple(map(plain, value))
            case int() | float() | None:
                return value
            case bytes():
                return text_or_bytes(value)
            case TensorProto():
                return read(value)
            case SparseTensorProto():
                return read_sparse(value, read)
            case _:
                return from_proto(value).attribute

    if field := _NUMBER_LISTS.get(proto.type):
        return tuple(getattr(proto, field))
    if proto.type == AttributeProto.STRINGS:
        return tuple(map(cache(text_or_bytes), proto.strings))
    if proto.type in (AttributeProto.UNDEFINED, AttributeProto.GRAPHS):
        kind = AttributeProto.AttributeType.Name(proto.type)
        raise Unsupported(f"attribute '{proto.name}' is of kind {kind}, which is not supported")
    return plain(helper.get_attribute_value(proto))


def write_attribute(name: str, value: Any, kind: int | None) -> AttributeProto:
    def message(value: Any) -> Any:
        match value:
            case tuple() | list():
                return list(map(message, value))
            case np.ndarray():
                return write_tensor(value)
            case np.dtype():
                return code_of(value)
            case TypeAttribute():
                return to_proto(view(value))
            case _:
                return value

    if kind is None and isinstance(value, tuple) and not value:
        kind = AttributeProto.INTS
    try:
        if field := _NUMBER_LISTS.get(kind or 0):
            return AttributeProto(name=name, type=kind, **{field: value})  # pyright: ignore[reportArgumentType]
        if kind == AttributeProto.STRINGS:
            return AttributeProto(name=name, type=AttributeProto.STRINGS, strings=map(encoded, value))
        return helper.make_attribute(name, message(value), attr_type=kind)  # pyright: ignore[reportArgumentType]
    except (TypeError, ValueError) as error:
        raise Unsupported(f"ONNX cannot hold the attribute '{name}': {error}") from None


def notes_of(proto: Any, *fields: str) -> dict[str, Any]:
    """What a message says to its readers: these fields, `doc_string` and `metadata_props`."""
    notes = {field: value for field in (*fields, "doc_string") if (value := getattr(proto, field))}
    if proto.metadata_props:
        notes["metadata_props"] = [(entry.key, entry.value) for entry in proto.metadata_props]
    return notes


def add_notes(proto: Any, notes: Mapping[str, Any]) -> None:
    try:
        for field, value in notes.items():
            if field == "metadata_props":
                for key, text in value:
                    proto.metadata_props.add(key=key, value=text)
            else:
                setattr(proto, field, value)
    except (AttributeError, TypeError, ValueError) as error:
        raise InvalidInput(f"ONNX cannot hold these notes: {error}") from None


def graphs_of(node: NodeProto) -> dict[str, Any]:
    return {entry.name: entry.g for entry in node.attribute if entry.type == AttributeProto.GRAPH}
