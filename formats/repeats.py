"""A model says the same things over and over. What has been read once is looked up, and not read again.

Text is remembered only after the ordinary parser has read exactly that text, so no pattern here defines syntax.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from xdsl.context import Context
from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Operation, SSAValue

from ..dialects.core.ops import Op
from ..dialects.core.xdsl_private import clone, new_op, operand_values, set_exact_name, unchecked
from .lexer import NAME
from .location_parser import LocationParser

_T = TypeVar("_T")
_LONGEST = 2000
"""Longer text holds weights, which do not repeat."""


def _bracketed(depth: int) -> str:
    inner = f"|{_bracketed(depth - 1)}" if depth else ""
    return rf'[(\[{{<](?:[^"()\[\]{{}}<>\n]++|"[^"\n]*+"{inner})*+[)\]}}>]'


_ENTRY = re.compile(rf'(?:[^"()\[\]{{}}<>,\n]++|"[^"\n]*+"|{_bracketed(3)})++(?=[,}}])')
_SIGNATURE = re.compile(rf"{_bracketed(3)} -> (?:{_bracketed(3)}|tensor{_bracketed(2)})")
_LOCATION = re.compile(rf"loc{_bracketed(2)}")
_KEY = re.compile(r"[{ ]([\w.]+) = (\[?)$")
_LINE = re.compile(rf"%({NAME})(?::([1-9][0-9]?))? = ([^\n\v\f]*+)\n\s*+(?=%)", re.ASCII)
_OPERAND = re.compile(rf"%({NAME}(?:#[0-9]{{1,9}})?)", re.ASCII)


@dataclass(frozen=True, slots=True)
class _Model:
    """An op, for the lines that differ from its line only in the names of values, in labels and in their location."""

    op: Operation
    name: str
    """As it was written."""
    order: Sequence[int]
    """For each operand, which of the line's names gives it."""
    operand_types: Sequence[Attribute]
    result_types: Sequence[Attribute]
    strings: Sequence[tuple[int, str]]
    """Those that a line must have too, each with its place."""
    labels: Sequence[tuple[int, str, bool]]
    """The places of those that only name the op, each with its attribute and whether that is a list."""


