"""The ops that onnx-mlir adds to ONNX. Each is one function, which spells it in standard ops."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import Parameter as Formal
from inspect import signature
from typing import Any, cast

import numpy as np
from onnx import AttributeProto
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import Block, Operation, Region

from ..core import limits
from ..core.builder import Builder, Value, as_values
from ..core.errors import Declined, InvalidIR, check, require
from ..core.ops import attributes_of, operands_of
from ..core.types import Array, Ints, Type
from . import types
from .definitions import OnnxOp
from .domains import DEFAULT as op
from .domains import OWN_OPS, VOCABULARY
from .inference import Operands
from .schemas import AttributeSpec, Parameter, Schema
from .versions import OLDEST, Node, opsets_of, upgrade

_KINDS: dict[object, int] = {
    int: AttributeProto.INT,
    int | None: AttributeProto.INT,
    float: AttributeProto.FLOAT,
    str: AttributeProto.STRING,
    Ints: AttributeProto.INTS,
    Ints | None: AttributeProto.INTS,
}
_END = np.iinfo(np.int64).max
_LARGEST_WINDOW = 4096
"""Im2Col takes a Slice for each element of its window."""


class Extra(OnnxOp):
    """The function's positional parameters are operands, and its keyword-only ones attributes."""

    def __init__(self, name: str, results: Sequence[str], function: Callable[..., Any]) -> None:
        formals = signature(function).parameters.values()
        inputs = [
            Parameter(p.name, "", p.default is None, p.kind is Formal.VAR_POSITIONAL)
            for p in formals
            if p.kind is not Formal.KEYWORD_ONLY
        ]
        specs = {
            p.name: AttributeSpec(
                _KINDS.get(p.annotation, AttributeProto.UNDEFINED), p.default, p.default is Formal.empty
            )
            for p in formals
            if p.kind is Formal.KEYWORD_ONLY
        }
        schema = Schema("", name, inputs, [*map(Parameter.parse, results)], specs)
        super().__init__(f"onnx.{name}", schema, VOCABULARY)
        self.function = function
        self.traits = self.traits if results else ()

    def result_types(
        self, operands: Operands, attributes: Mapping[str, Any], regions: Sequence[Region], count: int
    ) -> Sequence[Type]:
        block = Block()
        try:
            with Builder(block, VOCABULARY).active():
                return [x.type for x in as_values(self.function(*operands, **attributes))[:count]]
        except Declined:  # whatever runs or saves it will say why
            return [types.UNKNOWN] * count
        finally:
            block.drop_all_references()


EXTRAS: dict[str, Extra] = {}


def _extra(name: str, *results: str) -> Callable[[Callable[..., Any]], Extra]:
    def define(function: Callable[..., Any]) -> Extra:
        EXTRAS[name] = Extra(name, results, function)
        OWN_OPS.append(EXTRAS[name])
        return EXTRAS[name]

    return define


def _check_axis(x: Value, axis: int) -> None:
    check(x.dims is None or -x.rank <= axis < x.rank, f"axis {axis} is out of range for {x.type}")


def _rank(x: Value) -> Value:
    return op.Shape(op.Shape(x))


@_extra("Dim", "dim")
def dim(data: Value, *, axis: int = 0) -> Value:
    _check_axis(data, axis)
    return op.Gather(op.Shape(data), [axis])


@_extra("DimGroup")
def dim_group(data: Value, *, axis: int = 0, group_id: int = -1) -> list[Value]:
    return []


@_extra("PrintSignature")
def print_signature(
    *input: Value | None, op_name: str, print_data: int = 0, io_labels: object = None
) -> list[Value]:
    return []


@_extra("LayoutTransform", "output")
def layout_transform(data: Value, *, target_layout: object = None) -> Value:
    """A layout says where elements lie in memory, and leaves their indices as they are."""
    return op.Identity(data)


