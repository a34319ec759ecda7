"""The attributes that could stand for a plain value. An op's constraint then picks one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np
from xdsl.dialects import builtin
from xdsl.dialects.utils import BitEnumAttribute, EnumAttribute
from xdsl.ir import Attribute
from xdsl.utils.exceptions import VerifyException

from ..attributes import stock_attribute
from ..types import Array, Type, element_type, kind_of, scalar, tensor

_WIDTHS = (64, 32, 16, 8)
_NUMBER_TYPES = [
    *map(scalar, (*map(builtin.IntegerType, _WIDTHS), builtin.IndexType(), builtin.f64, builtin.f32)),
    *(scalar(builtin.IntegerType(bits, sign)) for sign in list(builtin.Signedness)[1:] for bits in _WIDTHS),
    *map(scalar, (builtin.f16, builtin.bf16, builtin.i1)),
]


def _typed(array: Array, type: Type) -> Iterator[Attribute]:
    """Unless the numbers would change by more than rounding."""
    with np.errstate(all="ignore"):
        cast = array.astype(type.dtype)
    if type.kind in "fc" or np.array_equal(cast.astype(object), array):
        yield stock_attribute(cast, type)


def _numbers(value: Any, near: Sequence[Type]) -> Iterator[Attribute]:
    array = np.asarray(value)
    if kind_of(array.dtype) == "O":
        return
    # As an `i1`, a predicate of 1 would read back as -1.
    unlikely = "O" if array.ndim or array.dtype == np.bool_ else "Ob"
    for type in (type for type in near if type.known_dtype is not None and type.kind not in unlikely):
        if array.ndim == 0:
            yield from _typed(array, scalar(type.element or type.attribute))
        if type.element is not None:
            yield from _typed(
                array, type if type.is_static and not array.ndim else type.with_shape(array.shape)
            )
    own_kind = "f" if kind_of(array.dtype) == "f" else "biuf"
    for type in (type for type in _NUMBER_TYPES if type.kind in own_kind):
        yield from _typed(array, tensor(array.shape, type.attribute) if array.ndim else type)


def encodings(value: Any, near: Sequence[Type], bases: Sequence[type[Attribute]] = ()) -> Iterator[Attribute]:
    """The likeliest first. `near` are the op's own types, and `bases` the classes that it allows."""
    if isinstance(value, Attribute | Type | np.dtype):
        yield value.attribute if isinstance(value, Type) else element_type(cast(Any, value))
    elif isinstance(value, str):
        for base in cast(Sequence[Any], bases):
            if issubclass(base, EnumAttribute | BitEnumAttribute):
                with suppress(ValueError):
                    member = cast(Any, base).enum_type(value)
                    yield cast(Any, base)(member if issubclass(base, EnumAttribute) else [member])
        yield from (builtin.StringAttr(value), builtin.SymbolRefAttr(value))
    elif isinstance(value, list | tuple | range):
        items = list(cast(Sequence[Any], value))
        for element in (builtin.i64, builtin.i32, builtin.f64, builtin.f32):
            if all(
                isinstance(item, int | np.integer)
                or (isinstance(item, float) and element in (builtin.f64, builtin.f32))
                for item in items
            ):
                with suppress(VerifyException, ValueError):
                    yield builtin.DenseArrayBase.from_list(cast(Any, element), items)
        yield from map(builtin.ArrayAttr, zip(*(encodings(item, ()) for item in items)) if items else [()])
        with suppress(ValueError):  # it may be ragged
            yield from _numbers(items, near)
    elif isinstance(value, bool):
        yield from (builtin.BoolAttr.from_bool(value), *[builtin.UnitAttr()] * value)
    else:
        yield from _numbers(value, near)
        yield from [builtin.IntAttr(value)] if isinstance(value, int) else ()
