"""Tables and variables. A handle is a rank-0 object array that holds one."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...dialects.core.errors import ExecutionError
from ...dialects.core.types import Array, DType, Ints
from ...dialects.tf.definition import as_bytes
from ...dialects.tf.handles import Identity
from ..execution import current_execution


def expect(condition: object, message: str) -> None:
    """A kernel's check on what it is given."""
    if not condition:
        raise ExecutionError(message)


def type_name(dtype: DType) -> str:
    return "string" if dtype.kind == "O" else dtype.name


@dataclass(eq=False)
class Variable:
    name: str
    dtype: DType | None = None
    value: Array | None = None
    """Read-only, so that a read needs no copy."""

    def read(self) -> Array:
        if self.value is None:
            raise ExecutionError(f"the variable {self.name} is not initialised")
        return self.value

    def assign(self, value: Array) -> None:
        copy = np.array(value)
        if self.dtype is not None and copy.dtype != self.dtype:
            raise ExecutionError(f"the variable {self.name} holds {self.dtype}, not {copy.dtype}")
        copy.flags.writeable = False
        self.value, self.dtype = copy, copy.dtype


@dataclass(eq=False)
class Table:
    """A lookup table. `Table.of(vocabulary)` makes one to pass for an entry's resource argument."""

    name: str
    key_dtype: DType | None = None
    value_dtype: DType | None = None
    is_mutable: bool = False
    value_shape: Ints = ()
    reserved: frozenset[Any] = frozenset()
    """The keys that mark a dense table's empty and deleted buckets."""
    entries: dict[Any, Any] = field(default_factory=dict, repr=False)
    initialized_with: int | None = None
    """How many keys a static table was given, repeats included."""

    @classmethod
    def of(cls, vocabulary: Mapping[Any, Any]) -> "Table":
        """A static table. It takes the key and value types of the ops that use it."""
        entries = dict(zip(map(as_bytes, vocabulary), map(as_bytes, vocabulary.values())))
        return cls("that the caller passed", entries=entries, initialized_with=len(entries))

    def _check(self, what: str, array: Array, dtype: DType | None, sample: Any) -> None:
        if dtype is None:
            fits = sample is None or isinstance(sample, bytes) == (array.dtype == object)
            fits = fits and not (isinstance(sample, float) and array.dtype.kind in "biu")
            held = type(sample).__name__
        else:
            fits, held = array.dtype == dtype, type_name(dtype)
        expect(fits, f"the table {self.name} has {held} {what}, not {type_name(array.dtype)}")

    def _keys(self, keys: Array) -> list[Any]:
        self._check("keys", keys, self.key_dtype, next(iter(self.entries), None))
        listed = keys.ravel().tolist()
        expect(not self.reserved or self.reserved.isdisjoint(listed), "a key is the empty or the deleted key")
        return listed

    def _values(self, values: Array) -> list[Any]:
        self._check("values", values, self.value_dtype, next(iter(self.entries.values()), None))
        return values.reshape(-1, *self.value_shape).tolist()

    def _pairs(self, keys: Array, values: Array) -> tuple[list[Any], list[Any]]:
        shape = keys.shape + self.value_shape
        expect(values.shape == shape, f"the values have shape {list(values.shape)}, not {list(shape)}")
        return self._keys(keys), self._values(values)

    def find(self, keys: Array, default: Array) -> Array:
        ready = self.is_mutable or self.initialized_with is not None
        expect(ready, f"the table {self.name} is not initialised")
        shape = keys.shape + self.value_shape
        message = (
            f"the default has shape {list(default.shape)}, not {list(self.value_shape)} or {list(shape)}"
        )
        expect(default.shape in (self.value_shape, shape), message)
        listed, defaults = self._keys(keys), self._values(default)
        # A static or a dense table uses only the first default, as TensorFlow's do.
        is_for_each = self.is_mutable and not self.reserved and default.shape == shape
        each = defaults if is_for_each else repeat(next(iter(defaults), None))
        return np.array(list(map(self.entries.get, listed, each)), default.dtype).reshape(shape)

    def initialize(self, keys: Array, values: Array) -> None:
        expect(not self.is_mutable, f"the table {self.name} is mutable: import into it instead")
        listed, mapped = self._pairs(keys, values)
        expect(listed, f"the table {self.name} is given no keys")
        if self.initialized_with is not None:
            same_size = keys.size in (self.initialized_with, len(self.entries))
            return expect(same_size, f"the table {self.name} was already initialised with different data")
        entries = dict(zip(listed, mapped))
        for key, value in zip(listed, mapped) if len(entries) < len(listed) else ():
            if entries[key] is not value and entries[key] != value:
                raise ExecutionError(f"the key {key!r} has two values: {value!r} and {entries[key]!r}")
        self.entries, self.initialized_with = entries, len(listed)
        return None

    def replace(self, keys: Array, values: Array) -> None:
        if not self.is_mutable:
            self.initialize(keys, values)
        elif self.reserved:  # a dense table is imported bucket by bucket
            used = np.array([key not in self.reserved for key in keys.ravel().tolist()], bool)
            self.entries = dict(
                zip(*self._pairs(keys.ravel()[used], values.reshape(-1, *self.value_shape)[used]))
            )
        else:
            self.entries = dict(zip(*self._pairs(keys, values)))

    def insert(self, keys: Array, values: Array) -> None:
        expect(self.is_mutable, f"the table {self.name} is static")
        self.entries.update(zip(*self._pairs(keys, values)))

    def remove(self, keys: Array) -> None:
        expect(self.is_mutable, f"the table {self.name} is static")
        for key in self._keys(keys):
            self.entries.pop(key, None)


