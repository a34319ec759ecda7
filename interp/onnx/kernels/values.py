"""Attributes as arrays, and tables to look values up in."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ....dialects.core.errors import ExecutionError
from ....dialects.core.types import Array

Floats: TypeAlias = Sequence[float]
Strings: TypeAlias = Sequence[str | bytes]
_T = TypeVar("_T")


def expect(condition: object, message: str) -> None:
    if not condition:
        raise ExecutionError(message)


def chosen(table: Mapping[Any, _T], attribute: str, value: Any) -> _T:
    expect(value in table, f"{attribute} is {value!r}, not one of {', '.join(map(str, table))}")
    return table[value]


def encoded(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode()


def strings(texts: Iterable[str | bytes] | None) -> Array:
    return np.fromiter(map(encoded, () if texts is None else texts), object)


def floats(numbers: Floats | None) -> Array:
    return np.array(numbers or (), np.float32)


def integers(numbers: Sequence[int] | None) -> Array:
    return np.array(numbers or (), np.int64)


def either(numbers: Sequence[int] | None, texts: Strings | None) -> Array:
    """Of a pair of attributes such as `cats_int64s` and `cats_strings`, the one that is given."""
    return strings(texts) if texts else integers(numbers)


def positions(keys: Array) -> dict[Any, int]:
    """Where each key is, or is last."""
    return {key: index for index, key in enumerate(keys.tolist())}


def looked_up(table: Mapping[Any, Any], x: Array, default: Any, dtype: DTypeLike = np.int64) -> Array:
    found = map(table.get, np.ravel(x).tolist(), repeat(default))
    return np.fromiter(found, dtype, np.size(x)).reshape(np.shape(x))
