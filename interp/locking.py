"""Attributes that are made on first use, by one thread."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


class MadeOnce(Generic[_T]):
    """As `cached_property`, under the instance's `lock`.

    Python 3.11's holds one lock for all instances, which deadlocks against a program's own.
    """

    def __init__(self, make: Callable[[Any], _T]) -> None:
        self._make = make

    def __get__(self, instance: Any, owner: type | None = None) -> _T:
        name, known = self._make.__name__, vars(instance)
        with instance.lock:
            if name not in known:
                known[name] = self._make(instance)
        return known[name]
