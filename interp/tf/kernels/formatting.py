"""Tensors and their elements, written as text."""

import math
import re
from typing import Any

import numpy as np

from ....dialects import tf
from ....dialects.core import limits
from ....dialects.core.errors import Unsupported
from ....dialects.core.types import Array, kind_of
from ....dialects.tf.definition import as_bytes
from ...registry import kernel
from ..resources import expect
from .strings import mapped

_SPECIAL = re.compile(rb"""[\x00-\x1f\x7f"'\\]""")
_ESCAPES = {b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t", b'"': rb"\"", b"'": rb"\'", b"\\": rb"\\"}
_DIGITS = {np.dtype(np.float32): (6, 9), np.dtype(np.float64): (15, 17)}
"""A float has the first number of digits if those read back as it, and otherwise the second."""


def _printf(number: float, flag: str, width: int, conversion: str) -> bytes:
    """Unlike Python, C shows the sign of a NaN, and pads only finite numbers with zeros."""
    if math.isfinite(number):
        return f"%{flag}*{conversion}".encode() % (width, number)
    text = f"%{flag.strip('0')}*f".encode() % (width, math.copysign(math.inf, number))
    return text.replace(b"inf", b"nan") if math.isnan(number) else text


def _element(value: Any) -> bytes:
    if isinstance(value, bytes):
        return b'"%s"' % _SPECIAL.sub(lambda match: _ESCAPES.get(match[0], b"\\%03o" % match[0][0]), value)
    if (kind := kind_of(value.dtype)) == "f":
        value = value if value.dtype in _DIGITS else np.float32(value)
        short, long = (_printf(float(value), "", 0, f".{digits}g") for digits in _DIGITS[value.dtype])
        return short if value.dtype.type(float(short)) == value else long
    if kind not in "biu":
        raise Unsupported(f"formatting {value.dtype} is not supported")
    return b"%d" % int(value)


def _summary(array: Array, edge: int, depth: int = 1) -> bytes:
    """Each axis shows `edge` items at either end."""
    if array.dtype == np.bool_ and not edge:
        return b""
    if array.ndim == 0:
        return _element(array[()]) if edge else b"..."
    count, gap = len(array), b"\n" * (array.ndim - 1) + b" " * depth if array.ndim > 1 else b" "
    if count and not edge:
        return b"[%s...]" % gap
    shown = [*range(edge), None, *range(count - edge, count)] if 2 * edge < count else range(count)
    return b"[%s]" % gap.join(
        b"..." if i is None else _summary(array[i, ...], edge, depth + 1) for i in shown
    )


@kernel(tf.StringFormat)
def string_format(
    *tensors: Array,
    strtemplate: str | bytes,
    template: str | bytes | None = None,
    placeholder: str | bytes,
    summarize: int,
) -> Array:
    """The dialect declares `strtemplate`, but TensorFlow's importer fills in the kernel's `template`."""
    pieces = as_bytes(strtemplate if template is None else template).split(as_bytes(placeholder))
    expect(len(pieces) == len(tensors) + 1, "the template needs one placeholder for each input")
    summaries = [
        _summary(x, x.size if summarize < 0 else min(summarize, x.size)) for x in map(np.asarray, tensors)
    ]
    return np.array(b"".join(map(bytes.__add__, pieces, [*summaries, b""])), object)


@kernel(tf.AsString)
def as_string(
    values: Array, *, precision: int, scientific: bool, shortest: bool, width: int, fill: str
) -> Array:
    kind, width = "O" if isinstance(values, bytes) else kind_of(values.dtype), max(width, 0)
    expect(fill in ("", " ", "0", "+", "-", "#"), f"{fill!r} is not one of printf's flags")
    expect(not (scientific and shortest), "it cannot be both scientific and shortest")
    expect(kind in "fcO" or not (scientific or shortest or precision >= 0), "only floats have a precision")
    limits.enforce("tensor_bytes", max(width, precision) * np.size(values))
    digits = f".{precision}" if precision >= 0 else ""
    conversion = digits + ("g" if shortest else "e" if scientific else "f")

    def write(value: Any) -> bytes:
        match kind:
            case "b":
                return b"true" if value else b"false"
            case "O":
                return f"%{fill}*{digits}s".encode() % (width, value) if width else value
            case "i" | "u":  # what has no sign gets no room for one
                return f"%{fill if kind == 'i' else fill.strip('+ ')}*d".encode() % (width, value)
            case "c":
                return b"(%s,%s)" % tuple(
                    _printf(x, fill, width, conversion) for x in (value.real, value.imag)
                )
            case _:
                return _printf(value, fill, width, conversion)

    return mapped(write, values.astype(np.float64) if kind == "f" else values)
