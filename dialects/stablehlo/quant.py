"""`!quant.uniform`: integers that stand for `(stored - zero_point) * scale`."""

import math
import re
import struct
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerType, Signedness
from xdsl.ir import Attribute, Data, TypeAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..core.errors import check
from ..core.types import DType, Ints, Type, element_dtype, kind_of
from ..core.xdsl_private import next_text
from .attributes import parse_int, spell


class Quantization(NamedTuple):
    signed: bool
    bits: int
    minimum: int
    maximum: int
    expressed: Attribute
    axis: int | None
    """None if one scale serves the whole tensor."""
    scales: tuple[float, ...]
    zero_points: Ints

    @property
    def storage(self) -> IntegerType:
        return IntegerType(self.bits, Signedness.SIGNLESS if self.signed else Signedness.UNSIGNED)

    @property
    def baseline(self) -> tuple[object, ...]:
        """What two types must share to differ only in scales and zero points."""
        return (*self[:5], self.axis is None)


def _full_range(signed: bool, bits: int) -> tuple[int, int]:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


class UniformQuantized(Data[Quantization], TypeAttribute):
    name = "quant.uniform"

    @property
    def numpy_dtype(self) -> DType | None:
        return element_dtype(self.data.storage)

    def verify(self) -> None:
        q = self.data
        low, high = _full_range(q.signed, q.bits)
        expressed = element_dtype(q.expressed)
        check(low <= q.minimum < q.maximum <= high, f"the storage range must lie within [{low}, {high}]")
        check(expressed is not None and kind_of(expressed) == "f", "the expressed type must be a float")
        check(q.scales and all(0 < s < math.inf for s in q.scales), "scales must be positive and finite")
        check(q.axis is None or q.axis >= 0, "the quantized dimension cannot be negative")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Quantization:
        def pair() -> tuple[float, int]:
            in_hex = next_text(parser).startswith("0x")
            number = parser.parse_number()
            scale = struct.unpack("d", struct.pack("Q", number))[0] if in_hex else float(number)
            return scale, parse_int(parser) if parser.parse_optional_punctuation(":") else 0

        with parser.in_angle_brackets():
            storage = re.fullmatch(r"(s?i|ui?)([1-9]|[12]\d|3[0-2])", parser.parse_identifier())
            if storage is None:
                parser.raise_error("expected an integer storage type of at most 32 bits")
            signed, bits = not storage[1].startswith("u"), int(storage[2])
            minimum, maximum = _full_range(signed, bits)
            if parser.parse_optional_punctuation("<"):
                minimum, _, maximum = parse_int(parser), parser.parse_punctuation(":"), parse_int(parser)
                parser.parse_punctuation(">")
            parser.parse_punctuation(":")
            expressed = parser.parse_type()
            axis = parse_int(parser) if parser.parse_optional_punctuation(":") else None
            parser.parse_punctuation(",")
            braces = parser.Delimiter.BRACES
            pairs = [pair()] if axis is None else parser.parse_comma_separated_list(braces, pair)
        scales, zero_points = tuple(s for s, _ in pairs), tuple(z for _, z in pairs)
        return Quantization(signed, bits, minimum, maximum, expressed, axis, scales, zero_points)

    def print_parameter(self, printer: Printer) -> None:
        q = self.data
        storage = f"{'i' if q.signed else 'u'}{q.bits}"
        if (q.minimum, q.maximum) != _full_range(q.signed, q.bits):
            storage += f"<{q.minimum}:{q.maximum}>"
        pairs = ", ".join(spell(s) + (f":{z}" if z else "") for s, z in zip(q.scales, q.zero_points))
        parameters = f", {pairs}" if q.axis is None else f":{q.axis}, {{{pairs}}}"
        printer.print_string(f"<{storage}:{q.expressed}{parameters}>")


def quantization(type: Type) -> Quantization | None:
    element = type.element
    return element.data if element.__class__ is UniformQuantized else None  # pyright: ignore[reportAttributeAccessIssue, reportOptionalMemberAccess]


def expressed(type: Type) -> Type:
    """The floating-point type that a quantized one stands for. Any other type stands for itself."""
    return type if (q := quantization(type)) is None else type.with_element(q.expressed)
