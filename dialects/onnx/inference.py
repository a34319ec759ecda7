"""Result types. ONNX's own inference gives most; this adds control flow, computed shapes and custom ops."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto, checker, defs, helper, shape_inference
from xdsl.ir import Region

from ..core.broadcasting import aligned, broadcast_size
from ..core.builder import Value
from ..core.errors import InvalidIR, check
from ..core.ops import attributes_of, operands_of
from ..core.regions import yielded_types
from ..core.types import Array, Dims, Type, tensor, view
from . import types
from .doubts import without_doubts
from .protos import write_attribute, write_tensor
from .schemas import Schema, newest_schema, parameter_at, words
from .shape_rules import KEEP_SHAPE, LIKE, as_sizes, matmul_operand, with_zeros_copied
from .types import UNKNOWN, SequenceType, narrowest, widest

Operands: TypeAlias = Sequence[Value | None]
ShapeRule: TypeAlias = Callable[..., Dims | None]
_LONGEST_SHAPE = 64
_DEEPEST_SHAPE = 8
_MOVE_ENTRIES = {
    f"onnx.{name}" for name in words("Cast Concat Gather Identity Reshape Slice Squeeze Unsqueeze")
}

# Ops whose result shapes depend on the values of operands, and the first such operand.
_FIRST_DATA: dict[str, int] = dict.fromkeys(
    words("""AffineGrid CenterCropPad Col2Im DFT Expand MaxUnpool OneHot Pad ReduceL1 ReduceL2 ReduceLogSum
    ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Reshape Resize Slice
    Split SplitToSequence Squeeze STFT Tile TopK Unpack Unsqueeze Upsample"""),
    1,
) | dict.fromkeys(words("BlackmanWindow ConstantOfShape HammingWindow HannWindow MelWeightMatrix Range"), 0)


def infer(
    schema: Schema, operands: Operands, attributes: Mapping[str, Any], regions: Sequence[Region], count: int
) -> list[Type]:
    """Raises `InvalidIR` if the operands do not suit the op."""
    if schema.standard is not None and schema.name in _CONTROL_FLOW:
        found = _CONTROL_FLOW[schema.name](
            operands, attributes, [yielded_types(region) for region in regions]
        )
        check(len(found) == count, f"its body gives {len(found)} results, not {count}")
        return found
    found = element_types(schema, operands, count)
    if any(operand is not None and types.is_unknown(operand.type) for operand in operands) or regions:
        return found
    if schema.standard is None:
        return [narrowest(found[0], _custom(schema, operands, attributes)), *found[1:]] if found else found
    found = list(map(narrowest, _standard(schema, operands, attributes, count), found))
    if schema.name in _SHAPED_BY_OPERAND and not found[0].is_static:
        dims = _SHAPED_BY_OPERAND[schema.name](*operands, **attributes)
        found[0] = narrowest(found[0], found[0].with_shape(dims))
    return found


def element_types(schema: Schema, operands: Operands, count: int) -> list[Type]:
    """What the schema's type variables alone say."""
    bound: dict[str, Type] = {}
    for index, operand in enumerate(operands):
        parameter = parameter_at(schema.inputs, index)
        if operand is not None and parameter and parameter.type and operand.type.known_dtype is not None:
            bound.setdefault(parameter.type, operand.type)
    outputs = (parameter_at(schema.outputs, index) for index in range(count))
    names = [parameter.type if parameter else "" for parameter in outputs]
    return [bound[name].with_shape(None) if name in bound else _NAMED.get(name, UNKNOWN) for name in names]


_NAMED = {
    types.type_name(dtype): types.tensor_of(None, dtype)
    for dtype in map(types.dtype_of, helper.get_all_tensor_dtypes())
}


def _is_short(type: Type) -> bool:
    return type.is_static and type.rank <= 1 and type.size <= _LONGEST_SHAPE and type.kind in "iuf"


def _as_specified(name: str, index: int, operand: Value | None) -> Type | None:
    """Runtimes take some shapes that ONNX's inference does not. This is the shape that such a one stands for."""
    type = None if operand is None else operand.type
    if type is None or type.dims is None:
        return type
    match name, index, len(type.dims):
        case ("Range", _, 1) | ("DFT" | "Dropout", 1 | 2, 1) | ("STFT", 1 | 3, 1) if type.dims == (1,):
            return type.with_shape(())
        case ("STFT", 0, 2) | ("Expand", 1, 0):
            return type.with_shape([*type.dims, 1])
        case ("Resize", 2, 1) if type.dims == (0,):
            return None
        case _:
            return type


def _is_of_a_node(schema: Schema, attribute: str) -> bool:
    """Such a list is long and decides no shape. The lowering checks it."""
    is_forest = schema.name in ("TreeEnsembleClassifier", "TreeEnsembleRegressor")
    return is_forest and attribute.startswith(("nodes_", "class_", "target_"))


