"""xDSL's parser, mended where real files trip it."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue, TypeAttribute
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ..dialects.core.attributes import stock_dense
from ..dialects.core.context import multiverse
from ..dialects.core.dense import TensorAttr
from ..dialects.core.dense_syntax import from_blob, parse_dense
from ..dialects.core.locations import file_location, with_origin
from ..dialects.core.progress import count_op
from ..dialects.core.registry import REGISTRY
from ..dialects.core.sparse_syntax import parse_sparse
from ..dialects.core.types import kind_of, view
from ..dialects.core.xdsl_private import append, set_exact_name, unchecked
from .foreign import AliasSpeller, WithType, remedy
from .repeats import RememberingParser

_PLAIN_TENSOR = re.compile(r"<[0-9a-zA-Z?*]+>")
_RESOURCE = re.compile(r'([\w$.-]+|"[^"\n]*")\s*:\s*"0x([0-9a-fA-F]*)"')
EMPTY_BODY = " "
"""Stands for the nothing in `#dialect.name<>`, which xDSL cannot tell from `#dialect.name`."""
_MOST_SPELLED_OUT = 1 << 24
_OLD_NAMES = {
    "func": "func.func",
    "builtin.func": "func.func",
    "std.return": "func.return",
    "std.call": "func.call",
}
_OP_STARTS = (MLIRTokenKind.PERCENT_IDENT, MLIRTokenKind.BARE_IDENT, MLIRTokenKind.STRING_LIT)
_OLD_ELISION = re.compile(r'opaque<"[^"]*",\s*"0xDEADBEEF">')


class _Scope(dict[str, tuple[SSAValue, ...]]):
    """xDSL copies all visible names for each region, which is quadratic. We drop the new ones instead."""

    def copy(self) -> Self:
        return self


class Parser(RememberingParser):
    def __init__(self, ctx: Context, text: str, name: str, first_line: int = 1) -> None:
        super().__init__(ctx, text, name)
        self.ssa_values = _Scope()
        self._file = builtin.StringAttr(name)
        self._line, self._line_start, self._counted_to = first_line, 0, 0
        self._types: dict[str, TypeAttribute] = {}
        self._respellings: dict[str, list[tuple[str, str]]] = {}
        for written, pattern, meant in (each for dialect in REGISTRY for each in dialect.respellings):
            self._respellings.setdefault(written, []).append((pattern, meant))
        self._op_name = self.token
        self._speller = AliasSpeller(self.attribute_aliases, _MOST_SPELLED_OUT + 16 * len(text))

    def at_end(self) -> bool:
        return self.token.kind == MLIRTokenKind.EOF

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
        unknown = type(op.location) is builtin.UnknownLoc
        op.location = read_at if unknown else with_origin(read_at, op.location)
        return op

    def parse_block_body(self, block: Block) -> None:
        while self.token.kind in _OP_STARTS:
            append(block, self.parse_operation())

    def parse_result_names(self) -> list[tuple[Span, int]]:
        results = super().parse_result_names()
        self._op_name = self.token
        return results

    def op_named(self, name: str) -> type[Operation]:
        self.open_ops.append(name := _OLD_NAMES.get(name, name))
        for pattern, meant in self._respellings.get(name, ()):
            name = meant if re.compile(pattern).match(self._text, self.pos) else name
        found = self.ctx.get_optional_op(name, dialect_stack=self.open_dialects)
        is_custom = self._op_name.kind == MLIRTokenKind.BARE_IDENT
        if found is not None and not (is_custom and issubclass(found, builtin.UnregisteredOp)):
            return found
        form = f' in generic form, `"{name}"(...) : (...) -> ...`' if is_custom else ""
        advice = remedy(self.ctx, name, form) if "." in name else "its name lacks a dialect"
        return self.raise_error(f"this op is not registered; {advice}", self._op_name.span)

    def parse_named_attribute(self, attr_or_dialect_name: str, is_type: bool) -> Any:
        name, start = attr_or_dialect_name, self.pos
        if "." in name or self.token.text != "<":
            return super().parse_named_attribute(name, is_type)  # pyright: ignore[reportCallIssue, reportArgumentType]
        if self.ctx.get_optional_dialect(name) is None:  # its body can be any text
            kind = self._attribute_kind(f"{name}.", is_type)
            return self._with_type(kind(f"{name}.", is_type, True, self.parse_bracketed_text()))
        self.take_token()
        if (body := self.parse_optional_str_literal()) is None:
            self.resume_from(start)
            return super().parse_named_attribute(name, is_type)  # pyright: ignore[reportCallIssue, reportArgumentType]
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

    def parse_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: int | None
    ) -> Any:
        self._attribute_kind(attr_name, is_type)
        found = super().parse_attribute_body(attr_name, is_type, is_opaque, starting_opaque_pos)
        is_foreign = self.ctx.get_optional_dialect(attr_name.partition(".")[0]) is None
        return self._with_type(found) if is_foreign and isinstance(found, builtin.UnregisteredAttr) else found

    def _with_type(self, unread: builtin.UnregisteredAttr) -> Attribute:
        if unread.is_type.data or self.parse_optional_punctuation(":") is None:
            return unread
        return WithType(unread, self.parse_type())

    def parse_optional_region(
        self, arguments: Sequence[RememberingParser.Argument] | None = None
    ) -> Region | None:
        self._descend()
        visible = len(self.ssa_values)
        region = super().parse_optional_region(arguments)
        while len(self.ssa_values) > visible:
            self.ssa_values.popitem()
        self._depth -= 1
        return region

    def define_value(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super().define_value(name, values, span)
        # xDSL would read both `%x_1` and `%x_2` as `x`, and callers give a function's arguments by name.
        if self.open_ops[-1:] == ["func.func"] and isinstance(values[0], BlockArgument):
            set_exact_name(values[0], name if values[0].name_hint else None)

    def parse_optional_type(self) -> TypeAttribute | None:
        plain = self.token.text == "tensor" and _PLAIN_TENSOR.match(self._text, self.lexer.pos)
        if plain and (known := self._types.get(plain[0])):
            self.resume_from(plain.end())
            return known
        self._descend()
        type = super().parse_optional_type()
        self._depth -= 1
        if plain and type is not None:
            self._types[plain[0]] = type
        return type

    def parse_optional_attribute(self) -> Attribute | None:
        self._descend()
        match self.token.text:
            case "dense":
                attribute = self._dense(*parse_dense(self))
            case "[":
                items = self.parse_comma_separated_list(self.Delimiter.SQUARE, self.parse_attribute)
                attribute = unchecked(builtin.ArrayAttr, data=tuple(items))
            case text if self.token.kind is MLIRTokenKind.STRING_LIT and "\\" not in text:
                self.take_token()
                attribute = unchecked(builtin.StringAttr, data=text[1:-1])
            case "sparse":
                attribute = parse_sparse(self)
            case "dense_resource":
                attribute = self._dense_resource()
            case "opaque" if elided := _OLD_ELISION.match(self._text, self.pos):
                self.resume_from(elided.end())
                self.parse_punctuation(":")
                attribute = self._attribute_from(
                    f"dense_resource<__elided__> : {self.parse_type()}", elided.start()
                )
            case _:
                attribute = super().parse_optional_attribute()
        self._depth -= 1
        return attribute

    def _dense(self, array: Any, type: Attribute) -> Attribute:
        prefix = self.open_dialects[-1]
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
        self.take_token()
        with self.in_angle_brackets():
            key = self.expect(self.parse_optional_identifier_or_str_literal, "expected a resource name")
        self.parse_punctuation(":")
        type = view(self.parse_type())
        if key not in self._resources or not type.is_static or type.known_dtype is None:
            # Elided weights: the module opens and prints, and running it says what is missing.
            self.resume_from(start)
            return self.expect(super().parse_optional_attribute, "expected dense_resource")
        first, last = self._resources[key]
        try:  # the first four bytes give the alignment
            array = from_blob(bytes.fromhex(self._text[first + 8 : last]), type.shape, type.dtype)
        except ValueError as error:
            self.raise_error(f"resource '{key}' does not fit {type}: {error}", start)
        return self._dense(array, type.attribute)

    def parse_file_metadata(self) -> None:
        # `_resources` has read what we need from it.
        if (end := self._text.find("#-}", self.pos)) < 0:
            self.raise_error("this '{-#' is not closed")
        self.resume_from(end + 3)

    def parse_bracketed_text(self) -> str:
        return self._speller.spell_out(super().parse_bracketed_text()) or EMPTY_BODY
