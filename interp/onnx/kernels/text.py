"""Ops on the contents of strings, which are UTF-8."""

from collections.abc import Callable
from functools import cache

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core import limits
from ....dialects.core.errors import ExecutionError, Unsupported
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array
from ....dialects.onnx.lists import encoded, strings
from ...regex import compiled
from ...registry import Kernel, binder, kernel
from .values import chosen, expect


@kernel(onnx.StringConcat)
def string_concat(a: Array, b: Array) -> Array:
    return np.add(a, b, out=np.empty(np.broadcast_shapes(a.shape, b.shape), object))


@kernel(onnx.RegexFullMatch)
def regex_full_match(x: Array, *, pattern: str | bytes | None) -> Array:
    matches = map(compiled(encoded(pattern or b"")).fullmatch, x.flat)
    return np.fromiter((match is not None for match in matches), bool, x.size).reshape(x.shape)


@kernel(onnx.StringSplit)
def string_split(x: Array, *, delimiter: str | bytes | None, maxsplit: int | None) -> tuple[Array, Array]:
    separator, most = encoded(delimiter) if delimiter else None, -1 if maxsplit is None else maxsplit
    texts: list[bytes] = x.ravel().tolist()
    pieces = [(text if separator else text.strip()).split(separator, most) if text else [] for text in texts]
    counts = np.array(list(map(len, pieces)), np.int64)
    width = int(counts.max(initial=0))
    limits.enforce("tensor_bytes", 8 * x.size * width)
    padded = np.full((x.size, width), b"", object)
    padded[np.arange(width) < counts[:, None]] = strings(piece for row in pieces for piece in row)
    return padded.reshape(*x.shape, width), counts.reshape(x.shape)


@cache
def _lower(letter: str) -> str:
    return letter.lower()[0]


@cache
def _upper(letter: str) -> str:
    return next(each for each in (letter.upper(), letter.title(), letter) if len(each) == 1)


def _case_changer(action: str, locale: str) -> Callable[[bytes], bytes]:
    """One letter for one, whatever its neighbours: "ß" has no capital, and there is no final sigma."""
    in_ascii, of_letter = {"LOWER": (bytes.lower, _lower), "UPPER": (bytes.upper, _upper)}[action]
    if locale in ("C", "POSIX"):
        return in_ascii
    if locale.replace("-", "_").partition("_")[0].lower() in ("tr", "az"):
        raise Unsupported(f"the locale '{locale}' has its own cases of 'i', which are not supported")

    def change(text: bytes) -> bytes:
        try:
            return in_ascii(text) if text.isascii() else "".join(map(of_letter, text.decode())).encode()
        except UnicodeDecodeError:
            raise ExecutionError(f"{text!r} is not UTF-8") from None

    return change


@binder(onnx.StringNormalizer)
def string_normalizer(op: Operation) -> Kernel:
    given = attributes_of(op)
    action, locale = given["case_change_action"], given["locale"] or ""
    changes = chosen({"LOWER": True, "UPPER": True, "NONE": False}, "case_change_action", action)
    change = _case_changer(action, locale) if changes else bytes
    fold = _case_changer("LOWER", locale) if given["stopwords"] and not given["is_case_sensitive"] else bytes
    stopwords = set(map(fold, strings(given["stopwords"])))

    def normalize(x: Array) -> Array:
        expect(
            x.ndim and x.shape[:-1] in ((), (1,)), f"it takes the shape [C] or [1, C], not {list(x.shape)}"
        )
        kept = [change(text) for text in x.ravel().tolist() if fold(text) not in stopwords]
        kept = kept or ([b""] if stopwords else [])
        return strings(kept).reshape(*x.shape[:-1], len(kept))

    return normalize