def _standard(
    schema: Schema, operands: Operands, attributes: Mapping[str, Any], count: int
) -> Sequence[Type]:
    first = _FIRST_DATA.get(schema.name, len(operands))
    data = tuple(
        (index, _Hashable(array))
        for index, operand in enumerate(operands[first:], first)
        if operand is not None and _is_short(operand.type) and (array := operand.constant) is not None
    )
    given = tuple(
        (name, _Hashable(value) if isinstance(value, np.ndarray) else value)
        for name, value in attributes.items()
        if value is not None and name in schema.attributes and not _is_of_a_node(schema, name)
    )
    operand_types = tuple(_as_specified(schema.name, index, x) for index, x in enumerate(operands))
    data = tuple(
        (index, _Hashable(value.array.reshape(type.shape)))
        for index, value in data
        if (type := operand_types[index])
    )
    if schema.name == "Pad":  # its inference reads only 64-bit axes
        data = tuple((i, _Hashable(value.array.astype(np.int64)) if i == 3 else value) for i, value in data)
    found = _ask_onnx(schema, operand_types, data, given, count)
    if schema.name == "Resize" and schema.standard and schema.standard.since_version < 11:
        operands = [operands[0], None, *operands[1:]]  # it has no region of interest yet
    return [without_doubts(schema.name, type, operands, attributes) for type in found]


class _Hashable:
    def __init__(self, array: Array) -> None:
        self.array = array
        self._key = (array.dtype, array.shape, array.tobytes())

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Hashable) and self._key == other._key


@lru_cache(maxsize=1 << 13)
def _ask_onnx(
    schema: Schema,
    operands: Sequence[Type | None],
    data: Sequence[tuple[int, _Hashable]],
    attributes: Sequence[tuple[str, Any]],
    count: int,
) -> Sequence[Type]:
    assert schema.standard is not None
    inputs = ["" if type is None else f"operand{index}" for index, type in enumerate(operands)]
    outputs = [f"result{index}" for index in range(count)]
    node = helper.make_node(schema.name, inputs, outputs, domain=schema.domain)
    for name, value in attributes:
        plain = value.array if isinstance(value, _Hashable) else value
        node.attribute.append(write_attribute(name, plain, schema.attributes[name].kind))
    protos = {name: types.to_proto(type) for name, type in zip(inputs, operands) if type is not None}
    values: dict[str, TensorProto] = {inputs[index]: write_tensor(value.array) for index, value in data}
    opsets = [helper.make_opsetid("", defs.onnx_opset_version())]
    try:
        found = shape_inference.infer_node_outputs(
            schema.standard, node, protos, values, opset_imports=opsets
        )
    except (shape_inference.InferenceError, checker.ValidationError, ValueError, RuntimeError) as error:
        reason = str(error).splitlines()[0].rpartition("Error] ")[2]
        given = ", ".join(str(type) for type in operands if type is not None)
        raise InvalidIR(f"{reason} (its operands are {given})") from None
    return [types.from_proto(found[name]) if name in found else UNKNOWN for name in outputs]


def _custom(schema: Schema, operands: Operands, attributes: Mapping[str, Any]) -> Type:
    [element] = element_types(schema, operands, 1)
    if not operands or operands[0] is None or schema.domain not in ("", "com.microsoft"):
        return element
    if schema.name in LIKE and (like := newest_schema("", LIKE[schema.name])):
        return _standard(like, operands[:3], attributes, 1)[0]
    if schema.name == "FusedMatMul" and (like := newest_schema("", "MatMul")):
        a, b = (
            x.type if x.dims is None else x.type.with_shape(matmul_operand(x.dims, side, attributes))
            for x, side in zip(operands, "AB")
            if x is not None
        )
        return _ask_onnx(like, (a, b), (), (), 1)[0]
    return element.with_shape(operands[0].dims) if schema.name in KEEP_SHAPE else element


def partial_value(value: Value, depth: int = _DEEPEST_SHAPE) -> tuple[Any, ...] | None:
    """The entries of a short integer tensor, such as a computed shape. None for those that vary."""
    if not _is_short(value.type) or value.kind != "i":
        return None
    if (array := value.constant) is not None:
        return tuple(array.ravel().tolist())
    unknown = (None,) * value.type.size
    if (op := value.op) is None or depth == 0:
        return unknown
    operands = [operand for operand in operands_of(op) if operand is not None]
    read = partial(partial_value, depth=depth - 1)
    if op.name == "onnx.Shape" and (dims := operands[0].dims) is not None:
        return dims[attributes_of(op)["start"] : attributes_of(op)["end"]]
    if op.name not in _MOVE_ENTRIES or (op.name == "onnx.Cast" and value.dtype != operands[0].dtype):
        return unknown
    parts = list(map(read, operands))
    if op.name == "onnx.Concat":
        return unknown if None in parts else tuple(entry for part in parts for entry in part or ())
    whole, *indices = parts
    if whole is None or any(part is None or not all(isinstance(i, int) for i in part) for part in indices):
        return unknown
    picks: Any = indices
    if op.name == "onnx.Gather":
        return tuple(whole[index] if -len(whole) <= index < len(whole) else None for index in picks[0])
    if op.name == "onnx.Slice":
        is_forward = len(op.operands) < 5 or picks[-1] == (1,)
        return whole[picks[0][0] : picks[1][0]] if is_forward and picks[0] else unknown
    return whole


