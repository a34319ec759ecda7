"""Reads `loc(...)` as real files write it: deep, fused, and through aliases that are defined later."""

import re
from functools import cached_property
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Attribute
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ..dialects.core import limits
from ..dialects.core.xdsl_private import OpenParser, unchecked
from .lexer import Lexeme, Lexer

_ALIAS = re.compile(r"^[ \t]*(#[\w$-]+)\s*=(?=\s*loc\b)", re.MULTILINE)
_MOST_FRAMES = 8


class LocationParser(OpenParser):
    def __init__(self, ctx: Context, text: str, name: str) -> None:
        super().__init__(ctx, Lexer(Input(text, name)))
        self._text = text
        self._read_ahead: set[str] = set()
        self._has_read_ahead = False
        self._depth, self._deepest = 0, limits.limit("nesting")

    @property
    def pos(self) -> int:
        return cast(Lexeme, self.token).start

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > self._deepest:
            self.raise_error(limits.exceeded("nesting").message)

    @cached_property
    def _alias_definitions(self) -> dict[str, int]:
        return {match[1]: match.end() for match in _ALIAS.finditer(self._text)}

    def parse_location_body(self) -> builtin.LocationAttr:
        self._descend()
        token = self.token
        if token.kind == MLIRTokenKind.HASH_IDENT and token.text not in self.attribute_aliases:
            self._read_alias_ahead(token.text)
        if self.parse_optional_keyword("fused"):
            location = self._fused_location()
        elif token.text == "callsite":
            location = self._call_site()
        else:
            location = super().parse_location_body()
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
            frames.append(self.parse_location_body())
            self.parse_keyword("at")
        caller = self.parse_location_body()
        for _ in frames:
            self.parse_punctuation(")")
        while isinstance(caller, builtin.CallSiteLoc):
            frames.append(caller.callee)
            caller = caller.caller
        *frames, location = [*frames, caller][:_MOST_FRAMES]
        for frame in reversed(frames):
            location = unchecked(builtin.CallSiteLoc, callee=frame, caller=location)
        return cast(builtin.LocationAttr, location)

    def _fused_location(self) -> builtin.FusedLoc:
        metadata: Attribute = builtin.NoneAttr()
        if self.parse_optional_punctuation("<"):
            metadata = self.parse_attribute()
            self.parse_punctuation(">")
        parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self.parse_location_body)
        return builtin.FusedLoc(tuple(parts), metadata)

    def _read_alias_ahead(self, alias: str) -> None:
        """Files define locations last, each before its users. Read in that order, none recurses."""
        here = self.pos
        for name in [] if self._has_read_ahead else list(self._alias_definitions):
            self._has_read_ahead = True
            self._read_alias(name)
        self._read_alias(alias)
        self.resume_from(here)

    def _read_alias(self, alias: str) -> None:
        if alias not in self.attribute_aliases and alias in self._alias_definitions:
            self.resume_from(self._alias_definitions[alias])
            self.attribute_aliases[alias] = self.parse_attribute()
            self._read_ahead.add(alias)

    def parse_alias_definition(self) -> None:
        if (alias := self.token.text) in self._read_ahead:
            self._read_ahead.remove(alias)
            del self.attribute_aliases[alias]
        super().parse_alias_definition()
