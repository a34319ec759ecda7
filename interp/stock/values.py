"""Our arrays as the values that an implementation expects, and back."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, i64
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.interpreters.utils.ptr import TypedPtr
from xdsl.ir import Attribute, SSAValue

from ...dialects.core.attributes import stock_attribute
from ...dialects.core.errors import ExecutionError
from ...dialects.core.types import Array, Type, bit_width, kind_of, scalar, view


class _AlsoAttribute:
    """xDSL's own functions take a scalar as an `IntegerAttr` or a `FloatAttr`, and many others as a number."""

    attribute: Attribute

    @property
    def __class__(self) -> type:  # pyright: ignore[reportIncompatibleMethodOverride]
        return type(self.attribute)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.attribute, name)

    def __eq__(self, other: object) -> bool:
        return self.attribute == other if issubclass(type(other), Attribute) else super().__eq__(other)

    def __hash__(self) -> int:
        return super().__hash__()


class _Integer(_AlsoAttribute, int):
    pass


class _Float(_AlsoAttribute, float):
    pass


def given(value: Any, type: Type, as_shaped_array: bool) -> Any:
    if type.known_dtype is None:
        return value
    array = np.array(value)  # a copy, which the function may write to
    element: Any = i64 if (type.element or type.attribute).name == "index" else type.element or type.attribute
    if not type.is_scalar and as_shaped_array:
        return ShapedArray(TypedPtr[Any].new(array.ravel().tolist(), xtype=element), [*array.shape])
    if not type.is_scalar or type.kind == "c":
        return array if array.ndim or not type.is_scalar else array.item()
    number = (_Float if type.kind == "f" else _Integer)(array.item())
    number.attribute = stock_attribute(array, scalar(element))
    return number


def as_array(value: Any) -> Array:
    if isinstance(value, ShapedArray):
        return np.reshape(cast(ShapedArray[Any], value).data, value.shape)
    return np.asarray(_plain(value))


def _plain(value: Any) -> Any:
    return value.value.data if isinstance(value, IntegerAttr | FloatAttr) else value


def taken(values: Sequence[Any], like: Sequence[SSAValue]) -> list[Any]:
    if len(values) != len(like):
        raise ExecutionError(f"its implementation gives {len(values)} values, not {len(like)}")
    return [_one_taken(value, view(each.type)) for value, each in zip(values, like)]


def _one_taken(value: Any, type: Type) -> Any:
    if type.known_dtype is None:
        return value
    if isinstance(value := _plain(value), int) and type.kind in "biu":  # Python's integers do not wrap
        value = np.uint64(value % (1 << bit_width(type.dtype)))
    array = as_array(value)
    kinds = {"f": "biuf", "c": "biufc"}.get(type.kind, "biu")
    if (array.size and kind_of(array.dtype) not in kinds) or not type.admits(array.shape):
        raise ExecutionError(f"its implementation gives {array.dtype}{list(array.shape)} for a {type}")
    return array.astype(type.dtype)
