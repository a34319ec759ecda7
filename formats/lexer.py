"""xDSL's MLIR lexer, with the common tokens read by one regular expression."""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind, StringLiteral

from ..dialects.core.dense_syntax import unquote

NAME = r"(?:[0-9]+|[a-zA-Z$._-][a-zA-Z0-9$._-]*)"
_STRING = r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"'
_TOKEN = re.compile(
    rf"""(?:\s++|//[^\n\r]*+)*+(?:
    (?P<PUNCTUATION>[:,()\[\]<>=}}?*]|->|\{{(?!-\#))
    |(?P<PERCENT_IDENT>%{NAME})
    |(?P<BARE_IDENT>[a-zA-Z_][a-zA-Z0-9_$.]*)
    |(?P<FLOAT_LIT>[0-9]+\.[0-9]*(?:[eE][+-]?[0-9]+)?)
    |(?P<INTEGER_LIT>0x[0-9a-fA-F]+|[0-9]{{1,400}})
    |(?P<STRING_LIT>{_STRING})
    |(?P<AT_IDENT>@{_STRING})
    |(?P<OTHER>))""",
    re.VERBOSE | re.ASCII,
)
_KINDS = {kind.name: kind for kind in MLIRTokenKind} | {kind.value: kind for kind in MLIRTokenKind}


class Lexeme(Token[MLIRTokenKind, str]):
    """Most tokens are only compared, so the span is made when it is asked for."""

    __slots__ = ("kind", "source", "start", "text")

    def __init__(self, kind: MLIRTokenKind, text: str, start: int, source: Input[str]) -> None:
        self.kind, self.start, self.source = kind, start, source
        self.text = text  # pyright: ignore[reportAttributeAccessIssue, reportIncompatibleMethodOverride]

    @property
    def span(self) -> Span[str]:  # pyright: ignore[reportIncompatibleVariableOverride]
        make = StringLiteral if self.text[:1] == '"' else Span
        return make(self.start, self.start + len(self.text), self.source)


def _is_text(literal: str) -> bool:
    try:
        unquote(literal).decode()
    except UnicodeDecodeError:
        return False
    return True


class Lexer(MLIRLexer):
    def lex(self) -> Token[MLIRTokenKind, str]:
        match = _TOKEN.match(self.input.content, self.pos)
        assert match is not None and match.lastgroup is not None
        group = match.lastgroup
        start, self.pos = match.span(group)
        if group == "OTHER":
            return self._lex_rare()
        text = match[group]
        # xDSL takes any escaped non-ASCII string for bytes, so a printed name would not read back.
        if "\\" in text and not _is_text(text.removeprefix("@")):
            if group == "AT_IDENT":
                raise ParseError(Span(start, self.pos, self.input), "a symbol name must be UTF-8")
            group = "BYTES_LIT"
        return Lexeme(_KINDS[text if group == "PUNCTUATION" else group], text, start, self.input)

    def _lex_rare(self) -> Token[MLIRTokenKind, str]:
        here, ahead = Span(self.pos, self.pos + 1, self.input), self.input.content[self.pos : self.pos + 2]
        # xDSL's pattern for strings takes exponential time on one that is not closed.
        if ahead.startswith(('"', '@"')):
            raise ParseError(here, "this string is not closed, or has a bad escape")
        if not ahead[:1].isascii():
            raise ParseError(here, f"unexpected character {ahead[0]!r}")
        token = super().lex()
        return Lexeme(token.kind, token.text, token.span.start, self.input)
