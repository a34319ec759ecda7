"""Casts to and from strings. As in onnxruntime, a number is read as C reads it: up to what cannot be part of it."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import ExecutionError
from ....dialects.core.types import Array, kind_of
from ...registry import Kernel, binder
from .stand_in import may_be_strings, on_numbers
from .values import expect

_INTEGER = re.compile(rb"\s*([+-]?\d+)")
_FLOAT = re.compile(
    rb"\s*([+-]?(?:(0x)(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)(?:p[+-]?\d+)?|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|nan))",
    re.IGNORECASE,
)
_NOT_FINITE = {"nan": b"NaN", "inf": b"INF", "-inf": b"-INF"}


def _start(pattern: re.Pattern[bytes], text: bytes) -> re.Match[bytes]:
    if (match := pattern.match(text)) is None:
        raise ExecutionError(f"'{text.decode(errors='replace')}' is not a number")
    return match


def read_float(text: bytes) -> float:
    number, is_hexadecimal = _start(_FLOAT, text).groups()
    return float.fromhex(number.decode()) if is_hexadecimal else float(number)


def read_integer(text: bytes) -> int:
    return int(_start(_INTEGER, text)[1])


def _write_float(number: float) -> bytes:
    return b"%.8g" % number if math.isfinite(number) else _NOT_FINITE[str(number)]


def _each(function: Callable[[Any], Any], x: Array, dtype: DTypeLike) -> Array:
    return np.fromiter(map(function, np.ravel(x).tolist()), dtype, np.size(x)).reshape(np.shape(x))


def _written(x: Array) -> Array:
    if x.dtype == object:
        return x
    if kind_of(x.dtype) == "f":
        return _each(_write_float, x.astype(np.float64), object)
    return _each(b"%d".__mod__, x, object)


def _integers(x: Array, dtype: np.dtype) -> Array:
    """What does not fit a narrower type wraps around."""
    limit = 1 << (64 if kind_of(dtype) == "u" else 63)

    def bits(text: bytes) -> int:
        expect(-limit <= (number := read_integer(text)) < limit, f"{number} does not fit in 64 bits")
        return number % (1 << 64)

    return _each(bits, x, np.uint64).view(np.int64).astype(dtype)


@binder(onnx.Cast)
def cast_strings(op: Operation) -> Kernel | None:
    if may_be_strings(op.results[0]):
        return _written
    if not may_be_strings(op.operands[0]):
        return None
    if kind_of(dtype := Value(op.results[0]).dtype) != "f":
        return lambda x: _integers(x, dtype)
    narrow = on_numbers(op, np.float64)
    return lambda x: narrow(_each(read_float, x, np.float64))
