"""A long list of numbers or strings, held as one array."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, BytesAttr, FloatAttr, IntegerAttr, StringAttr, f32, i64
from xdsl.ir import Attribute

from .dense import same_bits
from .types import Array
from .xdsl_private import unchecked

Item = int | float | str | bytes
_SHORTEST = 256
_DTYPES: dict[frozenset[type[Item]], type[np.generic]] = {
    frozenset([int]): np.int64,
    frozenset([float]): np.float32,
    frozenset([str]): np.object_,
}


def _attribute(item: Item) -> Attribute:
    if isinstance(item, str | bytes):
        return StringAttr(item) if isinstance(item, str) else BytesAttr(item)
    return FloatAttr(item, f32) if isinstance(item, float) else IntegerAttr(item, i64)


class PackedList(Sequence[Attribute]):
    """The `data` of an `ArrayAttr`. Its attributes are made only if they are read."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def items(self) -> tuple[Item, ...]:
        return tuple(self.array.tolist())

    @cached_property
    def _attributes(self) -> tuple[Attribute, ...]:
        keys = (self.array.view(np.int32) if self.array.dtype == np.float32 else self.array).tolist()
        made = {key: _attribute(item) for key, item in dict(zip(keys, self.items())).items()}
        return tuple(map(made.__getitem__, keys))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Any:
        return cast(Any, self._attributes)[index]

    def __iter__(self) -> Iterator[Attribute]:
        return iter(self._attributes)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PackedList):
            return self._attributes == other
        return (
            self.items() == other.items()
            if self.array.dtype == object
            else same_bits(self.array, other.array)
        )

    def __hash__(self) -> int:
        """Not that of an equal tuple, which would need every attribute. At worst `cse` misses such a twin."""
        return len(self.array)


def packed(items: Sequence[Item]) -> ArrayAttr[Attribute] | None:
    """None if the list is short, or its items are not of one plain type."""
    kind_of: Callable[[Item], type[Item]] = type
    if len(items) < _SHORTEST or (dtype := _DTYPES.get(frozenset(map(kind_of, items)))) is None:
        return None
    with np.errstate(over="ignore"):
        return unchecked(ArrayAttr, data=PackedList(np.array(items, dtype)))