class RememberingParser(LocationParser):
    def __init__(self, ctx: Context, text: str, name: str) -> None:
        super().__init__(ctx, text, name)
        self.open_ops: list[str] = []
        """The names of the ops being read, outermost first."""
        self._stretches: dict[tuple[str, str, str], object] = {}
        self._models: dict[Hashable, _Model] = {}
        self._last_op_at = self._last_location_at = -1

    def _remembered(self, pattern: re.Pattern[str], parse: Callable[[], _T]) -> _T:
        start = self.pos
        if (match := pattern.match(self._text, start, start + _LONGEST)) is None:
            return parse()
        key = pattern.pattern, self.open_dialects[-1], match[0]
        if (known := self._stretches.get(key)) is not None:
            self.resume_from(match.end())
            return cast(_T, known)
        found = parse()
        if self.pos >= match.end() and not self._text[match.end() : self.pos].strip():
            self._stretches[key] = found
        return found

    def parse_entry(self) -> tuple[str, Attribute]:
        return self._remembered(_ENTRY, super().parse_entry)

    def parse_function_type(self) -> builtin.FunctionType:
        return self._remembered(_SIGNATURE, super().parse_function_type)

    def parse_optional_location(self) -> builtin.LocationAttr | None:
        if self.token.text != "loc":
            return None
        self._last_location_at = self.pos
        return self._remembered(_LOCATION, super().parse_optional_location)

    def parse_operation(self) -> Operation:
        start = self._last_op_at = self.pos
        # The next line begins with a result, so this op cannot go on there.
        if (line := _LINE.match(self._text, start, start + _LONGEST)) is None:
            return super().parse_operation()
        body, located, _ = line[3].partition(" loc(")
        quoted = [body] if "\\" in body else body.split('"')
        pieces, end = _OPERAND.split('"'.join(quoted[::2])), line.start(3) + len(body)
        generic_name = quoted[1] if len(quoted) > 1 and not quoted[0] else ""
        key = (self.open_dialects[-1], line[2], len(quoted), generic_name, *pieces[::2])
        values = list(map(self._named, pieces[1::2]))
        if (model := self._models.get(key)) is not None and (
            op := self._copy(model, values, quoted, line[1])
        ):
            self.open_ops.append(model.name)
            self._resume_after(op, line, end if located else None)
            return op
        op = super().parse_operation()
        is_that_line = self.pos == line.end() and self._last_op_at == start
        if is_that_line and (not located or self._last_location_at == end + 1) and _can_be_copied(op, values):
            order = list(map(values.index, operand_values(op)))
            self._models[key] = _Model(
                op, self.open_ops[-1], order, op.operand_types, op.result_types, *_strings(op, quoted)
            )
        return op

    def _resume_after(self, op: Operation, line: re.Match[str], location_at: int | None) -> None:
        if location_at is not None:
            text = self._text[location_at + 1 : line.end(3)]
            if (known := self._stretches.get((_LOCATION.pattern, self.open_dialects[-1], text))) is None:
                self.resume_from(location_at)
                op.location = self.parse_optional_location() or op.location
                return
            op.location = cast(builtin.LocationAttr, known)
        self.resume_from(line.end())

    def _named(self, name: str) -> SSAValue | None:
        name, _, index = name.partition("#")
        values, number = self.ssa_values.get(name, ()), int(index or 0)
        return values[number] if number < len(values) else None

    def _copy(
        self, model: _Model, values: list[SSAValue | None], quoted: list[str], name: str
    ) -> Operation | None:
        """None if anything is amiss or unusual: the ordinary parser then deals with it."""
        operands: list[SSAValue] = []
        for index, wanted in zip(model.order, model.operand_types):
            if (value := values[index]) is None or not (value.type is wanted or value.type == wanted):
                return None
            operands.append(value)
        for index, text in model.strings:
            if quoted[index] != text:
                return None
        if name in self.ssa_values or name in self.forward_ssa_references:
            return None
        first = model.op
        if first.regions:  # they were implied, as by `applies`
            op = clone(first, dict(zip(operand_values(first), operands)))
            op.location = builtin.UnknownLoc()
        else:
            op = new_op(type(first), operands, model.result_types, first.properties, first.attributes)
        for index, key, is_list in model.labels:
            op.attributes[key] = _label(quoted[index], is_list)
        self.ssa_values[name] = tuple(op.results)
        if (hint := None if name[0].isdigit() else SSAValue.extract_valid_name(name)) or first.regions:
            for result in op.results:
                set_exact_name(result, hint)
        return op


def _can_be_copied(op: Operation, values: list[SSAValue | None]) -> bool:
    """Another's op may be read with an eye on more than its text, so only ours are copied."""
    operands = operand_values(op)
    is_plain = isinstance(op, Op | func.CallOp) and not op.successors
    return is_plain and len(operands) == len(set(values)) == len(values) and set(operands) == set(values)


def _label(text: str, is_list: bool) -> Attribute:
    string = unchecked(builtin.StringAttr, data=text)
    return unchecked(builtin.ArrayAttr, data=(string,)) if is_list else string


def _strings(op: Operation, quoted: list[str]) -> tuple[list[tuple[int, str]], list[tuple[int, str, bool]]]:
    """The line's strings in two kinds, as `_Model` has them. The odd items of `quoted` are the strings."""
    strings: list[tuple[int, str]] = []
    labels: list[tuple[int, str, bool]] = []
    is_label = getattr(getattr(op, "definition", None), "is_label", None)
    for index in range(1, len(quoted), 2):
        entry = is_label and _KEY.search(quoted[index - 1])
        is_own = entry and is_label and is_label(entry[1]) and '"'.join(quoted).count(entry[1]) == 1
        if entry and is_own and op.attributes.get(entry[1]) == _label(quoted[index], bool(entry[2])):
            labels.append((index, entry[1], bool(entry[2])))
        else:
            strings.append((index, quoted[index]))
    return strings, labels
