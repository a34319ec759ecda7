"""xDSL's parser, mended where real files trip it."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Attribute, BlockArgument, Operation, Region, SSAValue, TypeAttribute
from xdsl.parser import Parser as XdslParser
from xdsl.parser import ParserState
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ..dialects.core import limits
from ..dialects.core.attributes import stock_dense
from ..dialects.core.context import multiverse
from ..dialects.core.dense import TensorAttr
from ..dialects.core.dense_syntax import from_blob, parse_dense
from ..dialects.core.locations import file_location, with_origin
from ..dialects.core.progress import count_op
from ..dialects.core.registry import REGISTRY
from ..dialects.core.sparse_syntax import parse_sparse
from ..dialects.core.types import kind_of, view
from ..dialects.core.xdsl_private import unchecked
from .foreign import AliasSpeller, WithType, remedy
from .lexer import Lexer

_PLAIN_TENSOR = re.compile(r"<[0-9a-zA-Z?*]+>")
_ALIAS = re.compile(r"^[ \t]*(#[\w$-]+)\s*=(?=\s*loc\b)", re.MULTILINE)
_RESOURCE = re.compile(r'([\w$.-]+|"[^"\n]*")\s*:\s*"0x([0-9a-fA-F]*)"')
EMPTY_BODY = " "
"""Stands for the nothing in `#dialect.name<>`, which xDSL cannot tell from `#dialect.name`."""
_MOST_FRAMES = 8
_MOST_SPELLED_OUT = 1 << 24
_OLD_NAMES = {
    "func": "func.func",
    "builtin.func": "func.func",
    "std.return": "func.return",
    "std.call": "func.call",
}
_OLD_ELISION = re.compile(r'opaque<"[^"]*",\s*"0xDEADBEEF">')


class _Scope(dict[str, tuple[SSAValue, ...]]):
    """xDSL copies all visible names for each region, which is quadratic. We drop the new ones instead."""

    def copy(self) -> Self:
        return self


class Parser(XdslParser):
    def __init__(self, ctx: Context, text: str, name: str, first_line: int = 1) -> None:
        super().__init__(ctx, "", name)
        self._parser_state = ParserState(Lexer(Input(text, name)))
        self.ssa_values = _Scope()
        self.open_ops: list[str] = []
        """The names of the ops being read, outermost first."""
        self._text, self._file = text, builtin.StringAttr(name)
        self._line, self._line_start, self._counted_to = first_line, 0, 0
        self._types: dict[str, TypeAttribute] = {}
        self._respellings: dict[str, list[tuple[str, str]]] = {}
        for written, pattern, meant in (each for dialect in REGISTRY for each in dialect.respellings):
            self._respellings.setdefault(written, []).append((pattern, meant))
        self._read_ahead: set[str] = set()
        self._has_read_ahead = False
        self._op_name = self._current_token
        self._speller = AliasSpeller(self.attribute_aliases, _MOST_SPELLED_OUT + 16 * len(text))
        self._depth, self._deepest = 0, limits.limit("nesting")

    def at_end(self) -> bool:
        return self._current_token.kind == MLIRTokenKind.EOF

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > self._deepest:
            self.raise_error(limits.exceeded("nesting").message)

    def parse_operation(self) -> Operation:
        start = self.pos
        if newlines := self._text.count("\n", self._counted_to, start):
            self._line += newlines
            self._line_start = self._text.rfind("\n", 0, start) + 1
        self._counted_to = start
        read_at = file_location(self._file, self._line, start - self._line_start + 1)
        op = super().parse_operation()
        self.open_ops.pop()
        count_op()
        unknown = isinstance(op.location, builtin.UnknownLoc)
        op.location = read_at if unknown else with_origin(read_at, op.location)
        return op

    def _parse_op_result_list(self) -> list[tuple[Span, int]]:
        results = super()._parse_op_result_list()
        self._op_name = self._current_token
        return results

    def _get_op_by_name(self, name: str) -> type[Operation]:
        self.open_ops.append(name := _OLD_NAMES.get(name, name))
        for pattern, meant in self._respellings.get(name, ()):
            name = meant if re.compile(pattern).match(self._text, self.pos) else name
        found = self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack)
        is_custom = self._op_name.kind == MLIRTokenKind.BARE_IDENT
        if found is not None and not (is_custom and issubclass(found, builtin.UnregisteredOp)):
            return found
        form = f' in generic form, `"{name}"(...) : (...) -> ...`' if is_custom else ""
        advice = remedy(self.ctx, name, form) if "." in name else "its name lacks a dialect"
        return self.raise_error(f"this op is not registered; {advice}", self._op_name.span)

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: bool) -> Any:
        name, start = attr_or_dialect_name, self.pos
        if "." in name or self._current_token.text != "<":
            return super()._parse_extended_type_or_attribute(name, is_type)  # pyright: ignore[reportCallIssue, reportArgumentType]
        if self.ctx.get_optional_dialect(name) is None:  # its body can be any text
            kind = self._attribute_kind(f"{name}.", is_type)
            return self._with_type(kind(f"{name}.", is_type, True, self._parse_dialect_symbol_body()))
        self._consume_token()
        if (body := self.parse_optional_str_literal()) is None:
            self._resume_from(start)
            return super()._parse_extended_type_or_attribute(name, is_type)  # pyright: ignore[reportCallIssue, reportArgumentType]
        self.parse_punctuation(">")
        return self._attribute_from(f"{'!' if is_type else '#'}{name}<{body}>", start)

    def _attribute_from(self, text: str, position: int) -> Attribute:
        """Read today's spelling of what stands at `position` in an older one."""
        try:
            inner = Parser(self.ctx, text, self._file.data)
            inner._depth, inner._speller, inner.attribute_aliases = (
                self._depth,
                self._speller,
                self.attribute_aliases,
            )
            attribute = inner.parse_attribute()
            return attribute if inner.at_end() else inner.raise_error("unexpected text after the attribute")
        except ParseError as error:
            self.raise_error(error.msg, position)

    def _attribute_kind(self, name: str, is_type: bool) -> Any:
        if found := self.ctx.get_optional_type(name) if is_type else self.ctx.get_optional_attr(name):
            return found
        what = f"{'type !' if is_type else 'attribute #'}{name.rstrip('.')}"
        return self.raise_error(f"the {what} is not registered; {remedy(self.ctx, name)}")

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: int | None
    ) -> Any:
        self._attribute_kind(attr_name, is_type)
        found = super()._parse_dialect_type_or_attribute_body(
            attr_name, is_type, is_opaque, starting_opaque_pos
        )
        is_foreign = self.ctx.get_optional_dialect(attr_name.partition(".")[0]) is None
        return self._with_type(found) if is_foreign and isinstance(found, builtin.UnregisteredAttr) else found

    def _with_type(self, unread: builtin.UnregisteredAttr) -> Attribute:
        if unread.is_type.data or self.parse_optional_punctuation(":") is None:
            return unread
        return WithType(unread, self.parse_type())

    def parse_optional_region(self, arguments: Sequence[XdslParser.Argument] | None = None) -> Region | None:
        self._descend()
        visible = len(self.ssa_values)
        region = super().parse_optional_region(arguments)
        while len(self.ssa_values) > visible:
            self.ssa_values.popitem()
        self._depth -= 1
        return region

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)
        # xDSL would read both `%x_1` and `%x_2` as `x`, and callers give a function's arguments by name.
        if self.open_ops[-1:] == ["func.func"] and isinstance(values[0], BlockArgument):
            values[0]._name = name if values[0].name_hint else None

    def parse_optional_type(self) -> TypeAttribute | None:
        plain = self._current_token.text == "tensor" and _PLAIN_TENSOR.match(self._text, self.lexer.pos)
        if plain and (known := self._types.get(plain[0])):
            self._resume_from(plain.end())
            return known
        self._descend()
        type = super().parse_optional_type()
        self._depth -= 1
        if plain and type is not None:
            self._types[plain[0]] = type
        return type

    def parse_optional_attribute(self) -> Attribute | None:
        self._descend()
        match self._current_token.text:
            case "dense":
                attribute = self._dense(*parse_dense(self))
            case "sparse":
                attribute = parse_sparse(self)
            case "dense_resource":
                attribute = self._dense_resource()
            case "opaque" if elided := _OLD_ELISION.match(self._text, self.pos):
                self._resume_from(elided.end())
                self.parse_punctuation(":")
                attribute = self._attribute_from(
                    f"dense_resource<__elided__> : {self.parse_type()}", elided.start()
                )
            case _:
                attribute = super().parse_optional_attribute()
        self._depth -= 1
        return attribute

    def _dense(self, array: Any, type: Attribute) -> Attribute:
        prefix = self._parser_state.dialect_stack[-1]
        if (dialect := REGISTRY.find(prefix)) is not None:
            foreign = dialect.is_stock
        else:
            foreign = prefix not in ("builtin", "func") and prefix in multiverse().all_dialects
        if isinstance(type, builtin.TensorType) and (not foreign or kind_of(array.dtype) == "O"):
            return TensorAttr(array, type)
        # xDSL's own dialects accept only xDSL's attribute.
        assert isinstance(type, builtin.TensorType | builtin.VectorType | builtin.MemRefType)
        return stock_dense(array, type)

    @cached_property
    def _resources(self) -> dict[str, tuple[int, int]]:
        start = self._text.rfind("{-#")
        found = _RESOURCE.finditer(self._text, start) if start >= 0 else ()
        return {match[1].strip('"'): match.span(2) for match in found}

    def _dense_resource(self) -> Attribute:
        start = self.pos
        self._consume_token()
        with self.in_angle_brackets():
            key = self.expect(self.parse_optional_identifier_or_str_literal, "expected a resource name")
        self.parse_punctuation(":")
        type = view(self.parse_type())
        if key not in self._resources or not type.is_static or type.known_dtype is None:
            # Elided weights: the module opens and prints, and running it says what is missing.
            self._resume_from(start)
            return self.expect(super().parse_optional_attribute, "expected dense_resource")
        first, last = self._resources[key]
        try:  # the first four bytes give the alignment
            array = from_blob(bytes.fromhex(self._text[first + 8 : last]), type.shape, type.dtype)
        except ValueError as error:
            self.raise_error(f"resource '{key}' does not fit {type}: {error}", start)
        return self._dense(array, type.attribute)

    def _parse_file_metadata_dictionary(self) -> None:
        # `_resources` has read what we need from it.
        if (end := self._text.find("#-}", self.pos)) < 0:
            self.raise_error("this '{-#' is not closed")
        self._resume_from(end + 3)

    def _parse_dialect_symbol_body(self) -> str:
        return self._speller.spell_out(super()._parse_dialect_symbol_body()) or EMPTY_BODY

    @cached_property
    def _alias_definitions(self) -> dict[str, int]:
        return {match[1]: match.end() for match in _ALIAS.finditer(self._text)}

    def _parse_location(self) -> builtin.LocationAttr:
        self._descend()
        token = self._current_token
        if token.kind == MLIRTokenKind.HASH_IDENT and token.text not in self.attribute_aliases:
            self._read_alias_ahead(token.text)
        if self.parse_optional_keyword("fused"):
            location = self._fused_location()
        elif token.text == "callsite":
            location = self._call_site()
        else:
            location = super()._parse_location()
            if isinstance(location, builtin.FileLineColLoc) and self.parse_optional_keyword("to"):
                self.parse_optional_integer()  # xDSL has no ranges, so the start stands for one
                self.parse_punctuation(":")
                self.parse_integer()
        self._depth -= 1
        return location

    def _call_site(self) -> builtin.LocationAttr:
        """JAX writes a call site for each Python frame, too deep to print. The innermost ones are kept."""
        frames: list[Any] = []
        while self.parse_optional_keyword("callsite"):
            self.parse_punctuation("(")
            frames.append(self._parse_location())
            self.parse_keyword("at")
        caller = self._parse_location()
        for _ in frames:
            self.parse_punctuation(")")
        while isinstance(caller, builtin.CallSiteLoc):
            frames.append(caller.callee)
            caller = caller.caller
        *frames, location = [*frames, caller][:_MOST_FRAMES]
        for frame in reversed(frames):
            location = unchecked(builtin.CallSiteLoc, callee=frame, caller=location)
        return location

    def _fused_location(self) -> builtin.FusedLoc:
        metadata: Attribute = builtin.NoneAttr()
        if self.parse_optional_punctuation("<"):
            metadata = self.parse_attribute()
            self.parse_punctuation(">")
        parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
        return builtin.FusedLoc(tuple(parts), metadata)

    def _read_alias_ahead(self, alias: str) -> None:
        """Files define locations last, each before its users. Read in that order, none recurses."""
        here = self.pos
        for name in [] if self._has_read_ahead else list(self._alias_definitions):
            self._has_read_ahead = True
            self._read_alias(name)
        self._read_alias(alias)
        self._resume_from(here)

    def _read_alias(self, alias: str) -> None:
        if alias not in self.attribute_aliases and alias in self._alias_definitions:
            self._resume_from(self._alias_definitions[alias])
            self.attribute_aliases[alias] = self.parse_attribute()
            self._read_ahead.add(alias)

    def _parse_alias_def(self) -> None:
        if (alias := self._current_token.text) in self._read_ahead:
            self._read_ahead.remove(alias)
            del self.attribute_aliases[alias]
        super()._parse_alias_def()
