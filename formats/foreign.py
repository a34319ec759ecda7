"""What other tools write in dialects that nobody registered here."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from io import StringIO
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, UnregisteredAttr
from xdsl.ir import Attribute, BuiltinAttribute, Operation, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import IRDLOperation, irdl_attr_definition
from xdsl.printer import Printer

from ..dialects.core.dense import TensorAttr
from ..dialects.core.errors import LimitExceeded, Unsupported
from ..dialects.core.ops import Op
from ..dialects.core.structure import walk

_STRING_OR_ALIAS = re.compile(r'"(?:[^"\\]|\\.)*+"|[#!][\w$-]++(?![.<])')


def remedy(context: Context, name: str, form: str = "") -> str:
    """The end of an error about an op, a type or an attribute that is not registered."""
    if context.get_optional_dialect(dialect := name.partition(".")[0]) is not None:
        return f"passwright has the dialect '{dialect}', but not this part of it"
    carry = f"`opt --allow-unregistered-dialect` carries it along{form}"
    return f"the dialect '{dialect}' is unknown: {carry}, or `--load` a file that defines the dialect"


@irdl_attr_definition
class WithType(ParametrizedAttribute, BuiltinAttribute):
    """`#dialect.name<...> : type`, for which xDSL's unregistered attribute has no room."""

    name = "with_type"
    attribute: Attribute
    type: Attribute

    def print_builtin(self, printer: Printer) -> None:
        printer.print_list((self.attribute, self.type), printer.print_attribute, " : ")


class AliasSpeller(StringIO):
    """Aliases are not printed back, so in text that is kept unread they give way to what they stand for."""

    def __init__(self, aliases: Mapping[str, Attribute], most_characters: int) -> None:
        super().__init__()
        self._aliases, self._left = aliases, most_characters

    def write(self, text: str, /) -> int:
        self._left -= len(text)
        if self._left < 0:  # each alias can double the one before
            raise LimitExceeded("these aliases stand for too much text")
        return super().write(text)

    def spell_out(self, text: str) -> str:
        return _STRING_OR_ALIAS.sub(lambda match: self._spelled(match[0]), text)

    def _spelled(self, name: str) -> str:
        if name not in self._aliases:
            return name
        self.truncate(self.seek(0))
        Printer(self).print_attribute(self._aliases[name])
        return self.getvalue()


def _unread(
    attributes: Iterable[Attribute], seen: set[tuple[int, bool]], in_type: bool = False
) -> Iterator[str]:
    """Outside a type, a dictionary is a place for anybody's notes, so it is left out."""
    for each in attributes:
        if (id(each), in_type) in seen:
            continue
        seen.add((id(each), in_type))
        if isinstance(each, UnregisteredAttr):
            yield each.attr_name.data
        elif isinstance(each, ArrayAttr):
            yield from _unread(cast("ArrayAttr[Attribute]", each).data, seen, in_type)
        elif isinstance(each, DictionaryAttr) and in_type:
            yield from _unread(each.data.values(), seen, in_type)
        elif isinstance(each, ParametrizedAttribute) and not isinstance(each, TensorAttr):
            yield from _unread(each.parameters, seen, in_type or isinstance(each, TypeAttribute))


def _own_attributes(op: Operation) -> Mapping[str, Attribute]:
    declared: Collection[str] = ()
    if isinstance(op, Op):
        declared = op.definition.attribute_names
    elif isinstance(op, IRDLOperation):
        declared = op.get_irdl_definition().attributes
    return {key: value for key, value in op.attributes.items() if key in declared} | op.properties


def refuse_meaningful(module: ModuleOp, context: Context, carried: Collection[str]) -> None:
    """The attributes of these names were not understood, so they may be notes, but no part of what is computed."""
    seen: set[tuple[int, bool]] = set()
    for op in walk(module):
        arguments = (type for region in op.regions for block in region.blocks for type in block.arg_types)
        places: dict[str, Iterable[Attribute]] = {"in a type": (*op.result_types, *arguments)}
        places |= {f"in its '{key}'": [value] for key, value in _own_attributes(op).items()}
        for place, attributes in places.items():
            if name := next((name for name in _unread(attributes, seen) if name in carried), None):
                problem = f"the attribute #{name.rstrip('.')} is not registered, and {place} it may change the results"
                raise Unsupported(f"{problem}; {remedy(context, name)}", op)
