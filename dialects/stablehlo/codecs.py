"""How each kind of attribute is stored, read as a plain value, and written in an op's custom syntax."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, NoReturn

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute
from xdsl.parser import AttrParser

from ..core.attributes import to_attribute, to_python
from ..core.dense import TensorAttr
from ..core.errors import InvalidIR, check
from ..core.types import Ints, element_dtype, element_type, kind_of, view
from ..core.xdsl_private import unchecked
from . import attributes as attrs
from .attributes import Enum, Struct, parse_int, parse_ints, spell

_LONGEST_LIST = 1 << 16
"""A short splat can stand for a list of any length."""


class Codec:
    """The base serves an attribute of any of the given classes, in MLIR's own syntax."""

    def __init__(self, description: str, *classes: type[Attribute]) -> None:
        self.description, self.classes = description, classes

    def refuse(self, attribute: object) -> NoReturn:
        raise InvalidIR(f"must be {self.description}, not {str(attribute)[:200]}")

    def decode(self, attribute: Any) -> Any:
        return to_python(attribute) if isinstance(attribute, self.classes) else self.refuse(attribute)

    def encode(self, value: Any) -> Attribute | None:
        return to_attribute(value)

    def modernize(self, attribute: Attribute) -> Attribute:
        """Today's form of an older spelling. Anything else is left for `decode` to judge."""
        return attribute

    def parse(self, parser: AttrParser) -> Attribute | None:
        return parser.parse_attribute()

    def spell(self, attribute: Any) -> str:
        return str(attribute)


class Integer(Codec):
    def __init__(self, type: builtin.IntegerType, minimum: int | None = None) -> None:
        super().__init__(f"an {type}" + ("" if minimum is None else f" of at least {minimum}"))
        self.type, self.minimum = type, minimum

    def decode(self, attribute: Any) -> int:
        if attribute.__class__ is not builtin.IntegerAttr or attribute.type != self.type:
            self.refuse(attribute)
        if self.minimum is not None and attribute.value.data < self.minimum:
            self.refuse(attribute)
        return attribute.value.data

    def encode(self, value: Any) -> Attribute:
        return _integer(self, int(value))

    def parse(self, parser: AttrParser) -> Attribute:
        return self.encode(parse_int(parser))

    def spell(self, attribute: Any) -> str:
        return str(attribute.value.data)


@lru_cache(maxsize=1024)
def _integer(codec: Integer, value: int) -> Attribute:
    return builtin.IntegerAttr(value, codec.type)


class Boolean(Integer):
    def decode(self, attribute: Any) -> bool:
        return bool(super().decode(attribute))

    def parse(self, parser: AttrParser) -> Attribute:
        return self.encode(parser.parse_boolean())

    def spell(self, attribute: Any) -> str:
        return spell(self.decode(attribute))


class Unit(Codec):
    def encode(self, value: Any) -> Attribute | None:
        return builtin.UnitAttr() if value else None


class Real(Codec):
    def __init__(self, type: builtin.AnyFloat) -> None:
        super().__init__(f"an {type}", builtin.FloatAttr)
        self.type = type

    def decode(self, attribute: Any) -> float:
        return (
            super().decode(attribute)
            if getattr(attribute, "type", 0) == self.type
            else self.refuse(attribute)
        )

    def encode(self, value: Any) -> Attribute:
        return builtin.FloatAttr(float(value), self.type)

    def parse(self, parser: AttrParser) -> Attribute:
        return self.encode(parser.parse_number())

    def spell(self, attribute: Any) -> str:
        return spell(self.decode(attribute))


