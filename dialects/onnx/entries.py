"""What a small tensor of integers holds, where a model computes it from sizes."""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import SSAValue

from ..core import dim
from ..core.builder import Value
from ..core.dim import Size, Undecided, bounds
from ..core.errors import Declined, require
from ..core.ops import attributes_of, operands_of
from ..core.sizes import remembered, remembering
from ..core.types import Type

Entries: TypeAlias = NDArray[np.object_]
"""Each is a `Size`, or None if it is not known. A boolean is 0 or 1."""
_MOST_ENTRIES = 64
_MAY_OVERFLOW = {f"onnx.{name}" for name in ("Add", "Cast", "Mul", "Neg", "Sub")}


def is_small(type: Type) -> bool:
    is_whole = type.known_dtype is not None and type.dtype in (np.int64, np.int32, np.bool_)
    return is_whole and type.is_static and type.rank <= 2 and type.size <= _MOST_ENTRIES


def entries_of(value: Value) -> Entries:
    """Declines unless it `is_small`."""
    require(is_small(value.type), "it is not a shape")
    if (known := remembered(entries_of, dict[SSAValue, Entries])) is None:
        with remembering():
            return entries_of(value)
    stack = [value]
    while stack:
        top = stack[-1]
        is_open = top.ssa not in known and top.op is not None and top.op.name in _FROM_ENTRIES
        operands = operands_of(top.op) if is_open and top.op is not None else ()
        if missing := [x for x in operands if x is not None and x.ssa not in known and is_small(x.type)]:
            stack += missing
        elif stack.pop().ssa not in known:
            known[top.ssa] = _work_out(top)
    return known[value.ssa]


def known_entries(value: Value) -> list[Size] | None:
    """In one row, if all of them are known."""
    if not is_small(value.type):
        return None
    found = entries_of(value).ravel().tolist()
    return None if any(entry is None for entry in found) else found


def _array(entries: Sequence[Any], shape: Sequence[int]) -> Entries:
    return np.fromiter(entries, object, len(entries)).reshape(shape)


def _work_out(value: Value) -> Entries:
    if (array := value.constant) is not None:
        return array.astype(np.int64).astype(object)
    # A branch that is never taken may not suit its operands, and NumPy then objects.
    with suppress(Declined, Undecided, IndexError, ValueError, TypeError):
        if (op := value.op) is not None and op.name in _FROM_SIZES:
            return _array(_FROM_SIZES[op.name](Value(op.operands[0]).sizes, **attributes_of(op)), value.shape)
        if op is not None and op.name in _FROM_ENTRIES:
            operands = [None if x is None else entries_of(x) for x in operands_of(op)]
            found = _FROM_ENTRIES[op.name](value.shape, *operands, **attributes_of(op))
            entries = np.ravel(found).tolist() if isinstance(found, np.ndarray) else [found]
            return _array(_held(entries, value) if op.name in _MAY_OVERFLOW else entries, value.shape)
    return np.full(value.shape, None)


def _held(entries: Sequence[Size | None], value: Value) -> list[Size | None]:
    """Without those that may not fit its type."""
    low, high = (0, 1) if value.kind == "b" else (np.iinfo(value.dtype).min, np.iinfo(value.dtype).max)
    return [x if x is not None and low <= bounds(x)[0] and bounds(x)[1] <= high else None for x in entries]


def _each(function: Callable[..., Any]) -> Callable[..., Any]:
    def one(*entries: Size | None) -> Any:
        with suppress(Undecided):
            return None if any(entry is None for entry in entries) else function(*entries)
        return None

    return lambda _, *operands: np.frompyfunc(one, len(operands), 1)(*operands)


def _quotient(a: Size, b: Size) -> Size | None:
    return a // b if bounds(a)[0] >= 0 and bounds(b)[0] > 0 else None


def _numbers(entries: Entries) -> NDArray[np.int64]:
    return entries.astype(np.int64)  # an unknown or symbolic one raises


def _sliced(
    _: object,
    x: Entries,
    starts: Entries,
    ends: Entries,
    axes: Entries | None = None,
    steps: Entries | None = None,
) -> Entries:
    index = [slice(None)] * x.ndim
    chosen = range(starts.size) if axes is None else _numbers(axes)
    strides = [1] * starts.size if steps is None else _numbers(steps)
    for axis, start, end, step in zip(chosen, _numbers(starts), _numbers(ends), strides):
        # Runtimes differ on a backward slice that starts before the first entry, or ends past the last.
        require(step > 0 or (start >= -x.shape[axis] and end < x.shape[axis]), "its bounds are in doubt")
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


def _chosen(_: object, test: Entries, then: Entries, otherwise: Entries) -> Any:
    def one(flag: object, a: object, b: object) -> object:
        return (a if flag else b) if isinstance(flag, int) else None

    return np.frompyfunc(one, 3, 1)(test, then, otherwise)


def _same(_: object, x: Entries, *__: object, **___: object) -> Entries:
    return x


_FROM_SIZES: dict[str, Callable[..., Sequence[Size]]] = {
    "onnx.Shape": lambda sizes, start, end: sizes[start:end],
    "onnx.Size": lambda sizes: [math.prod(sizes)],
}
_FROM_ENTRIES: dict[str, Callable[..., Any]] = {
    **{f"onnx.{name}": _same for name in ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")},
    "onnx.Add": _each(operator.add),
    "onnx.Sub": _each(operator.sub),
    "onnx.Mul": _each(operator.mul),
    "onnx.Div": _each(_quotient),
    "onnx.Neg": _each(operator.neg),
    "onnx.Equal": _each(lambda a, b: int(a == b)),
    "onnx.Less": _each(lambda a, b: int(a < b)),
    "onnx.Greater": _each(lambda a, b: int(a > b)),
    "onnx.Max": _each(dim.maximum),
    "onnx.Min": _each(dim.minimum),
    "onnx.Where": _chosen,
    "onnx.Concat": lambda _, *parts, axis: np.concatenate(parts, axis),
    "onnx.Expand": lambda shape, x, _: np.broadcast_to(x, shape),
    "onnx.Gather": lambda _, x, indices, axis: np.take(x, _numbers(indices), axis),
    "onnx.Slice": _sliced,
    "onnx.Transpose": lambda _, x, perm: np.transpose(x, perm),
}
COMPUTE_SIZES = (*_FROM_SIZES, *_FROM_ENTRIES)
"""The names of the ops whose entries can be known."""
