"""Which symbols an op names, at any depth of any of its attributes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Data, Operation, ParametrizedAttribute

from .packed_list import PackedList

_STRING = r'"((?:[^"\\]|\\.)*)"'
_STRING_OR_SYMBOL = re.compile(rf"@(?:([\w$.]+)|{_STRING})|{_STRING}")
_PLAIN = (
    *(builtin.StringAttr, builtin.IntegerAttr, builtin.FloatAttr, builtin.IntAttr, builtin.IntegerType),
    *(builtin.DenseArrayBase, builtin.DenseIntOrFPElementsAttr, builtin.NoneAttr),
)


@cache
def _may_hold_others(kind: type) -> bool:
    return issubclass(kind, Attribute | tuple | list | Mapping) and not issubclass(kind, _PLAIN)


def _may_name_one(attribute: Attribute) -> bool:
    if type(attribute) is builtin.ArrayAttr:  # most ops of a model have a list of names or of numbers
        items = attribute.data
        return not isinstance(items, PackedList) and any(map(_may_hold_others, map(type, items)))
    return _may_hold_others(type(attribute))


def _symbols(attribute: Attribute, guess: bool) -> Iterator[str]:
    pending: list[object] = [attribute]
    seen: dict[int, object] = {}  # aliases let a short text repeat one attribute without end
    while pending:
        if not _may_hold_others(type(found := pending.pop())) or id(found) in seen:
            continue
        seen[id(found)] = found
        if isinstance(found, tuple | list):
            pending += reversed(found)
        elif isinstance(found, builtin.SymbolRefAttr):
            yield found.root_reference.data
        elif isinstance(found, builtin.UnregisteredAttr):
            matches = _STRING_OR_SYMBOL.findall(found.value.data) if guess else ()
            yield from (bare or quoted for bare, quoted, _ in matches if bare or quoted)
        elif isinstance(found, ParametrizedAttribute):
            pending += reversed(found.parameters)
        elif isinstance(found, Data):
            pending.append(found.data)
        elif isinstance(found, Mapping):
            pending.append(list(found.values()))


def references(op: Operation, guess: bool = True) -> Iterator[tuple[str, str]]:
    """Each symbol in an op's own attributes, after the name of the attribute that has it.

    With `guess`, that includes what looks like one in the text of an attribute of an unknown dialect.
    """
    for key, attribute in (*op.properties.items(), *op.attributes.items()):
        if _may_name_one(attribute):
            yield from ((key, name) for name in _symbols(attribute, guess))


def symbols_defined_by(ops: Iterable[Operation]) -> set[str]:
    names = (op.get_attr_or_prop("sym_name") for op in ops)
    return {name.data for name in names if isinstance(name, builtin.StringAttr)}
