"""ONNX's types, and how much two of them agree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import TensorProto, TypeProto, helper
from xdsl.dialects.builtin import DictionaryAttr, NoneType
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition

from ..core.errors import Unsupported
from ..core.types import DType, Type, element_type, tensor, view


@irdl_attr_definition
class StringType(ParametrizedAttribute, TypeAttribute):
    name = "onnx.String"

    @property
    def numpy_dtype(self) -> DType:
        return np.dtype(object)


@irdl_attr_definition
class SequenceType(ParametrizedAttribute, TypeAttribute):
    name = "onnx.Seq"
    item: Attribute


@irdl_attr_definition
class OptionalType(ParametrizedAttribute, TypeAttribute):
    name = "onnx.Opt"
    item: Attribute


@irdl_attr_definition
class MapType(ParametrizedAttribute, TypeAttribute):
    name = "onnx.Map"
    key: Attribute
    item: Attribute


@irdl_attr_definition
class LayoutAttr(ParametrizedAttribute):
    """How onnx-mlir lays a tensor out in memory."""

    name = "onnx.layout"
    fields: DictionaryAttr


STRING = StringType()
ABSENT = view(NoneType())
"""The type of an optional operand or result that is left empty."""
UNKNOWN = tensor(None, NoneType())
"""Nothing is known, as for the result of an op that has no schema."""

_DTYPES = {code: helper.tensor_dtype_to_np_dtype(code) for code in helper.get_all_tensor_dtypes()}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}


def dtype_of(code: int) -> DType:
    """The dtype that a `TensorProto.DataType` stands for."""
    if code not in _DTYPES:
        raise Unsupported(f"{code} is not one of ONNX's element types")
    return _DTYPES[code]


def code_of(dtype: DTypeLike) -> int:
    if np.dtype(dtype) not in _CODES:
        raise Unsupported(f"ONNX has no element type for {np.dtype(dtype)}")
    return _CODES[np.dtype(dtype)]


def element_of(dtype: DTypeLike) -> Attribute:
    return STRING if np.dtype(dtype).kind in "OSUT" else element_type(dtype)


def tensor_of(dims: Sequence[int | None] | None, dtype: DTypeLike) -> Type:
    """As `tensor`, for strings too."""
    return tensor(dims, STRING if np.dtype(dtype).kind in "OSUT" else dtype)


def type_name(dtype: DType) -> str:
    """As a schema spells it: `tensor(float)`."""
    return f"tensor({TensorProto.DataType.Name(code_of(dtype)).lower()})"


def is_absent(type: Type) -> bool:
    return isinstance(type.attribute, NoneType)


def is_unknown(type: Type) -> bool:
    return isinstance(type.element, NoneType)


def item_of(type: Type) -> Type | None:
    """What a sequence or an optional holds."""
    return view(type.attribute.item) if isinstance(type.attribute, SequenceType | OptionalType) else None


def unwrapped(type: Type, like: Type) -> Type:
    """What an optional holds, unless `like` is optional too."""
    is_wrapped = isinstance(type.attribute, OptionalType) and not isinstance(like.attribute, OptionalType)
    return item_of(type) or type if is_wrapped else type


def _holding(container: Type, item: Type) -> Type:
    return view(type(container.attribute).new([item.attribute]))  # pyright: ignore[reportAttributeAccessIssue]


def _items(a: Type, b: Type) -> tuple[Type, Type] | None:
    first, second = item_of(a), item_of(b)
    return (first, second) if first and second and a.attribute.name == b.attribute.name else None


def compatible(a: Type, b: Type) -> bool:
    """Whether one value could have both types."""
    if a is b or is_unknown(a) or is_unknown(b):
        return True
    if items := _items(a, b):
        return compatible(*items)
    if a.element is None or b.element is None:
        return a == b or (isinstance(a.attribute, MapType) and isinstance(b.attribute, MapType))
    return (a.element is b.element or a.element == b.element) and a.admits(b.dims)


def narrowest(a: Type, b: Type) -> Type:
    """All that the two types say of one value. Where they disagree, `a` is believed."""
    if is_unknown(a):
        return b
    if a is b or a.is_static or is_unknown(b) or not compatible(a, b):
        return a
    if items := _items(a, b):
        return _holding(a, narrowest(*items))
    if a.dims is None or b.dims is None:
        return a if b.dims is None else b
    return a.with_shape([second if first is None else first for first, second in zip(a.dims, b.dims)])


def widest(a: Type, b: Type) -> Type:
    """The type of a value that has either type."""
    if items := _items(a, b):
        return _holding(a, widest(*items))
    if a.element is None or b.element is None:
        return b if isinstance(b.attribute, OptionalType) or is_unknown(a) else a
    if a.dims is None or b.dims is None or len(a.dims) != len(b.dims):
        return (b if is_unknown(a) else a).with_shape(None)
    return a.with_shape([first if first == second else None for first, second in zip(a.dims, b.dims)])


def unshaped(type: Type) -> Type:
    if item := item_of(type):
        return _holding(type, unshaped(item))
    return type if type.element is None else type.with_shape(None)


def _size(dimension: Any) -> int | None:
    # Some exporters write -1 for a dynamic dimension.
    return dimension.dim_value if dimension.HasField("dim_value") and dimension.dim_value >= 0 else None


def from_proto(proto: TypeProto) -> Type:
    match proto.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as field if getattr(proto, field).elem_type:
            given = getattr(proto, field)
            dims = [_size(dimension) for dimension in given.shape.dim] if given.HasField("shape") else None
            return tensor_of(dims, dtype_of(given.elem_type))
        case "sequence_type":
            return view(SequenceType(from_proto(proto.sequence_type.elem_type).attribute))
        case "optional_type":
            return view(OptionalType(from_proto(proto.optional_type.elem_type).attribute))
        case "map_type":
            key = element_of(dtype_of(proto.map_type.key_type))
            return view(MapType(key, from_proto(proto.map_type.value_type).attribute))
        case _:
            return UNKNOWN


def to_proto(type: Type) -> TypeProto:
    match type.attribute:
        case SequenceType(item=item):
            return helper.make_sequence_type_proto(to_proto(view(item)))
        case OptionalType(item=item):
            return helper.make_optional_type_proto(to_proto(view(item)))
        case MapType(key=key, item=item):
            return helper.make_map_type_proto(code_of(tensor((), key).dtype), to_proto(view(item)))
        case _ if is_unknown(type):
            return TypeProto()
        case _:
            return helper.make_tensor_type_proto(code_of(type.dtype), type.dims)


def dim_params(proto: TypeProto) -> str:
    """The symbolic dimensions as onnx-mlir writes them: `0:batch,1:sequence`."""
    dims = enumerate(proto.tensor_type.shape.dim)
    return ",".join(f"{axis}:{dimension.dim_param}" for axis, dimension in dims if dimension.dim_param)
