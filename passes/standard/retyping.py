"""Gives an op the static types that follow from its operands'."""

from typing import Any

from xdsl.dialects.builtin import DenseArrayBase, UnrealizedConversionCastOp, i32, i64
from xdsl.ir import Attribute, Operation

from ...dialects.core.attributes import to_python
from ...dialects.core.builder import Value
from ...dialects.core.errors import require
from ...dialects.core.stock.definition import SEGMENTS
from ...dialects.core.types import view
from ...dialects.standard.ops import OPS, is_elementwise
from ...dialects.standard.sizes import RESHAPES, SHAPES, ensure, mixed_lists, numbers, shape_of_result
from ..engine.rules import rule
from ..stablehlo import arrays
from ..stablehlo.rebuilding import keep, rebuilt, result_types
from .regions import cast, traced

_SIZES_FROM = {"tensor.empty": 0, "tensor.generate": 0, "tensor.splat": 1, "tensor.expand_shape": 1}
"""Where the operands start that a static result does without."""
_OFFSETS_FROM = {"tensor.extract_slice": 1, "tensor.insert_slice": 2}


@rule(*(kind for name, kind in OPS.items() if is_elementwise(name)))
def same_shapes(*operands: Value, op: Operation, **_: Any) -> list[Value]:
    tensors = [x.type for x in operands if x.type.element is not None]
    require(tensors and not all(type.is_static for type in (*tensors, *result_types(op))), "it is static")
    shapes = sorted({type.shape for type in tensors if type.is_static})
    require(shapes, "no operand has a static shape")
    ensure(len(shapes) == 1, f"its operands must have one shape, not {' and '.join(map(str, shapes))}")
    operands = tuple(x if x.type.is_scalar else cast(x, x.type.with_shape(shapes[0])) for x in operands)
    return keep(rebuilt(op, operands, [type.with_shape(shapes[0]) for type in result_types(op)]))


@rule(UnrealizedConversionCastOp)
def same_tensor(x: Value, *, op: Operation) -> Value:
    (*others, type) = result_types(op)
    require(not others and x.type.is_static and x.type.element is not None, "it has no one static shape")
    require(x.type.element == type.element and type.admits(x.dims), "it changes the type")
    return x


@rule(*(OPS[name] for name in SHAPES))
def static_tensor(*operands: Value, op: Operation, **_: Any) -> list[Value]:
    shape, kept = shape_of_result(op, operands), [*operands[: _SIZES_FROM.get(op.name)]]
    if op.name == "tensor.cast":
        return kept
    if op.name in RESHAPES and kept[0].type.is_plain:
        return [arrays.reshape(kept[0], shape)]
    properties: dict[str, Attribute] = {}
    if op.name == "tensor.expand_shape":
        properties["static_output_shape"] = DenseArrayBase.from_list(i64, shape)
    elif (start := _OFFSETS_FROM.get(op.name)) is not None:
        sizes = numbers(mixed_lists(op, operands[start:], "offsets", "sizes")[1])
        *tensors, offsets, dropped, strides = to_python(op.properties[SEGMENTS])
        del kept[start + offsets : start + offsets + dropped]
        properties["static_sizes"] = DenseArrayBase.from_list(i64, sizes)
        properties[SEGMENTS] = DenseArrayBase.from_list(i32, [*tensors, offsets, 0, strides])
    regions = [traced(body, [*map(view, body.block.arg_types)]) for body in op.regions]
    return keep(rebuilt(op, kept, [view(op.results[0].type).with_shape(shape)], regions, properties))
