"""`shape`. Whatever its type, a shape runs as a list of `index`, a size as one, and a witness as a boolean."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ...dialects.core.attributes import to_python
from ...dialects.core.types import Array, view
from ...dialects.standard.sizes import ensure
from ..registry import Body, Kernel, binder, kernel
from ..stablehlo.kernels.control import results_for

Shape = Sequence[int]


def _columns(shapes: Sequence[Shape]) -> list[set[int]]:
    """For each axis of their broadcast, the sizes other than 1."""
    return [{*sizes} - {1} for sizes in zip_longest(*map(reversed, shapes), fillvalue=1)][::-1]


def _is_broadcastable(*shapes: Shape) -> bool:
    return all(len(sizes) < 2 for sizes in _columns(shapes))


def _are_equal(*shapes: Shape) -> bool:
    return all(shape == shapes[0] for shape in shapes)


def _constraint(holds: Callable[..., bool], complaint: str, *shapes: Shape) -> bool:
    ensure(holds(*shapes), f"the shapes {' and '.join(map(str, shapes))} {complaint}")
    return True


_must_broadcast = partial(_constraint, _is_broadcastable, "do not broadcast")


def _broadcast(*shapes: Shape) -> Shape:
    _must_broadcast(*shapes)
    return [max(sizes, default=1) for sizes in _columns(shapes)]


def _extent(shape: Shape, axis: int) -> int:
    ensure(0 <= axis < len(shape), f"the shape {shape} has no axis {axis}")
    return shape[axis]


def _split(shape: Shape, axis: int) -> tuple[Shape, Shape]:
    ensure(abs(axis) <= len(shape), f"the shape {shape} cannot be split at {axis}")
    return shape[:axis], shape[axis:]


def _first(x: Any, *_: Any) -> Any:
    return x


_RETYPINGS = ("to_extent_tensor", "from_extent_tensor", "index_to_size", "size_to_index")
_ON_LISTS: dict[str, Kernel] = {
    **{f"shape.{name}": _first for name in ("any", *_RETYPINGS)},
    "shape.add": operator.add,
    "shape.assuming_all": lambda *witnesses: all(witnesses),
    "shape.broadcast": _broadcast,
    "shape.concat": operator.add,
    "shape.cstr_broadcastable": _must_broadcast,
    "shape.cstr_eq": partial(_constraint, _are_equal, "differ"),
    "shape.from_extents": lambda *sizes: sizes,
    "shape.get_extent": _extent,
    "shape.is_broadcastable": _is_broadcastable,
    "shape.mul": operator.mul,
    "shape.num_elements": math.prod,
    "shape.rank": len,
    "shape.shape_eq": _are_equal,
    "shape.split_at": _split,
}
"""These take and give Python's lists and numbers."""


def _results(op: Operation, given: Any) -> Any:
    values = [given] if len(op.results) == 1 else given
    arrays = [np.array(x, np.bool_ if isinstance(x, bool) else np.int64) for x in values]
    for array, type in zip(arrays, map(view, op.result_types)):
        ensure(type.admits(array.shape), f"{array.tolist()} is no value of {type}")
    return results_for(op, arrays)


@binder(*_ON_LISTS)
def bind_on_lists(op: Operation) -> Kernel:
    function = _ON_LISTS[op.name]
    return lambda *operands: _results(op, function(*(np.asarray(x).tolist() for x in operands)))


@kernel("shape.shape_of")
def shape_of(x: Array, *, op: Operation) -> Array:
    return _results(op, x.shape)


@kernel("shape.const_shape", "shape.const_size", "shape.const_witness")
def constant(*, op: Operation) -> Array:
    return _results(op, to_python(*op.properties.values()))


@kernel("shape.cstr_require")
def require(holds: Array, *, msg: str) -> np.bool_:
    ensure(holds, msg)
    return np.True_


@kernel("shape.assuming")
def assuming(body: Body, witness: Array, *, op: Operation) -> Any:
    ensure(witness, "what it assumes is false")
    return results_for(op, body())