@_extra("ConcatShapeTranspose", "shape", "transposed")
def concat_shape_transpose(
    *inputs: Value, axis: int, start: int = 0, end: int | None = None, perm: Ints | None = None
) -> list[Value]:
    whole = op.Concat(*inputs, axis=axis)
    return [op.Shape(whole, start=start, end=end), op.Transpose(whole, perm=perm)]


@_extra("RMSLayerNormalization", "Y", "InvStdDev?")
def rms_layer_normalization(
    X: Value,
    Scale: Value,
    B: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Value]:
    _check_axis(X, axis)
    stash = types.dtype_of(stash_type)
    wide = X if X.dtype == stash or X.dtype.itemsize > stash.itemsize else op.Cast(X, to=stash)
    if X.dims is None:
        axes = op.Range(np.int64(axis), np.int64(0) if axis < 0 else op.Size(op.Shape(X)), np.int64(1))
    else:
        axes = list(range(axis % X.rank, X.rank))
    inverse = op.Reciprocal(op.Sqrt(op.ReduceMean(wide * wide, axes) + epsilon))
    scaled = op.Cast(wide * inverse, to=X.dtype) * Scale
    return [scaled if B is None else scaled + B, op.Cast(inverse, to=stash)]


@_extra("GroupNormalizationV18", "Y")
def group_normalization(
    X: Value, scale: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5
) -> Value:
    """ONNX has withdrawn this version, with its one scale for each group."""
    node = Node([X, scale, bias], {"num_groups": num_groups, "epsilon": epsilon}, 1)
    return upgrade(op.GroupNormalization, 18, node)[0]


@_extra("ShapeTransform", "output")
def shape_transform(input: Value, *, index_map: object) -> Value:
    """The map takes an element's index to its index in the result."""
    if not isinstance(index_map, AffineMapAttr) or index_map.data.num_symbols:
        raise InvalidIR("index_map must be an affine map without symbols")
    check(input.dims is None or index_map.data.num_dims == input.rank, "index_map does not suit its operand")
    size = input.type.size
    require(size, "its operand is empty")
    limits.enforce("tensor_bytes", size * np.dtype(np.int64).itemsize * (len(index_map.data.results) + 2))
    grid = cast(Sequence[int], np.indices(input.shape, sparse=True))  # xDSL's arithmetic takes arrays too
    try:
        with np.errstate(all="raise"):
            places = [np.broadcast_to(each.eval(grid, ()), input.shape) for each in index_map.data.results]
    except ArithmeticError as error:
        raise InvalidIR(f"index_map cannot be computed: {error}") from None
    shape = [int(place.max()) + 1 for place in places]
    is_inside = math.prod(shape) == size and all(place.min() >= 0 for place in places)
    sources: Array = np.full(shape if is_inside else (), -1, np.int64)
    if is_inside:
        sources[tuple(places)] = np.arange(size).reshape(input.shape)
    check(sources.min() >= 0, "index_map must take one element to each place in the result")
    return op.Gather(op.Reshape(input, [-1]), sources)


def _steps(name: str, given: Ints | None, count: int) -> Ints:
    given = (1,) * count if given is None else given
    check(len(given) == count and min(given, default=1) > 0, f"{name} must be {count} positive numbers")
    return given


def _padded(x: Value, pads: Ints | None, count: int) -> Value:
    """With zeros around its last `count` axes."""
    if pads is None:
        return x
    check(len(pads) == 2 * count, f"pads must be {2 * count} numbers")
    rest = [0] * (x.rank - count)
    return op.Pad(x, [*rest, *pads[:count], *rest, *pads[count:]])