class DenseArray(Codec):
    def __init__(self, element: builtin.IntegerType, code: str) -> None:
        super().__init__(f"an array<{element}>")
        self.element, self.code = element, code

    def decode(self, attribute: Any) -> Ints:
        if attribute.__class__ is not builtin.DenseArrayBase:
            self.refuse(attribute)
        if attribute.elt_type is not self.element and attribute.elt_type != self.element:
            self.refuse(attribute)
        blob = attribute.data.data
        return struct.unpack(f"<{len(blob) // struct.calcsize(self.code)}{self.code}", blob)

    def encode(self, value: Any) -> Attribute:
        items = tuple(value)
        try:
            blob = struct.pack(f"<{len(items)}{self.code}", *items)
        except struct.error:
            self.refuse(items)
        data = unchecked(builtin.BytesAttr, data=blob)
        return unchecked(builtin.DenseArrayBase, elt_type=self.element, data=data)

    def modernize(self, attribute: Attribute) -> Attribute:
        """Until 2024 a list was a `dense<...>` of rank 1."""
        if isinstance(attribute, _DENSE):
            type = view(attribute.get_type())
            if type.element == self.element and type.rank == 1 and type.size <= _LONGEST_LIST:
                return self.encode(to_python(attribute).tolist())
        return attribute

    def parse(self, parser: AttrParser) -> Attribute:
        if parser.lexer.input.content.startswith("dense", parser.pos):
            return self.modernize(parser.parse_attribute())
        if self.code == "q":
            return self.encode(parse_ints(parser))
        return self.encode(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer))

    def spell(self, attribute: Any) -> str:
        return spell(self.decode(attribute))


class Matrix(Codec):
    """A rank-2 tensor of i64, as a tuple of rows."""

    def __init__(self, columns: int | None) -> None:
        super().__init__(f"a tensor<Nx{columns or 'M'}xi64>", TensorAttr, builtin.DenseIntOrFPElementsAttr)
        self.columns = columns

    def decode(self, attribute: Any) -> Any:
        if self.columns is None and isinstance(attribute, attrs.MeshAxesGroups):
            return attribute
        array = super().decode(attribute)
        if array.ndim != 2 or kind_of(array.dtype) != "i" or self.columns not in (None, array.shape[1]):
            self.refuse(attribute)
        check(len(array) <= 1 << 24 and array.size <= 1 << 24, "has too many entries")
        return tuple(map(tuple, array.tolist()))

    def encode(self, value: Any) -> Attribute:
        rows = np.array(value, np.int64)
        return TensorAttr(rows if len(rows) else rows.reshape(0, self.columns or 0))

    def parse(self, parser: AttrParser) -> Attribute:
        rows = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_ints(parser))
        check(all(len(row) == self.columns for row in rows), f"each row must have {self.columns} entries")
        return self.encode(rows)

    def spell(self, attribute: Any) -> str:
        return spell(self.decode(attribute))


class Choice(Codec):
    def __init__(self, enum: type[Enum], implied: Sequence[str] = ()) -> None:
        """The `implied` cases say nothing that the operands do not, and read as None."""
        super().__init__(f"a #{enum.name}", enum)
        self.cases, self.implied = {case: enum(case) for case in enum.cases}, implied

    def decode(self, attribute: Any) -> str | None:
        if attribute.__class__ not in self.classes:
            self.refuse(attribute)
        return None if attribute.data in self.implied else attribute.data

    def encode(self, value: Any) -> Attribute:
        if value not in self.cases:
            raise InvalidIR(f"expected one of {', '.join(self.cases)}, not {value!r}")
        return self.cases[value]

    def modernize(self, attribute: Attribute) -> Attribute:
        """CHLO took MHLO's enumerations, which read as StableHLO's, before it had its own."""
        if (
            isinstance(attribute, Enum)
            and attribute.name.replace("stablehlo.", "chlo.") == self.classes[0].name
        ):
            return self.cases[attribute.data]
        return attribute

    def parse(self, parser: AttrParser) -> Attribute:
        return self.encode(parser.parse_identifier())

    def spell(self, attribute: Any) -> str:
        return attribute.data


