"""Resource variables."""

import secrets
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core.errors import ExecutionError
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, DType, view
from ....dialects.tf.handles import identity_of
from ....dialects.tf.types import subtypes_of
from ....passes.tf.random_streams import SEEDS
from ...registry import Kernel, binder, kernel
from ..resources import Table, Variable, expect, handle_of, resolve, shared

_WRITING = threading.Lock()


def _atomic(write: Kernel) -> Kernel:
    """As in TensorFlow, no other write comes between an op's read of a variable and its write."""

    @wraps(write)
    def run(*operands: Any, **attributes: Any) -> Any:
        with _WRITING:
            return write(*operands, **attributes)

    return run


@binder(tf.VarHandleOp)
def open_variable(op: Operation) -> Kernel:
    identity = identity_of(op)

    def run() -> Array:
        fresh = Variable(str(identity or "with no name"), dtype)
        return handle_of(fresh if identity is None else shared(identity, fresh))

    dtype = next((view(type).known_dtype for type in subtypes_of(op.results[0].type)), None)
    return run


def _read(handle: Array, dtype: DType) -> Array:
    variable = resolve(handle, Variable)
    if (value := variable.read()).dtype != dtype:
        raise ExecutionError(f"the variable {variable.name} holds {value.dtype}, not {dtype}")
    return value


@kernel(tf.ReadVariableOp)
def read(handle: Array, *, op: Operation) -> Array:
    declared = view(op.results[0].type)
    if not declared.admits((value := _read(handle, declared.dtype)).shape):
        raise ExecutionError(f"the variable has shape {list(value.shape)}, which is no {declared}")
    return value


@kernel(tf.VariableShape)
def shape(handle: Array, *, result_dtype: DType) -> Array:
    return np.array(resolve(handle, Variable).read().shape, result_dtype)


@kernel(tf.VarIsInitializedOp)
def is_initialized(handle: Array) -> Array:
    return np.array(resolve(handle, Variable).value is not None)


def _check_shape(old: Array, new: Array) -> None:
    if old.shape != np.shape(new):
        raise ExecutionError(f"the variable has shape {list(old.shape)}, not {list(np.shape(new))}")


@kernel(tf.AssignVariableOp)
@_atomic
def assign(handle: Array, value: Array, *, validate_shape: bool) -> tuple[()]:
    variable = resolve(handle, Variable)
    if validate_shape and variable.value is not None:
        _check_shape(variable.value, value)
    variable.assign(value)
    return ()


def _updater(combine: np.ufunc) -> Kernel:
    @_atomic
    def run(handle: Array, value: Array) -> tuple[()]:
        _check_shape(old := _read(handle, value.dtype), value)
        resolve(handle, Variable).assign(combine(old, value))
        return ()

    return run


kernel(tf.AssignAddVariableOp)(_updater(np.add))
kernel(tf.AssignSubVariableOp)(_updater(np.subtract))


def check_rows(array: Array, indices: Array) -> None:
    expect(array.ndim, "a scalar has no rows")
    outside = np.extract((indices < 0) | (indices >= len(array)), indices)
    if outside.size:
        raise ExecutionError(f"the index {outside[0]} is not in [0, {len(array)})")


def rows(array: Array, indices: Array) -> Array:
    check_rows(array, indices)
    return np.asarray(array[indices], array.dtype)


@kernel(tf.ResourceGather)
def gather(handle: Array, indices: Array, *, batch_dims: int, result_dtype: DType) -> Array:
    value = _read(handle, result_dtype)
    if not batch_dims:
        return rows(value, indices)
    fits = 0 < batch_dims < value.ndim and value.shape[:batch_dims] == indices.shape[:batch_dims]
    expect(fits, "its batch dimensions do not match")
    check_rows(np.moveaxis(value, batch_dims, 0), indices)
    return np.asarray(value[(*np.indices(indices.shape, sparse=True)[:batch_dims], indices)], value.dtype)


