"""MHLO, which StableHLO came from. Each op, attribute and type is read as its twin, and none is kept."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr, i1
from xdsl.ir import Attribute, Data, Operation, SSAValue, TypeAttribute
from xdsl.parser import AttrParser, Parser

from ..core.context import OpenDialect
from ..core.errors import check
from ..core.types import view
from . import chlo
from .attributes import ATTRIBUTES, DotDimensions, RaggedDotDimensions
from .codecs import PAIRS, Boolean, Choice, Codec, ListOf, Record
from .constraints import element_kind
from .control import custom_call
from .definition import OPS, HloOp
from .elementwise import convert
from .forms import TopK
from .numerics import rng
from .syntax import ARROW, SAME, Syntax

Named: TypeAlias = dict[str, Attribute]

_IN_CHLO = ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "mulhi", "sinh")
_IDENTITIES = ("add_dependency", "copy", "domain")
_RENAMED = {
    **{name: f"chlo.{name}" for name in (*_IN_CHLO, "ragged_dot", "scan")},
    **dict.fromkeys(_IDENTITIES, convert.name),
    **dict.fromkeys(("rng_normal", "rng_uniform"), rng.name),
    "dynamic-slice": "stablehlo.dynamic_slice",
    "dynamic-update-slice": "stablehlo.dynamic_update_slice",
    "topk": chlo.top_k.name,
}
_NAMESAKES = ("async_done", "async_start")
"""StableHLO's ops of these names mean something else."""
_SYNTAX = {
    **dict.fromkeys((*_IN_CHLO, *_IDENTITIES), Syntax(SAME)),
    "topk": TopK(ARROW, k="k", largest="largest"),
}
_LARGEST = Boolean(i1)
_HINTS = {
    "copy": ("cross_program_prefetch_index",),
    "custom_call": ("custom_call_schedule",),
    "domain": ("entry_metadata", "exit_metadata", "kind"),
}
"""Attributes that tell XLA when or where to compute, and not what."""


def _typed(codec: Codec, attribute: Any) -> Attribute:
    """Early MHLO wrote a case of an enumeration as a string, and a struct as a dictionary."""
    if isinstance(codec, ListOf) and type(attribute) is ArrayAttr:
        return ArrayAttr([_typed(codec.item, item) for item in attribute])  # pyright: ignore[reportUnknownVariableType]
    if isinstance(codec, Choice) and isinstance(attribute, StringAttr):
        return codec.encode(attribute.data)
    if isinstance(codec, Record) and isinstance(attribute, DictionaryAttr):
        return codec.from_dictionary(attribute)
    return attribute


def _respell(name: str, twin: HloOp, given: Named) -> None:
    for hint in _HINTS.get(name, ()):
        given.pop(hint, None)
    if name == "topk" and "largest" in given:
        check(_LARGEST.decode(given.pop("largest")), "StableHLO has no top-k with largest = false")
    elif name == "dynamic_conv" and "padding" in given:
        check(not any(map(any, PAIRS.decode(given.pop("padding")))), "only its operand can give the padding")
    elif twin is rng and name != "rng":
        given["rng_distribution"] = StringAttr(name.removeprefix("rng_").upper())
    elif "channel_id" in given and "channel_handle" in twin.schema.codecs:
        given["channel_handle"] = given.pop("channel_id")
    for key in given.keys() & twin.schema.codecs.keys():
        given[key] = _typed(twin.schema.codecs[key], given[key])


@cache
def _reader(name: str, twin: HloOp) -> type[Operation]:
    """What a parser takes for the op's class. It makes the twin."""

    def create(
        *,
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        properties: Named = {},  # noqa: B006
        attributes: Named = {},  # noqa: B006
        **parts: Any,
    ) -> Operation:
        made, properties, attributes = twin, dict(properties), dict(attributes)
        _respell(name, twin, properties)
        _respell(name, twin, attributes)
        if name in _IDENTITIES:
            # Effects run in the order of the text, so add_dependency's token has nothing to add.
            check(len(operands) == 1 + (name == "add_dependency"), "it has the wrong number of operands")
            type, operands = operands[0].type, operands[:1]
            check(list(result_types) == [type], "its result must have its operand's type")
            if "mhlo.sharding" in attributes or element_kind(view(type)) not in "biufc":
                made, properties["call_target_name"] = custom_call, StringAttr("Sharding")
        return made.op_class.create(
            operands=operands,
            result_types=result_types,
            properties=properties,
            attributes=attributes,
            **parts,
        )

    def parse(parser: Parser) -> Operation:
        if (syntax := _SYNTAX.get(name, twin.syntax)) is None:
            parser.raise_error("this op has only the generic form")
        return create(**syntax.parse(parser, twin.schema.codecs | {"largest": _LARGEST}))

    members = {"name": f"mhlo.{name}", "create": staticmethod(create), "parse": staticmethod(parse)}
    return type(f"mhlo.{name}", (Operation,), members)


def _alias(name: str, twin: Any, parse: Callable[[AttrParser], Any]) -> type[Attribute]:
    def new(_: type, parameter: Any) -> Attribute:
        return twin(parameter)

    members = {"name": f"mhlo.{name}", "__new__": new, "parse_parameter": staticmethod(parse)}
    return type(name, (Data, TypeAttribute) if issubclass(twin, TypeAttribute) else (Data,), members)


def _parse_ragged_dot(parser: AttrParser) -> dict[str, Any]:
    """CHLO's fields, with those of a plain dot in a struct of their own."""
    for word in ("<", "dot_dimension_numbers", "="):
        parser.parse_characters(word)
    plain = parser.parse_optional_attribute() or DotDimensions(DotDimensions.parse_parameter(parser))
    if not isinstance(plain, DotDimensions):
        parser.raise_error("expected a #mhlo.dot")
    parser.parse_optional_punctuation(",")
    return plain.items() | RaggedDotDimensions.parse_fields(parser)


@cache
def _aliases() -> list[type[Attribute]]:
    shared: list[Any] = [kind for kind in ATTRIBUTES if kind.name.startswith("stablehlo.")]
    aliases = [_alias(kind.name.removeprefix("stablehlo."), kind, kind.parse_parameter) for kind in shared]
    return [*aliases, _alias("ragged_dot", RaggedDotDimensions, _parse_ragged_dot)]


class _Mhlo(OpenDialect):
    @property
    def attributes(self) -> Iterator[type[Attribute]]:
        return iter(_aliases())  # made on first use, to keep start-up short

    def find_op(self, name: str) -> type[Operation] | None:
        name = name.removeprefix("mhlo.")
        twin = OPS.get(_RENAMED.get(name, f"stablehlo.{name}"))
        return None if twin is None or name in _NAMESAKES else _reader(name, twin)


MHLO = _Mhlo("mhlo")