class ListOf(Codec):
    def __init__(self, item: Codec) -> None:
        super().__init__(f"a list in which each is {item.description}", builtin.ArrayAttr)
        self.item = item

    def decode(self, attribute: Any) -> Any:
        if attribute.__class__ is not builtin.ArrayAttr:
            self.refuse(attribute)
        return tuple(map(self.item.decode, attribute.data))

    def encode(self, value: Any) -> Attribute:
        return unchecked(builtin.ArrayAttr, data=tuple(map(self.item.encode, value)))

    def modernize(self, attribute: Any) -> Attribute:
        if attribute.__class__ is not builtin.ArrayAttr:
            return attribute
        return unchecked(builtin.ArrayAttr, data=tuple(map(self.item.modernize, attribute.data)))

    def parse(self, parser: AttrParser) -> Attribute:
        items = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: self.item.parse(parser))
        return unchecked(builtin.ArrayAttr, data=tuple(items))

    def spell(self, attribute: Any) -> str:
        return f"[{', '.join(map(self.item.spell, attribute.data))}]"


class PrecisionList(ListOf):
    def decode(self, attribute: Any) -> tuple[str, ...] | None:
        """None if all are DEFAULT, so that a pattern need not know how the exporter spelt that."""
        precisions = super().decode(attribute)
        check(len(precisions) <= 2, "must have at most one entry for each operand")
        return precisions if set(precisions) - {"DEFAULT"} else None


class SymbolName(Codec):
    def encode(self, value: Any) -> Attribute:
        return builtin.SymbolRefAttr(value)


class Record(Codec):
    """A struct, which the op's function gets as it is. If `flat`, Python names its fields one by one."""

    def __init__(self, kind: type[Struct], flat: bool = False) -> None:
        super().__init__(f"a #{kind.name}", kind)
        self.kind, self.flat = kind, flat

    def decode(self, attribute: Any) -> Struct:
        return attribute if attribute.__class__ is self.kind else self.refuse(attribute)

    def encode(self, value: Any) -> Attribute:
        return value if isinstance(value, Struct) else self.kind(value)

    def from_dictionary(self, attribute: builtin.DictionaryAttr) -> Attribute:
        def field(name: str, value: Attribute) -> Any:
            is_list = self.kind.fields().get(name) == Ints
            return INTS.decode(INTS.modernize(value)) if is_list else Integer(builtin.i64).decode(value)

        return self.kind({name: field(name, value) for name, value in attribute.data.items()})

    def parse(self, parser: AttrParser) -> Attribute:
        return self.kind(self.kind.parse_parameter(parser))

    def spell(self, attribute: Any) -> str:
        return f"<{attribute.spell_fields()}>"


class Elements(Codec):
    def encode(self, value: Any) -> Attribute:
        return TensorAttr(value)


class Scalar(Codec):
    """A number, as a NumPy scalar of its type."""

    def decode(self, attribute: Any) -> Any:
        value, dtype = super().decode(attribute), element_dtype(attribute.type)
        return self.refuse(attribute) if dtype is None else np.asarray(value).astype(dtype)[()]

    def encode(self, value: Any) -> Attribute:
        array = np.asarray(value)
        type: Any = element_type(array.dtype)
        is_float = kind_of(array.dtype) == "f"
        return builtin.FloatAttr(float(array), type) if is_float else builtin.IntegerAttr(int(array), type)


class Layout(Codec):
    def encode(self, value: Any) -> Attribute:
        return TensorAttr(np.array(value, np.int64), builtin.TensorType(builtin.IndexType(), [len(value)]))

    def decode(self, attribute: Any) -> Ints:
        array = super().decode(attribute)
        if array.ndim != 1 or attribute.type.element_type != builtin.IndexType():
            self.refuse(attribute)
        return tuple(array.tolist())


INTS, FLAGS, PAIRS = DenseArray(builtin.i64, "q"), DenseArray(builtin.i1, "?"), Matrix(2)
_DENSE = (TensorAttr, builtin.DenseIntOrFPElementsAttr)
_TEXT = (builtin.StringAttr, builtin.BytesAttr)
_SYMBOL = SymbolName("a symbol", builtin.SymbolRefAttr)
_IMPLIED = ("NOTYPE", "FLOAT", "SIGNED", "UNSIGNED")
Rows = tuple[Ints, ...]

