"""Attributes to and from plain Python values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import builtin
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, SSAValue, TypeAttribute
from xdsl.traits import ConstantLike

from . import limits
from .dense import TensorAttr
from .dense_syntax import from_blob
from .errors import Unsupported
from .packed_list import PackedList
from .types import Array, Type, element_dtype, element_type, kind_of, view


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
        case builtin.ArrayAttr(data=PackedList() as held):
            return held.items()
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
        case EnumAttribute():
            return attribute.data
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


def stock_attribute(array: Array, type: Type) -> Attribute:
    """A constant of this type, as xDSL's own dialects hold it."""
    spelled: Any = type.attribute
    if type.is_scalar and type.kind == "f":
        return builtin.FloatAttr(float(array), spelled)
    if type.is_scalar:
        return builtin.IntegerAttr(int(array), spelled, truncate_bits=True)
    return stock_dense(array, spelled)


def stock_dense(
    array: Array, type: builtin.TensorType[Any] | builtin.VectorType[Any] | builtin.MemRefType[Any]
) -> Attribute:
    whole = np.broadcast_to(array, type.get_shape())
    limits.enforce("tensor_bytes", whole.nbytes)
    if type.element_type == builtin.i1 or (array.dtype.kind == "V" and kind_of(array.dtype) != "f"):
        return builtin.DenseIntOrFPElementsAttr.from_list(type, whole.ravel().tolist())
    return builtin.DenseIntOrFPElementsAttr(type, builtin.BytesAttr(whole.tobytes()))


def stock_constant(value: SSAValue) -> Array | None:
    """The value, if an IRDL op that is `ConstantLike` makes it."""
    attribute, type = ConstantLike.get_constant_value(value), view(value.type)
    if getattr(attribute, "type", None) != value.type or type.known_dtype is None:
        return None
    assert attribute is not None
    if isinstance(plain := to_python(attribute), Attribute):
        return None
    return np.asarray(plain).astype(type.dtype, copy=False)
