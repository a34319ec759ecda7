"""Values as JSON, Python and NumPy spell them."""

import ast
import cmath
import json
import re
from typing import Any

from ..dialects.core.errors import InvalidInput

_REAL = r"(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?|nan))"
_TOKEN = re.compile(
    rf"""\s*+(?:
    (?P<number>[-+]?{_REAL}(?:j|\s*[-+]{_REAL}j)?(?![\w.+-]))  # NumPy pads a real part with spaces
    |(?P<string>b?(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'))
    |(?P<word>\w++|\.\.\.|\S)
    )""",
    re.VERBOSE | re.DOTALL,
)
_REPR = re.compile(
    r"(?:np\.|numpy\.)?array\((.*?)(?:,\s*(?:shape=\([\d, ]*\)|dtype=[^,()]+(?:\(\w+\))?))*\)", re.DOTALL
)
_WORDS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_DEEPEST = 64


def _number(text: str) -> complex:
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    number = complex("".join(text.split())) if text.endswith("j") else float(text)
    if cmath.isinf(number) and "inf" not in text.lower():
        raise InvalidInput(f"{text} is too large for any type")
    return number


def _string(text: str) -> str | bytes:
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text)


def _value(tokens: list[re.Match[str]], depth: int) -> Any:
    """Takes the value's tokens from the end of the list."""
    token = tokens.pop()
    if (word := token["word"]) is None:
        return _number(token["number"]) if token["number"] else _string(token["string"])
    if word == "...":
        raise InvalidInput("NumPy left out elements where this literal has '...': save the array as .npy")
    if word not in _CLOSERS or depth > _DEEPEST:
        return _WORDS[word]
    items: list[Any] = []
    has_comma = False
    while tokens[-1]["word"] != _CLOSERS[word]:
        items.append(_value(tokens, depth + 1))
        if word == "{":
            if tokens.pop()["word"] != ":":
                raise ValueError(word)
            items[-1] = items[-1], _value(tokens, depth + 1)
        if tokens[-1]["word"] == ",":
            has_comma = bool(tokens.pop())
    tokens.pop()
    if word == "(" and len(items) == 1 and not has_comma:  # as Python prints a complex number
        return items[0]
    return dict(items) if word == "{" else items


def parse_literal(text: str) -> Any:
    """Nested lists. Commas may be left out. Raises `ValueError` if the text is no literal."""
    wrapped = _REPR.fullmatch(text.strip())
    tokens = list(_TOKEN.finditer(wrapped[1] if wrapped else text))[::-1]
    try:
        value = _value(tokens, 0)
    except (LookupError, SyntaxError, TypeError):
        raise ValueError(text) from None
    if tokens:
        raise ValueError(text)
    return value
