"""Checks, and tables to look values up in."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ....dialects.core.errors import ExecutionError
from ....dialects.core.types import Array

_T = TypeVar("_T")


def expect(condition: object, message: str) -> None:
    if not condition:
        raise ExecutionError(message)


def chosen(table: Mapping[Any, _T], attribute: str, value: Any) -> _T:
    expect(value in table, f"{attribute} is {value!r}, not one of {', '.join(map(str, table))}")
    return table[value]


def positions(keys: Array) -> dict[Any, int]:
    """Where each key is, or is last."""
    return {key: index for index, key in enumerate(keys.tolist())}


def looked_up(table: Mapping[Any, Any], x: Array, default: Any, dtype: DTypeLike = np.int64) -> Array:
    found = map(table.get, np.ravel(x).tolist(), repeat(default))
    return np.fromiter(found, dtype, np.size(x)).reshape(np.shape(x))
