"""Types, attributes and arrays in the few words that fit on a page."""

from collections.abc import Iterable

import numpy as np
from xdsl.ir import Attribute, SSAValue

from ...dialects.core.dense import TensorAttr
from ...dialects.core.dense_syntax import is_splat
from ...dialects.core.types import Array, kind_of, view

_LONGEST_TEXT, _MOST_ELEMENTS = 400, 24


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def short_type(value: SSAValue) -> str:
    type = view(value.type)
    return _cut(repr(type) if type.element is None else repr(type).removeprefix("tensor<").removesuffix(">"))


def short_types(values: Iterable[SSAValue]) -> str:
    return _cut(", ".join(map(short_type, values)))


def element(item: object) -> str:
    return _cut(repr(item.decode(errors="replace")) if isinstance(item, bytes) else str(item))


def elements(array: Array) -> str:
    """One number for a splat, and else the first few, nested if they are all."""
    if is_splat(array):
        word = element(array.flat[0])
        return word if array.ndim == 0 else f"[{word}]" if array.size == 1 else f"all {word}"
    words = [element(item) for item in array.flat[:_MOST_ELEMENTS]]
    if not 0 < array.size <= _MOST_ELEMENTS:
        return f"[{', '.join([*words, '…'])}]" if words else "[]"
    for size in reversed(array.shape):
        words = [f"[{', '.join(words[start : start + size])}]" for start in range(0, len(words), size)]
    return words[0]


def extent(array: Array) -> str:
    """Of the numbers that `elements` leaves out."""
    if array.size <= _MOST_ELEMENTS or kind_of(array.dtype) not in "iuf" or is_splat(array):
        return ""
    with np.errstate(all="ignore"):
        return f"{array.size:,} elements, from {array.min()} to {array.max()}"


def short_attribute(attribute: Attribute) -> str:
    if isinstance(attribute, TensorAttr):
        return _cut(f"{elements(attribute.data)} : {view(attribute.type)}")
    return _cut(str(attribute))