_R = TypeVar("_R", Table, Variable)


def handle_of(resource: Table | Variable) -> Array:
    return np.array(resource, object)


def shared(identity: Identity, fresh: _R) -> _R:
    """The resource of this name and kind. `fresh` becomes it, if there is none yet."""
    return current_execution().resources.setdefault((type(fresh).__name__.lower(), *identity), fresh)


def resolve(handle: Any, kind: type[_R]) -> _R:
    handle = np.asarray(handle, object)
    found = handle.item() if handle.size == 1 else None
    if handle.shape == (2,):  # a V1 handle: container and name
        found = current_execution().resources.get(("table", *handle.tolist()))
    if kind is Table and isinstance(found, Mapping):
        found = Table.of(found)
    if not isinstance(found, kind):
        raise ExecutionError(f"its handle does not refer to a {kind.__name__.lower()}")
    return found


def asset_path(name: bytes) -> Path:
    """A model chooses the name, so the file must lie inside the assets folder."""
    shown, folder = os.fsdecode(name), current_execution().assets
    if folder is None:
        raise ExecutionError(f"it reads the asset {shown!r}: give the Runner an `assets` folder")
    expect(b"\0" not in name, f"{shown!r} is not a path")
    path = (folder / shown).resolve()
    expect(path.is_relative_to(folder.resolve()), f"the asset {shown!r} is outside the assets folder")
    expect(path.is_file(), f"there is no asset {shown!r} in {folder}")
    return path


def snapshot(resources: Mapping[Any, Any]) -> dict[tuple[str, bytes, bytes], Any]:
    """A `Runner`'s state as plain values that compare with `==`, by kind, container and name.

    A resource that holds nothing is left out: merely opening one changes no state.
    """
    state: dict[tuple[str, bytes, bytes], Any] = {}
    for key, resource in resources.items():
        if isinstance(resource, Table) and (resource.entries or resource.initialized_with is not None):
            state[key] = {name: _comparable(value) for name, value in resource.entries.items()}
        elif isinstance(resource, Variable) and (value := resource.value) is not None:
            state[key] = (type_name(value.dtype), value.shape, _comparable(value.tolist()))
    return state


def _comparable(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    return value if value == value else "nan"
