"""Attributes to and from plain Python values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute, TypeAttribute

from .dense import TensorAttr
from .dense_syntax import from_blob
from .errors import Unsupported
from .types import Type, element_dtype, element_type, view


def to_python(attribute: Attribute) -> Any:
    """Any attribute as a plain value: a number, `str`, `bytes`, tuple, dict, array or dtype.

    Symbols become their names. What has no plainer form, such as a tensor type, comes back as it is.
    """
    match attribute:
        case TensorAttr() | builtin.StringAttr() | builtin.BytesAttr() | builtin.IntAttr():
            return attribute.data
        case builtin.IntegerAttr():
            return bool(attribute.value.data) if attribute.type == builtin.i1 else attribute.value.data
        case builtin.FloatAttr():
            return attribute.value.data
        case builtin.DenseArrayBase():
            values = tuple(attribute.get_values())  # pyright: ignore[reportAttributeAccessIssue]
            return tuple(map(bool, values)) if attribute.elt_type == builtin.i1 else values
        case builtin.ArrayAttr():
            return tuple(map(to_python, attribute.data))
        case builtin.DictionaryAttr():
            return {name: to_python(value) for name, value in attribute.data.items()}
        case builtin.SymbolRefAttr():
            return attribute.string_value()
        case builtin.UnitAttr():
            return True
        case builtin.NoneAttr():
            return None
        case builtin.DenseIntOrFPElementsAttr():
            type = view(builtin.TensorType(attribute.get_element_type(), attribute.get_shape()))
            return np.broadcast_to(from_blob(attribute.data.data, type.shape, type.dtype), type.shape)
        case TypeAttribute() if (dtype := element_dtype(attribute)) is not None and dtype.kind != "O":
            # A quantized type has a storage dtype, but is more than that.
            return attribute if hasattr(attribute, "numpy_dtype") else dtype
        case _:
            # A dialect's own attribute says how.
            convert = getattr(attribute, "to_python", None)
            return attribute if convert is None else convert()


def to_attribute(value: Any) -> Attribute:
    """The usual attribute for a plain value: integers are `i64`, floats `f32`."""
    match value:
        case Attribute():
            return value
        case Type():
            return value.attribute
        case bool() | np.bool_():
            return builtin.IntegerAttr(int(value), builtin.i1)
        case int() | np.integer():
            return builtin.IntegerAttr(int(value), builtin.i64)
        case float() | np.floating():
            return builtin.FloatAttr(float(value), builtin.f32)
        case str():
            return builtin.StringAttr(value)
        case bytes():
            return builtin.BytesAttr(value)
        case np.ndarray():
            return TensorAttr(value)
        case np.dtype():
            return element_type(value)
        case Mapping():
            return builtin.DictionaryAttr({name: to_attribute(item) for name, item in value.items()})
        case Sequence():
            return builtin.ArrayAttr(map(to_attribute, value))
        case _:
            raise Unsupported(f"no attribute holds {value!r}")
