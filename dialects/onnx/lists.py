"""Attributes that are lists, as arrays. One that is absent is empty."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..core.errors import check
from ..core.types import Array

Floats: TypeAlias = Sequence[float]
Strings: TypeAlias = Sequence[str | bytes]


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


_READERS: dict[str, Callable[[Any], Array]] = {
    "strings": strings,
    "int64s": integers,
    "floats": floats,
    "tensor": np.ravel,
}
_DEFAULTS = {"O": "default_string", "i": "default_int64", "f": "default_float"}


def with_default(keys: Array, values: Array, given: Mapping[str, Any]) -> tuple[Array, Array]:
    """An encoder's keys, and its values followed by the one for any other key."""
    check(len(keys) == len(values), f"it has {len(keys)} keys for {len(values)} values")
    if (default := given.get("default_tensor")) is None:
        default = given[_DEFAULTS[values.dtype.kind]]
        default = strings([default]) if values.dtype == object else np.array(default, values.dtype)
    return keys, np.append(values, default.astype(values.dtype).reshape(1))


def translation(given: Mapping[str, Any]) -> tuple[Array, Array]:
    """As `with_default`, from the attributes of a LabelEncoder."""

    def only(side: str) -> Array:
        lists = ((read, given[f"{side}_{kind}"]) for kind, read in _READERS.items())
        found = [read(items) for read, items in lists if items is not None]
        check(len(found) == 1, f"it needs one list of {side}, not {len(found)}")
        return found[0]

    return with_default(only("keys"), only("values"), given)
