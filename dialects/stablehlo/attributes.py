"""StableHLO's enumerations, structs and types."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar

from xdsl.dialects.builtin import FloatAttr, f64
from xdsl.ir import Attribute, Data, SpacedOpaqueSyntaxAttribute, TypeAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..core.errors import check
from ..core.types import Dims, Ints, view
from ..core.xdsl_private import resume

_NESTING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"|//[^\n]*|->|[<\[{(>\]})]')


def parse_balanced(parser: AttrParser) -> str:
    """The text from the opening bracket at the current token to its partner, without comments."""
    text, start, depth = parser.lexer.input.content, parser.pos, 0
    if text[start : start + 1] not in tuple("<[{("):
        parser.raise_error("expected an opening bracket")
    for mark in _NESTING.finditer(text, start):
        depth += (mark[0] in "<[{(") - (mark[0] in ">]})")
        if depth == 0:
            break
    else:
        parser.raise_error("this bracket is not closed")
    resume(parser, mark.end())
    return _NESTING.sub(lambda m: "" if m[0].startswith("//") else m[0], text[start : mark.end()])


def parse_int(parser: AttrParser) -> int:
    return parser.parse_integer(allow_boolean=False)


def parse_ints(parser: AttrParser) -> Ints:
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_int(parser)))


def spell(value: Any) -> str:
    """A plain value as MLIR writes it."""
    match value:
        case bool():
            return str(value).lower()
        case float():
            return str(FloatAttr(value, f64)).removesuffix(" : f64")
        case tuple() | list():
            return f"[{', '.join(map(spell, value))}]"
        case _:
            return str(value)


class Enum(Data[str]):
    cases: ClassVar[tuple[str, ...]]

    def verify(self) -> None:
        check(self.data in self.cases, f"expected one of {', '.join(self.cases)}, not {self.data!r}")

    def to_python(self) -> str:
        return self.data

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        return parser.parse_identifier()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


def _enum(name: str, cases: str) -> type[Enum]:
    return type(name, (Enum, SpacedOpaqueSyntaxAttribute), {"name": name, "cases": tuple(cases.split())})


COMPARISON_DIRECTION = _enum("stablehlo.comparison_direction", "EQ NE GE GT LE LT")
COMPARISON_TYPE = _enum("stablehlo.comparison_type", "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED")
PRECISION = _enum("stablehlo.precision", "DEFAULT HIGH HIGHEST")
FFT_TYPE = _enum("stablehlo.fft_type", "FFT IFFT RFFT IRFFT")
RNG_ALGORITHM = _enum("stablehlo.rng_algorithm", "DEFAULT THREE_FRY PHILOX")
RNG_DISTRIBUTION = _enum("stablehlo.rng_distribution", "UNIFORM NORMAL")
TRANSPOSE = _enum("stablehlo.transpose", "TRANSPOSE_INVALID NO_TRANSPOSE TRANSPOSE ADJOINT")
CHLO_DIRECTION = _enum("chlo.comparison_direction", " ".join(COMPARISON_DIRECTION.cases))
CHLO_COMPARISON_TYPE = _enum("chlo.comparison_type", " ".join(COMPARISON_TYPE.cases))
CHLO_PRECISION = _enum("chlo.precision", " ".join(PRECISION.cases))


class AccuracyMode(Enum):
    name = "stablehlo.result_accuracy_mode"
    cases = ("DEFAULT", "HIGHEST", "TOLERANCE")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parser.parse_identifier()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


_FIELD_PARSERS: dict[Any, Callable[[AttrParser], Any]] = {
    int: parse_int,
    Ints: parse_ints,
    bool: lambda parser: parser.parse_boolean(),
    float: lambda parser: float(parser.parse_number()),
    Attribute: lambda parser: parser.parse_attribute(),
}


class Struct(Data[tuple[Any, ...]]):
    """`#name<field = value, ...>`. A subclass lists its fields as annotations, with their defaults."""

    prints_defaults: ClassVar[bool] = False

    def __init__(self, fields: Mapping[str, Any] | None = None, **named: Any) -> None:
        given = self.defaults() | dict(fields or {}) | named
        for name in given.keys() ^ self.fields().keys():
            check(False, f"#{self.name} {'has no' if name in given else 'needs the'} field {name}")
        plain = {int: int, Ints: lambda items: tuple(map(int, items))}
        values = {
            name: plain[kind](given[name]) if kind in plain else given[name]
            for name, kind in self.fields().items()
        }
        vars(self).update(values, data=tuple(values.values()))
        self.verify()

    @classmethod
    def fields(cls) -> dict[str, Any]:
        return cls.__annotations__

    @classmethod
    @cache
    def defaults(cls) -> dict[str, Any]:
        return {name: getattr(cls, name) for name in cls.fields() if hasattr(cls, name)}

    def items(self) -> dict[str, Any]:
        return dict(zip(self.fields(), self.data))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        parser.parse_punctuation("<")
        return cls.parse_fields(parser)

    @classmethod
    def parse_fields(cls, parser: AttrParser) -> dict[str, Any]:
        values: dict[str, Any] = {}
        while not parser.parse_optional_punctuation(">"):
            name = parser.parse_identifier()
            if name not in cls.fields() or name in values:
                parser.raise_error(f"expected each of {', '.join(cls.fields())} at most once, not {name}")
            parser.parse_punctuation("=")
            values[name] = _FIELD_PARSERS[cls.fields()[name]](parser)
            if not parser.parse_optional_punctuation(","):
                parser.parse_punctuation(">")
                break
        return values

    def spell_fields(self) -> str:
        hidden = {} if self.prints_defaults else self.defaults()
        shown = (item for item in self.items().items() if item not in hidden.items())
        return ", ".join(f"{name} = {spell(value)}" for name, value in shown)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.spell_fields()}>")


class DotDimensions(Struct):
    name = "stablehlo.dot"
    lhs_batching_dimensions: Ints = ()
    rhs_batching_dimensions: Ints = ()
    lhs_contracting_dimensions: Ints = ()
    rhs_contracting_dimensions: Ints = ()


class RaggedDotDimensions(Struct):
    name = "chlo.ragged_dot"
    prints_defaults = True
    lhs_batching_dimensions: Ints = ()
    rhs_batching_dimensions: Ints = ()
    lhs_contracting_dimensions: Ints = ()
    rhs_contracting_dimensions: Ints = ()
    lhs_ragged_dimensions: Ints = ()
    rhs_group_dimensions: Ints = ()


class GatherDimensions(Struct):
    name = "stablehlo.gather"
    offset_dims: Ints = ()
    collapsed_slice_dims: Ints = ()
    operand_batching_dims: Ints = ()
    start_indices_batching_dims: Ints = ()
    start_index_map: Ints = ()
    index_vector_dim: int = 0


class ScatterDimensions(Struct):
    name = "stablehlo.scatter"
    update_window_dims: Ints = ()
    inserted_window_dims: Ints = ()
    input_batching_dims: Ints = ()
    scatter_indices_batching_dims: Ints = ()
    scatter_dims_to_operand_dims: Ints = ()
    index_vector_dim: int = 0


class ConvDimensions(Struct):
    name = "stablehlo.conv"
    prints_defaults = True
    input_batch_dimension: int = 0
    input_feature_dimension: int = 0
    input_spatial_dimensions: Ints = ()
    kernel_input_feature_dimension: int = 0
    kernel_output_feature_dimension: int = 0
    kernel_spatial_dimensions: Ints = ()
    output_batch_dimension: int = 0
    output_feature_dimension: int = 0
    output_spatial_dimensions: Ints = ()

    def layouts(self) -> list[Ints]:
        """For input, kernel and output: the two named dimensions, then the spatial ones."""
        return [(*self.data[i : i + 2], *self.data[i + 2]) for i in (0, 3, 6)]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        parser.parse_punctuation("<")
        if parser.parse_optional_keyword("raw"):
            return cls.parse_fields(parser)
        fields = cls.parse_layouts(parser)
        parser.parse_punctuation(">")
        return fields

    @classmethod
    def parse_layouts(cls, parser: AttrParser) -> dict[str, Any]:
        """`[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`"""
        values: list[Any] = []
        for letters, separator in (("bf", "x"), ("io", "->"), ("bf", "")):
            text = parse_balanced(parser)
            labels = "".join(text[1:-1].split()).split(",")
            wanted = [*letters, *map(str, range(len(labels) - labels.count("?") - 2))]
            if text[0] != "[" or sorted(label for label in labels if label != "?") != sorted(wanted):
                parser.raise_error(f"expected each of {', '.join(wanted)} once, in square brackets: {text}")
            first, second, *spatial = map(labels.index, wanted)
            values += [first, second, tuple(spatial)]
            if separator:
                parser.parse_characters(separator)
        return dict(zip(cls.fields(), values))

    def spell_layouts(self) -> str:
        parts: list[str] = []
        for letters, layout in zip(("bf", "io", "bf"), self.layouts()):
            labels = dict(zip(layout, [*letters, *range(len(layout))]))
            parts.append(spell([labels.get(axis, "?") for axis in range(len(layout))]))
        return "{}x{}->{}".format(*parts)

    def print_parameter(self, printer: Printer) -> None:
        regular = all(sorted(layout) == list(range(len(layout))) for layout in self.layouts())
        printer.print_string(f"<{self.spell_layouts()}>" if regular else f"<raw {self.spell_fields()}>")


class ChannelHandle(Struct):
    name = "stablehlo.channel_handle"
    handle: int
    type: int


class OutputOperandAlias(Struct):
    name = "stablehlo.output_operand_alias"
    output_tuple_indices: Ints
    operand_index: int
    operand_tuple_indices: Ints


class MeshAxesGroups(Struct):
    name = "stablehlo.replica_group_mesh_axes"
    mesh: Attribute
    axes: Attribute


class DotAlgorithm(Struct):
    name = "stablehlo.dot_algorithm"
    lhs_precision_type: Attribute
    rhs_precision_type: Attribute
    accumulation_type: Attribute
    lhs_component_count: int
    rhs_component_count: int
    num_primitive_operations: int
    allow_imprecise_accumulation: bool

    def verify(self) -> None:
        lhs, rhs, accumulator, *counts, imprecise = self.data
        check(min(counts) > 0, "dot_general_c22: the counts of a dot algorithm must be positive")
        if str(lhs).startswith("f8") and str(rhs).startswith("f8"):
            known = str(accumulator) == "f32" and counts == [1, 1, 1]
        else:
            algorithm = f"{lhs} {accumulator} {counts[2]}"
            known = lhs == rhs and counts[:2] == [1, 1] and not imprecise and algorithm in _DOT_ALGORITHMS
        check(known, "no hardware is known to support this dot algorithm")


# Operand type, accumulation type and number of primitive operations.
_DOT_ALGORITHMS = (
    *("f16 f16 1", "f16 f32 1", "bf16 bf16 1", "bf16 f32 1", "bf16 f32 3", "bf16 f32 6", "bf16 f32 9"),
    *("tf32 f32 1", "tf32 f32 3", "f32 f32 1", "f64 f64 1"),
)


class ResultAccuracy(Struct):
    name = "stablehlo.result_accuracy"
    atol: float = 0.0
    rtol: float = 0.0
    ulps: int = 0
    mode: Attribute

    def verify(self) -> None:
        tolerances = (self.atol, self.rtol, self.ulps)
        check(isinstance(self.mode, AccuracyMode), f"{self.mode} is not an accuracy mode")
        check(min(tolerances) >= 0, "a tolerance cannot be negative")
        check(
            self.mode == AccuracyMode("TOLERANCE") or not any(tolerances), "only TOLERANCE takes tolerances"
        )


class Bounds(Data[Dims]):
    """A tensor type's encoding: an upper bound for each dynamic dimension, or None."""

    name = "stablehlo.bounds"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Dims:
        return cls.parse_list(parser, parser.Delimiter.ANGLE)

    @staticmethod
    def parse_list(parser: AttrParser, delimiter: Any) -> Dims:
        def bound() -> int | None:
            return None if parser.parse_optional_punctuation("?") else parse_int(parser)

        return tuple(parser.parse_comma_separated_list(delimiter, bound))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{', '.join('?' if bound is None else str(bound) for bound in self.data)}>")


class TypeExtensions(Bounds):
    """The older spelling of `Bounds`. Reading one gives a `Bounds`."""

    name = "stablehlo.type_extensions"

    def __new__(cls, bounds: Dims) -> Any:
        return Bounds(bounds)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Dims:
        with parser.in_angle_brackets():
            parser.parse_keyword("bounds")
            parser.parse_punctuation("=")
            return cls.parse_list(parser, parser.Delimiter.SQUARE)


class TokenType(Data[None], TypeAttribute):
    name = "stablehlo.token"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> None:
        return None

    def print_parameter(self, printer: Printer) -> None:
        pass


class FutureType(Data[tuple[Attribute, ...]], TypeAttribute):
    name = "stablehlo.future"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Attribute, ...]:
        return tuple(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parser.parse_type))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{', '.join(map(str, self.data))}>")


TOKEN = view(TokenType(None))
ATTRIBUTES: list[type[Attribute]] = [
    *Enum.__subclasses__(),
    *Struct.__subclasses__(),
    *(Bounds, TypeExtensions, TokenType, FutureType),
]
