"""onnxruntime's Tokenizer, with which scikit-learn's text pipelines begin."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from xdsl.ir import Operation

from ....dialects.core import limits
from ....dialects.core.errors import ExecutionError
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array
from ....dialects.onnx import microsoft
from ....dialects.onnx.lists import encoded, strings
from ...regex import compiled
from ...registry import Kernel, binder
from .values import expect


def _letters(text: bytes) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError:
        raise ExecutionError(f"{text!r} is not UTF-8") from None


def _after_letter(text: bytes, start: int) -> int:
    first = text[start] if start < len(text) else 0
    return start + 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)


def _matches(pattern: bytes, shortest: int, text: bytes) -> Iterator[bytes]:
    search, start = compiled(pattern, longest=True).search, 0
    while start <= len(text) and (match := search(text, start)):
        if len(_letters(match.group())) >= shortest:
            yield match.group()
            start = match.end()
        else:
            start = _after_letter(text, match.start())


def _between(pattern: bytes, text: bytes) -> Iterator[bytes]:
    """A separator that matches nothing takes one letter."""
    search, start = compiled(pattern, longest=True).search, 0
    while start <= len(text) and (match := search(text, start)):
        yield text[start : match.start()]
        start = match.end() if match.group() else _after_letter(text, match.start())
    yield text[start:]


@binder(microsoft.Tokenizer)
def tokenizer(op: Operation) -> Kernel:
    given = attributes_of(op)
    separators, pattern = strings(given["separators"]).tolist(), encoded(given["tokenexp"] or b"")
    shortest, marks = given["mincharnum"], 2 * bool(given["mark"])
    expect(separators or pattern, "it needs separators or a tokenexp")
    by_letter = separators == [b""] if separators else pattern == b"."
    expect(shortest == 1 if by_letter else shortest > 0, f"mincharnum cannot be {shortest}")

    def split(parts: list[bytes], separator: bytes) -> list[bytes]:
        pieces = (piece for part in parts for piece in _between(separator, part))
        return [piece for piece in pieces if len(_letters(piece)) >= shortest]

    def tokens(text: bytes) -> list[bytes]:
        letters = _letters(text)
        if by_letter:
            return [letter.encode() for letter in letters]
        return reduce(split, separators, [text]) if separators else list(_matches(pattern, shortest, text))

    def tokenize(x: Array) -> Array:
        expect(x.ndim in (1, 2), f"it takes the shape [C] or [N, C], not {list(x.shape)}")
        if not x.size:
            return np.empty((*x.shape[:-1], 0), object)
        rows = list(map(tokens, x.ravel().tolist()))
        width = max(map(len, rows))
        width += marks if width else 0
        limits.enforce("tensor_bytes", 8 * x.size * width)
        padded = np.full((x.size, width), encoded(given["pad_value"]), object)
        for place, row in zip(padded, rows if width else ()):
            place[: len(row) + marks] = [b"\x02", *row, b"\x03"] if marks else row
        return padded.reshape(*x.shape, width)

    return tokenize