def _scatterer(apply: Callable[[Array, tuple[Array, ...], Array], Any]) -> Kernel:
    @_atomic
    def run(
        handle: Array, indices: Array, updates: Array, *, bad_indices_policy: str = "", op: Operation
    ) -> tuple[()]:
        updates, is_nd = np.asarray(updates), "Nd" in op.name
        # A vector of indices names rows, even for the Nd ops.
        value, points = (
            _read(handle, updates.dtype).copy(),
            indices if is_nd and indices.ndim > 1 else indices[..., None],
        )
        expect(0 < (depth := points.shape[-1]) <= value.ndim, f"it has {depth} indices for rank {value.ndim}")
        wanted = points.shape[:-1] + value.shape[depth:]
        fits = updates.shape == wanted or not (is_nd or updates.ndim)
        expect(fits, f"the updates have shape {list(updates.shape)}, not {list(wanted)}")
        if bad_indices_policy == "IGNORE":
            is_inside = ((points >= 0) & (points < value.shape[:depth])).all(-1)
            points, updates = points[is_inside], updates[is_inside]
        for axis, along in enumerate(places := tuple(np.moveaxis(points, -1, 0))):
            check_rows(np.moveaxis(value, axis, 0), along)
        apply(value, places, updates[()])
        resolve(handle, Variable).assign(value)
        return ()

    return run


kernel(tf.ResourceScatterAdd, tf.ResourceScatterNdAdd)(_scatterer(np.add.at))
kernel(tf.ResourceScatterSub, tf.ResourceScatterNdSub)(_scatterer(np.subtract.at))
kernel(tf.ResourceScatterUpdate, tf.ResourceScatterNdUpdate)(_scatterer(np.ndarray.__setitem__))


@kernel(tf.ResourceStridedSliceAssign)
@_atomic
def assign_slice(
    handle: Array, begin: Array, end: Array, strides: Array, update: Array, *, op: Operation
) -> tuple[()]:
    attributes, index = attributes_of(op), []
    for bit, (start, stop, step) in enumerate(
        zip(begin.tolist(), end.tolist(), strides.tolist(), strict=True)
    ):
        masks = {name for name, mask in attributes.items() if name.endswith("_mask") and mask >> bit & 1}
        part = slice(None if "begin_mask" in masks else start, None if "end_mask" in masks else stop, step)
        special = {"ellipsis_mask": ..., "new_axis_mask": None, "shrink_axis_mask": start}
        index.append(next((item for name, item in special.items() if name in masks), part))
        expect(step > 0 or not isinstance(index[-1], int), "the stride of a single index must be positive")
    value = _read(handle, update.dtype).copy()
    value[tuple(index if ... in index else [*index, ...])] = update
    resolve(handle, Variable).assign(value)
    return ()


@binder(tf.RngReadAndSkip)
def read_and_skip(op: Operation) -> Kernel:
    """The state is the two halves of Philox's counter, and its key. Each number takes 256 steps of the counter."""
    seeds = attributes_of(op).get(SEEDS)

    @_atomic
    def run(handle: Array, algorithm: Array, count: Array) -> Array:
        expect(algorithm in (1, 3), "its algorithm is not Philox")
        if (variable := resolve(handle, Variable)).value is None and seeds:
            key, high = seeds if any(seeds) else (secrets.randbits(63), secrets.randbits(63))
            variable.assign(np.array([0, high, key], np.int64))
        old = _read(handle, np.dtype(np.int64))
        expect(old.ndim == 1 and old.size >= 3, "the state must be a vector of at least three numbers")
        low, high = (new := old.astype(np.uint64))[:2].tolist()
        new[1], new[0] = divmod(((high << 64) + low + int(count) * 256 % 2**64) % 2**128, 2**64)
        variable.assign(new.astype(np.int64))
        return old[:3]

    return run


@kernel(tf.DestroyResourceOp)
def destroy(handle: Array, *, ignore_lookup_error: bool) -> tuple[()]:
    if isinstance(table := np.asarray(handle, object).item(), Table):
        table.entries, table.initialized_with = {}, None
        return ()
    variable = resolve(handle, Variable)
    if not ignore_lookup_error:
        variable.read()
    variable.value = None
    return ()