def _reshaped(x: Value, shape: Value, allowzero: int = 0, **_: Any) -> Dims | None:
    if (wanted := partial_value(shape)) is None:
        return None
    return as_sizes(wanted if allowzero else with_zeros_copied(wanted, x.dims or ()))


def _filled(shape: Value, **_: Any) -> Dims | None:
    wanted = partial_value(shape)
    return None if wanted is None else as_sizes(wanted)


def _expanded(x: Value, shape: Value) -> Dims | None:
    if (wanted := _filled(shape)) is None or x.dims is None:
        return None
    return tuple(map(broadcast_size, aligned(x.dims, wanted)))


def _same_rank(x: Value, *_: Any, **__: Any) -> Dims | None:
    return None if x.dims is None else (None,) * x.rank


_SHAPED_BY_OPERAND: dict[str, ShapeRule] = {
    "Reshape": _reshaped,
    "ConstantOfShape": _filled,
    "Expand": _expanded,
    **dict.fromkeys(["Slice", "Pad", "Tile", "Resize"], _same_rank),
}


def _stacked(type: Type, axis: int = 0, size: int | None = None) -> Type:
    if type.dims is None:
        return type
    axis %= type.rank + 1
    return type.with_shape([*type.dims[:axis], size, *type.dims[axis:]])


def _carried(initial: Operands, yielded: Sequence[Type]) -> list[Type]:
    starts = (
        type if start is None else types.unwrapped(start.type, type) for start, type in zip(initial, yielded)
    )
    return list(map(widest, yielded, starts))


def _if(operands: Operands, attributes: Mapping[str, Any], bodies: Sequence[list[Type]]) -> list[Type]:
    check(len(bodies) == 2 and len(bodies[0]) == len(bodies[1]), "it needs two branches with as many results")
    return list(map(widest, *bodies))


def _loop(operands: Operands, attributes: Mapping[str, Any], bodies: Sequence[list[Type]]) -> list[Type]:
    initial, yielded = operands[2:], _only(bodies)[1:]
    return _carried(initial, yielded) + [_stacked(type) for type in yielded[len(initial) :]]


def _scan(operands: Operands, attributes: Mapping[str, Any], bodies: Sequence[list[Type]]) -> list[Type]:
    yielded, states = _only(bodies), len(operands) - attributes["num_scan_inputs"]
    check(0 <= states < len(operands), "num_scan_inputs does not suit its operands")
    if "directions" in attributes:  # opset 8, with its batch axis
        return [types.unshaped(type) for type in yielded]
    scanned = operands[states]
    dims = dict(enumerate(() if scanned is None else scanned.dims or ()))
    length = dims.get((attributes.get("scan_input_axes") or [0])[0] % max(len(dims), 1))
    axes = attributes.get("scan_output_axes") or [0] * len(yielded)
    stacked = [_stacked(type, axis, length) for type, axis in zip(yielded[states:], axes)]
    return _carried(operands[:states], yielded) + stacked


def _map(operands: Operands, attributes: Mapping[str, Any], bodies: Sequence[list[Type]]) -> list[Type]:
    return [view(SequenceType(type.attribute)) for type in _only(bodies)]


def _only(bodies: Sequence[list[Type]]) -> list[Type]:
    check(len(bodies) == 1, "it needs one body")
    return bodies[0]


_CONTROL_FLOW = {"If": _if, "Loop": _loop, "Scan": _scan, "SequenceMap": _map}


def body_types(name: str, operands: Operands, attributes: Mapping[str, Any]) -> list[Type]:
    """What an op passes to its body, for the many files that leave that out."""
    given = [UNKNOWN if operand is None else operand.type for operand in operands]
    if name == "Loop":
        return [tensor((), np.int64), tensor((), np.bool_), *map(types.unshaped, given[2:])]
    if name == "SequenceMap":
        return [types.item_of(type) or type for type in given]
    if name != "Scan":
        return []
    if operands and (operands[0] is None or "directions" in attributes):  # opset 8, with its batch axis
        return list(map(types.unshaped, given[1:]))
    states = len(given) - attributes.get("num_scan_inputs", 0)
    axes = attributes.get("scan_input_axes") or [0] * len(given)
    return given[:states] + [_sliced(type, axis) for type, axis in zip(given[states:], axes)]


def _sliced(type: Type, axis: int) -> Type:
    if not type.dims:
        return types.unshaped(type)
    return type.with_shape([size for index, size in enumerate(type.dims) if index != axis % type.rank])
