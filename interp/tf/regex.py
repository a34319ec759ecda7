"""RE2's `Replace` and `GlobalReplace`. Its Python package has only Python's own rules for replacing."""

import re
from collections.abc import Callable
from typing import Any

from ..regex import compiled

_ESCAPE = re.compile(rb"\\(.?)", re.DOTALL)
_CHARACTER = re.compile(
    rb"""[\xc2-\xdf][\x80-\xbf] | (?:\xe0[\xa0-\xbf] | [\xe1-\xef][\x80-\xbf]) [\x80-\xbf]
    | (?:\xf0[\x90-\xbf] | [\xf1-\xf3][\x80-\xbf] | \xf4[\x80-\x8f]) [\x80-\xbf]{2} | .""",
    re.DOTALL | re.VERBOSE,
)
"""What RE2 steps over after an empty match: a code point, which may be a surrogate, or else one byte."""


def _template(rewrite: bytes) -> tuple[list[bytes | int], bool]:
    """Its texts and group numbers, as far as the first bad escape; and whether there is none."""
    first, *rest = _ESCAPE.split(rewrite)
    template: list[bytes | int] = [first]
    for escaped, text in zip(rest[::2], rest[1::2]):
        if not escaped.isdigit() and escaped != b"\\":
            return template, False
        template += [int(escaped) if escaped.isdigit() else escaped, text]
    return template, True


def replacer(pattern: bytes, rewrite: bytes, everywhere: bool) -> Callable[[bytes], bytes]:
    """TensorFlow does not check the rewrite, so a bad one is no error."""
    expression, (template, is_whole) = compiled(pattern), _template(rewrite)
    groups = [int(escaped) for escaped in _ESCAPE.findall(rewrite) if escaped.isdigit()]
    if max(groups, default=0) > expression.groups or not (is_whole or everywhere):
        return bytes

    def rewritten(match: Any) -> bytes:
        return b"".join(match[part] or b"" if isinstance(part, int) else part for part in template)

    def replace(text: bytes) -> bytes:
        parts: list[bytes] = []
        copied, start, last_end = 0, 0, -1
        while match := expression.search(text, start):
            first, end = match.span()
            if end != last_end:  # there is no empty match right after another match
                parts += text[copied:first], rewritten(match)
                copied = start = last_end = end
            if not everywhere or end == len(text):
                break
            if first == end and (character := _CHARACTER.match(text, end)):
                start = character.end()
        return b"".join(parts) + text[copied:]

    return replace