@_extra("UpsampleAndPad", "Y")
def upsample_and_pad(X: Value, *, strides: Ints | None = None, pads: Ints | None = None) -> Value:
    """Puts `stride - 1` zeros between neighbours on the last axes, and then pads those."""
    count, rank, x = len(strides) if strides else len(pads or ()) // 2, X.rank, X
    check(count <= rank, f"it works on {count} axes, which {X.type} does not have")
    for axis, stride in enumerate(_steps("strides", strides, count), rank - count):
        if stride > 1:
            factors = np.where(np.arange(rank) == axis, stride, 1)
            spread = op.Pad(op.Unsqueeze(x, [axis + 1]), [*[0] * (rank + 2), *(factors - 1).tolist()])
            shape = factors * x.shape if x.type.is_static else op.Shape(x) * factors
            x = op.Slice(op.Reshape(spread, shape, allowzero=1), [0], [1 - stride], [axis])
    return op.Identity(_padded(x, pads, count))


@_extra("Im2Col", "Y")
def image_to_columns(
    X: Value,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Value:
    """A column for each window of a convolution, in the order of its weights."""
    count = len(kernel_shape)
    check(X.rank == count + 2, f"kernel_shape does not suit {X.type}")
    require(auto_pad == "NOTSET" or (auto_pad == "VALID" and not any(pads or ())), f"auto_pad is {auto_pad}")
    require(
        math.prod(_steps("kernel_shape", kernel_shape, count)) <= _LARGEST_WINDOW, "its window is too large"
    )
    x, gaps, steps = (
        _padded(X, pads, count),
        _steps("dilations", dilations, count),
        _steps("strides", strides, count),
    )
    rows: list[Value] = []
    for offsets in itertools.product(*map(range, kernel_shape)):
        starts = [offset * gap for offset, gap in zip(offsets, gaps)]
        ends = [(offset + 1 - size) * gap or _END for offset, size, gap in zip(offsets, kernel_shape, gaps)]
        rows.append(op.Reshape(op.Slice(x, starts, ends, list(range(2, x.rank)), steps), [0, 0, 1, -1]))
    stacked = op.Concat(*rows, axis=2)
    columns = [stacked.shape[3]] if stacked.type.is_static else op.Shape(stacked, start=3)
    return op.Reshape(stacked, op.Concat([0, -1], columns, axis=0))


def _aligned(name: str, a: Value, b: Value, *, axis: int | None, broadcast: int) -> Value:
    """Before opset 7, `axis` says where among the axes of `a` those of `b` begin."""
    if axis is None or not broadcast:
        return op[name](a, b)
    if a.dims is None or b.dims is None:
        require(axis >= 0, "its axis is negative")
        ones = op.ConstantOfShape(_rank(a) - _rank(b) - axis, value=np.ones(1, np.int64))
        return op[name](a, op.Reshape(b, op.Concat(op.Shape(b), ones, axis=0), allowzero=1))
    require(0 <= axis <= a.rank - b.rank, f"{b.type} does not fit into {a.type} at axis {axis}")
    added = list(range(b.rank, a.rank - axis))
    return op[name](a, op.Unsqueeze(b, added) if added else b)


_ALIGNED: dict[str, Callable[..., Any]] = {
    f"onnx.{name}V{since}": partial(_aligned, name)
    for since, names in {6: "Add Div Mul Sub", 1: "And Equal Greater Less Or Pow Xor"}.items()
    for name in names.split()
}


def spelled_out_ops() -> list[OnnxOp]:
    return [*EXTRAS.values(), *(op[name.removeprefix("onnx.")] for name in _ALIGNED)]


def can_spell_out(each: Operation) -> bool:
    """A file of an opset before 7 keeps its ops, since it may have others with no later form."""
    if each.name in _ALIGNED:
        top = each.get_toplevel_object()
        return not isinstance(top, Operation) or opsets_of(top).get("", OLDEST) >= OLDEST
    return isinstance(getattr(each, "definition", None), Extra)


def spell_out(each: Operation) -> Sequence[Value]:
    """Build the standard ops that compute the same."""
    require(can_spell_out(each), "it is too old")
    function = _ALIGNED.get(each.name) or EXTRAS[each.name.removeprefix("onnx.")].function
    return as_values(function(*operands_of(each), **attributes_of(each)))[: len(each.results)]
