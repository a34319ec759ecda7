"""For each op that a lowering writes on symbolic sizes: its dynamic form, or else the sizes of its results."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation, Region

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, current_builder
from ....dialects.core.dim import Dim, Size, are_same, maximum, minimum
from ....dialects.core.errors import require
from ....dialects.core.ops import OpDef
from ....dialects.core.regions import yielded
from ....dialects.core.structure import functions_of
from ....dialects.core.types import Ints, Type
from ...engine.lowering import traced_module
from .. import arrays

Sizes: TypeAlias = Sequence[Size]
Shape: TypeAlias = tuple[Size, ...]
_F = TypeVar("_F", bound=Callable[..., Any])
FORMS: dict[OpDef, Callable[..., Value | Sequence[Value] | None]] = {}
"""Given what the builder is. None if the op will do as it is."""
SIZES: dict[OpDef, Callable[..., Shape | list[Shape]]] = {}
"""Given the op, its operands and its attributes. A tuple stands for every result."""


def _listed(table: dict[OpDef, Any], *ops: OpDef) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        table.update(dict.fromkeys(ops, function))
        return function

    return register


def has_dim(*lists: Any) -> bool:
    return any(isinstance(size, Dim) for each in lists for size in np.array(each, object).flat)


def _vector(sizes: Sizes) -> Value:
    return current_builder().sizes(list(sizes))


@_listed(FORMS, hlo.reshape)
def _reshape(x: Value, *, result: Type) -> Value | None:
    return (
        None
        if x.type.is_static and result.is_static
        else hlo.dynamic_reshape(x, _vector(result.shape), result=result)
    )


@_listed(FORMS, hlo.broadcast_in_dim)
def _broadcast(x: Value, *, result: Type, **axes: Any) -> Value:
    return hlo.dynamic_broadcast_in_dim(x, _vector(result.shape), result=result, **axes)


@_listed(FORMS, hlo.iota)
def _iota(*, result: Type, iota_dimension: int) -> Value:
    return hlo.dynamic_iota(_vector(result.shape), iota_dimension=iota_dimension, result=result)


@_listed(FORMS, hlo.slice)
def _slice(x: Value, *, start_indices: Ints, limit_indices: Ints, strides: Ints) -> Value:
    shape = [-((start - limit) // step) for start, limit, step in zip(start_indices, limit_indices, strides)]
    return hlo.real_dynamic_slice(
        x, *map(_vector, (start_indices, limit_indices, strides)), result=x.type.with_shape(shape)
    )


@_listed(FORMS, hlo.dynamic_slice)
def _dynamic_slice(x: Value, *starts: Value, slice_sizes: Ints) -> Value | None:
    if not has_dim(slice_sizes):
        return None
    start = arrays.stack([arrays.cast(each, np.int64) for each in starts])
    limit, ones = hlo.add(start, _vector(slice_sizes)), _vector([1] * x.rank)
    return hlo.real_dynamic_slice(x, start, limit, ones, result=x.type.with_shape(slice_sizes))


def _padded(sizes: Sizes, low: Sizes, high: Sizes, interior: Sizes) -> Shape:
    return tuple(n + a + b + maximum(n - 1, 0) * gap for n, a, b, gap in zip(sizes, low, high, interior))


@_listed(FORMS, hlo.pad)
def _pad(
    x: Value, value: Value, *, edge_padding_low: Ints, edge_padding_high: Ints, interior_padding: Ints
) -> Value:
    amounts = edge_padding_low, edge_padding_high, interior_padding
    return hlo.dynamic_pad(
        x, value, *map(_vector, amounts), result=x.type.with_shape(_padded(x.shape, *amounts))
    )


@_listed(FORMS, hlo.gather)
def _gather(x: Value, indices: Value, *, slice_sizes: Ints, **axes: Any) -> Value:
    gone = (*axes.get("collapsed_slice_dims", ()), *axes.get("operand_batching_dims", ()))
    shape = [size for axis, size in enumerate(indices.shape) if axis != axes["index_vector_dim"]]
    for place, size in zip(
        axes["offset_dims"], (n for axis, n in enumerate(slice_sizes) if axis not in gone)
    ):
        shape.insert(place, size)
    pairs = zip(axes.get("operand_batching_dims", ()), axes.get("start_indices_batching_dims", ()))
    for own, other in pairs:
        arrays.assume_same([x.shape[int(own)]], [indices.shape[int(other)]], "a gather's batches differ")
    fitting = [
        minimum(size, x.shape[axis]) if axis in gone else size for axis, size in enumerate(slice_sizes)
    ]
    return hlo.dynamic_gather(x, indices, _vector(fitting), result=x.type.with_shape(shape), **axes)


@_listed(FORMS, hlo.convolution)
def _convolution(x: Value, weights: Value, *, padding: Any = (), **others: Any) -> Value | None:
    if not has_dim(padding):
        return None
    require(set(others.get("lhs_dilation") or ()) <= {1}, "it pads a dilated image by a symbolic amount")
    amounts = dict(zip(others["input_spatial_dimensions"], padding))
    low, high = zip(*(amounts.get(axis, (0, 0)) for axis in range(x.rank)))
    return hlo.convolution(arrays.pad(x, low, high), weights, **others)


def _reduce_symbolic_window(
    x: Value, start: Value, window: Sizes, padding: Any, others: dict[str, Any]
) -> Value:
    """StableHLO has no such op. This is the call that JAX writes, and that the refinement knows."""
    steps = [
        others.get(name) or [1] * x.rank for name in ("window_strides", "base_dilations", "window_dilations")
    ]
    pairs = np.array(padding, object).tolist() or [[0, 0]] * x.rank
    amounts = arrays.reshape(_vector([size for pair in pairs for size in pair]), (x.rank, 2))
    return hlo.custom_call(
        *(x, start, *map(_vector, (window, *steps)), amounts),
        call_target_name="stablehlo.dynamic_reduce_window",
        called_computations=[_outlined(others["regions"][0])],
        result=x.type.with_shape(_windows(x.shape, window, steps[0], pairs, *steps[1:])),
    )


def _outlined(body: Region) -> str:
    module = traced_module()
    name = next(each for n in count() if (each := f"combine_{n}") not in functions_of(module))
    results = list(yielded(body))
    body.block.erase_op(cast(Operation, body.block.last_op))
    body.block.add_op(func.ReturnOp(*results))
    module.body.block.add_op(
        func.FuncOp(name, (body.block.arg_types, [x.type for x in results]), body, "private")
    )
    return name


@_listed(FORMS, hlo.reduce_window)
def _reduce_window(x: Value, start: Value, *, padding: Any = (), **others: Any) -> Value | None:
    if has_dim(window := others["window_dimensions"]):
        return _reduce_symbolic_window(x, start, window, padding, others)
    if not has_dim(padding):
        return None
    require(set(others.get("base_dilations") or ()) <= {1}, "it pads a dilated tensor by a symbolic amount")
    low, high = zip(*padding)
    return hlo.reduce_window(arrays.pad(x, low, high, start), start, **others)


def _windows(sizes: Sizes, window: Sizes, strides: Any, padding: Any, spread: Any, gaps: Any) -> Shape:
    def each(values: Any, default: Any = 1) -> list[Any]:
        return (
            [default] * len(sizes) if values is None or not len(values) else np.array(values, object).tolist()
        )

    low, high = ([pair[side] for pair in each(padding, (0, 0))] for side in (0, 1))
    room = _padded(sizes, low, high, [n - 1 for n in each(spread)])
    spans = _padded(window, [0] * len(sizes), [0] * len(sizes), [n - 1 for n in each(gaps)])
    return tuple(maximum((n - span) // step + 1, 0) for n, span, step in zip(room, spans, each(strides)))


@_listed(SIZES, hlo.convolution)
def _convolved(op: Operation, x: Value, weights: Value, **given: Any) -> Shape:
    image: Ints = given["input_spatial_dimensions"]
    kernel: Ints = given["kernel_spatial_dimensions"]
    sizes = _windows(
        [x.shape[axis] for axis in image],
        [weights.shape[axis] for axis in kernel],
        *(given[name] for name in ("window_strides", "padding", "lhs_dilation", "rhs_dilation")),
    )
    shape = dict(zip(given["output_spatial_dimensions"], sizes))
    shape[given["output_batch_dimension"]] = (
        x.shape[given["input_batch_dimension"]] // given["batch_group_count"]
    )
    shape[given["output_feature_dimension"]] = weights.shape[given["kernel_output_feature_dimension"]]
    return tuple(shape[axis] for axis in range(x.rank))


@_listed(SIZES, hlo.reduce_window)
def _pooled(op: Operation, x: Value, *_: Value, **given: Any) -> Shape:
    names = ("window_dimensions", "window_strides", "padding", "base_dilations", "window_dilations")
    return _windows(x.shape, *(given[name] for name in names))


def _only(x: Value, *axes: Ints) -> Shape:
    return tuple(x.shape[axis] for each in axes for axis in each)


def _without(x: Value, *axes: Ints) -> Shape:
    return tuple(size for axis, size in enumerate(x.shape) if not any(axis in each for each in axes))


@_listed(SIZES, hlo.dot_general)
def _multiplied(op: Operation, lhs: Value, rhs: Value, **given: Any) -> Shape:
    a = _only(lhs, given["lhs_batching_dimensions"], given["lhs_contracting_dimensions"])
    b = _only(rhs, given["rhs_batching_dimensions"], given["rhs_contracting_dimensions"])
    arrays.assume_same(a, b, f"the shapes {list(lhs.shape)} and {list(rhs.shape)} do not suit a product")
    left, right = (
        _without(x, given[f"{side}_batching_dimensions"], given[f"{side}_contracting_dimensions"])
        for x, side in ((lhs, "lhs"), (rhs, "rhs"))
    )
    return (*_only(lhs, given["lhs_batching_dimensions"]), *left, *right)


@_listed(SIZES, hlo.concatenate)
def _joined(op: Operation, *parts: Value, dimension: int) -> Shape:
    first = parts[0].shape
    return (*first[:dimension], sum(x.shape[dimension] for x in parts), *first[dimension + 1 :])


@_listed(SIZES, hlo.while_, hlo.if_, hlo.case)
def _kept(op: Operation, *operands: Value) -> list[Shape]:
    ways = [[*map(Value, yielded(body))] for body in op.regions]
    first, *others = [operands, ways[1]] if op.name == hlo.while_.name else ways
    is_steady = all(are_same(a.shape, b.shape) for way in others for a, b in zip(first, way))
    require(is_steady, "its results' sizes may depend on which way it goes")
    return [x.shape for x in first]


def elementwise(op: Operation, *operands: Value, **_: Any) -> Shape:
    first, *others = [x.shape for x in operands if x.rank] or [()]
    for other in others:
        arrays.assume_same(first, other, f"the shapes {list(first)} and {list(other)} must be the same")
    return first


@_listed(SIZES, hlo.dynamic_update_slice, hlo.reverse, hlo.sort, hlo.convert)
def _like_first(op: Operation, x: Value, *_: Value, **__: Any) -> Shape:
    return x.shape


@_listed(SIZES, hlo.scatter)
def _scattered(op: Operation, x: Value, *others: Value, **given: Any) -> Shape:
    indices, updates, window = others[len(op.results) - 1], others[-1], given["update_window_dims"] or ()
    batch, problem = (
        _without(indices, (given["index_vector_dim"] or 0,)),
        "the updates do not suit the indices",
    )
    arrays.assume_same(_without(updates, window), batch, problem)
    gone = (given[name] or () for name in ("inserted_window_dims", "input_batching_dims"))
    for size, whole in zip(_only(updates, window), _without(x, *gone)):
        arrays.assume_between(0, size, whole, "an update does not fit into the operand")
    return x.shape


@_listed(SIZES, hlo.transpose)
def _transposed(op: Operation, x: Value, *, permutation: Ints) -> Shape:
    return tuple(x.shape[axis] for axis in permutation)


@_listed(SIZES, hlo.reduce)
def _reduced(op: Operation, x: Value, *_: Value, dimensions: Ints) -> Shape:
    return _without(x, dimensions)


@_listed(SIZES, hlo.chlo.top_k)
def _top(op: Operation, x: Value, *, k: int, **_: Any) -> Shape:
    return (*x.shape[:-1], k)