I64 = Annotated[int, Integer(builtin.i64)]
Axis = Annotated[int, Integer(builtin.i64, 0)]
Count = Annotated[int, Integer(builtin.i64, 1)]
I32 = Annotated[int, Integer(builtin.i32)]
Natural32 = Annotated[int, Integer(builtin.i32, 0)]
U64 = Annotated[int, Integer(builtin.IntegerType(64, builtin.Signedness.UNSIGNED))]
Bool = Annotated[bool, Boolean(builtin.i1)]
Flag = Annotated[bool, Unit("a unit attribute", builtin.UnitAttr)]
F32 = Annotated[float, Real(builtin.f32)]
F64 = Annotated[float, Real(builtin.f64)]
I64s = Annotated[Ints, INTS]
Segments = Annotated[Ints, DenseArray(builtin.i32, "i")]
Bools = Annotated[tuple[bool, ...], FLAGS]
Pairs = Annotated[Rows, PAIRS]
Groups = Annotated[Rows | attrs.MeshAxesGroups, Matrix(None)]
Text = Annotated[str, Codec("a string", *_TEXT)]
Dictionary = Annotated[dict[str, Any], Codec("a dictionary", builtin.DictionaryAttr)]
Config = Annotated[Any, Codec("a string or a dictionary", *_TEXT, builtin.DictionaryAttr)]
Items = Annotated[tuple[Any, ...], Codec("a list", builtin.ArrayAttr)]
Number = Annotated[Any, Scalar("a typed number", builtin.IntegerAttr, builtin.FloatAttr)]
Opaque = Annotated[Any, Codec("an attribute", Attribute)]
Literal = Annotated[Any, Elements("a dense tensor", *_DENSE, builtin.DenseResourceAttr)]
Layouts = Annotated[Rows, ListOf(Layout("a rank-1 tensor of index", *_DENSE))]
Symbol = Annotated[str, _SYMBOL]
Symbols = Annotated[tuple[str, ...], ListOf(_SYMBOL)]
SymbolGrid = Annotated[tuple[tuple[str, ...], ...], ListOf(ListOf(_SYMBOL))]
Direction = Annotated[str, Choice(attrs.COMPARISON_DIRECTION)]
Ordering = Annotated[str, Choice(attrs.COMPARISON_TYPE, _IMPLIED)]
Precisions = Annotated[tuple[str, ...], PrecisionList(Choice(attrs.PRECISION))]
ChloDirection = Annotated[str, Choice(attrs.CHLO_DIRECTION)]
ChloOrdering = Annotated[str, Choice(attrs.CHLO_COMPARISON_TYPE, _IMPLIED)]
ChloPrecisions = Annotated[tuple[str, ...], PrecisionList(Choice(attrs.CHLO_PRECISION))]
FftType = Annotated[str, Choice(attrs.FFT_TYPE)]
RngAlgorithm = Annotated[str, Choice(attrs.RNG_ALGORITHM)]
Distribution = Annotated[str, Choice(attrs.RNG_DISTRIBUTION)]
Transposition = Annotated[str, Choice(attrs.TRANSPOSE)]
Channel = Annotated[attrs.ChannelHandle, Record(attrs.ChannelHandle)]
Accuracy = Annotated[attrs.ResultAccuracy, Record(attrs.ResultAccuracy)]
Algorithm = Annotated[attrs.DotAlgorithm, Record(attrs.DotAlgorithm)]
Aliases = Annotated[tuple[attrs.OutputOperandAlias, ...], ListOf(Record(attrs.OutputOperandAlias))]
DotNumbers = Annotated[attrs.DotDimensions, Record(attrs.DotDimensions, flat=True)]
RaggedNumbers = Annotated[attrs.RaggedDotDimensions, Record(attrs.RaggedDotDimensions, flat=True)]
GatherNumbers = Annotated[attrs.GatherDimensions, Record(attrs.GatherDimensions, flat=True)]
ScatterNumbers = Annotated[attrs.ScatterDimensions, Record(attrs.ScatterDimensions, flat=True)]
ConvNumbers = Annotated[attrs.ConvDimensions, Record(attrs.ConvDimensions, flat=True)]
