"""The types and attributes of `tf_type` and `tf_executor`."""

import re
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..core.attributes import to_python
from ..core.errors import Unsupported
from ..core.types import Dims, DType, element_type, tensor, view
from ..core.xdsl_private import bracketed_text, next_text

OBJECT = np.dtype(object)
_SHAPE = re.compile(r"\*|(([0-9]+|\?)(x([0-9]+|\?))*)?")


class _ObjectType(ParametrizedAttribute, TypeAttribute):
    @property
    def numpy_dtype(self) -> DType:
        return OBJECT


@irdl_attr_definition
class StringType(_ObjectType):
    name = "tf_type.string"

    def to_python(self) -> DType:
        return OBJECT


@irdl_attr_definition
class StringRefType(_ObjectType):
    """The handle of a V1 table."""

    name = "tf_type.stringref"


class _WithSubtypes(_ObjectType):
    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        subtypes = parser.parse_optional_comma_separated_list(parser.Delimiter.ANGLE, parser.parse_type)
        return [ArrayAttr(subtypes or ())]

    def print_parameters(self, printer: Printer) -> None:
        subtypes = self.parameters[0]
        assert isinstance(subtypes, ArrayAttr)
        printer.print_paramattr_parameters(subtypes.data)


@irdl_attr_definition
class ResourceType(_WithSubtypes):
    """A handle. A variable's may give the type of its value; a table's, those of its keys and values."""

    name = "tf_type.resource"
    subtypes: ArrayAttr[Attribute]


@irdl_attr_definition
class VariantType(_WithSubtypes):
    name = "tf_type.variant"
    subtypes: ArrayAttr[Attribute]


@irdl_attr_definition
class ControlType(ParametrizedAttribute, TypeAttribute):
    name = "tf_executor.control"


@irdl_attr_definition
class TokenType(ParametrizedAttribute, TypeAttribute):
    name = "tf_executor.token"


@irdl_attr_definition
class ShapeAttr(Data[Dims | None]):
    """`#tf_type.shape<2x?>`. `data` is None for `<*>`."""

    name = "tf_type.shape"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Dims | None:
        if next_text(parser) != "<":
            parser.raise_error("expected '<'")
        text = "".join(bracketed_text(parser).split())
        if not _SHAPE.fullmatch(text):
            parser.raise_error(f"'{text}' is not a shape")
        sizes = filter(None, text.split("x"))
        return None if text == "*" else tuple(None if size == "?" else int(size) for size in sizes)

    def print_parameter(self, printer: Printer) -> None:
        sizes = ["*"] if self.data is None else ["?" if size is None else str(size) for size in self.data]
        printer.print_string(f"<{'x'.join(sizes)}>")

    def to_python(self) -> Dims | None:
        return self.data


@irdl_attr_definition
class FuncAttr(ParametrizedAttribute):
    """A function with the attributes that instantiate it."""

    name = "tf_type.func"
    function: Attribute
    attributes: DictionaryAttr

    def to_python(self) -> dict[str, Any]:
        return {"name": to_python(self.function), "attributes": to_python(self.attributes)}


def _opaque_type(name: str) -> type[Attribute]:
    return irdl_attr_definition(
        type(name, (ParametrizedAttribute, TypeAttribute), {"name": f"tf_type.{name}"})
    )


_QUANTIZED = ["qint8", "qint16", "qint32", "quint8", "quint16"]
_REFERABLE = """f16 f32 f64 bfloat16 half bool complex64 complex128 resource variant
    int4 int8 int16 int32 int64 uint4 uint8 uint16 uint32 uint64"""
OPAQUE_TYPES = [
    *map(_opaque_type, _QUANTIZED),
    *(_opaque_type(f"{name}ref") for name in _REFERABLE.split() + _QUANTIZED),
]
"""Types that are read and printed, but hold no NumPy value."""

STRING = StringType()
CONTROL = ControlType()

_SPELLED_OUT = {"float32": "f32", "float64": "f64", "float16": "half"}
_REFERENCES: dict[Attribute, Attribute] = {STRING: StringRefType()} | {
    element_type(dtype): kind()
    for dtype in [*(np.dtype(code) for code in "?bhilBHILefdFD"), np.dtype(ml_dtypes.bfloat16)]
    for kind in OPAQUE_TYPES
    if kind.name == f"tf_type.{_SPELLED_OUT.get(dtype.name, dtype.name)}ref"
}
_REFERENTS = {reference: element for element, reference in _REFERENCES.items()}


def reference_to(element: Attribute) -> Attribute:
    """The element type of a V1 variable that holds such elements."""
    if element not in _REFERENCES:
        raise Unsupported(f"a reference variable of {element} cannot be read")
    return _REFERENCES[element]


def dereferenced(type: Attribute) -> Attribute:
    """The type of what a reference refers to. Any other type stays."""
    element = (found := view(type)).element
    return found.with_element(_REFERENTS[element]).attribute if element in _REFERENTS else type


def resource(*subtypes: Attribute) -> Attribute:
    """The type of a scalar handle."""
    return tensor((), ResourceType(ArrayAttr(subtypes))).attribute


def subtypes_of(type: Attribute) -> tuple[Attribute, ...]:
    element = view(type).element
    return element.subtypes.data if isinstance(element, ResourceType | VariantType) else ()
