"""Numbers read from text, as TensorFlow reads them."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from ...dialects.core.errors import ExecutionError
from ...dialects.core.types import Array, DType

_HEXADECIMAL = re.compile(
    rb"\s*([-+]?)0x(?=\.?[\da-f])([\da-f]*)\.?([\da-f]*)(?:p([-+]?\d+))?\s*", re.IGNORECASE
)
_DECIMAL = re.compile(
    rb"\s*[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan(\(\w*\))?)\s*", re.IGNORECASE
)
_INTEGERS = {"i": re.compile(rb"\s*[-+]?\d+\s*"), "u": re.compile(rb"\s*\+?\d+\s*")}
_BELOW_HALF_AN_ULP = (1 << 28) - 1
"""The bits of a double that are 0 when it lies midway between two floats."""


def _refuse(text: bytes, dtype: DType) -> ExecutionError:
    return ExecutionError(f"{text!r} is not a number of type {dtype}")


def _double(text: bytes, dtype: DType) -> float:
    if _DECIMAL.fullmatch(text):
        return float(text.partition(b"(")[0])
    if not (match := _HEXADECIMAL.fullmatch(text)):
        raise _refuse(text, dtype)
    try:
        return float.fromhex(text.decode())
    except OverflowError:
        return float(match[1] + b"inf")


def _exact(text: bytes) -> Fraction:
    if not (match := _HEXADECIMAL.fullmatch(text)):
        return Fraction(Decimal(text.decode()))
    sign, whole, part, exponent = match.groups()
    return int(sign + whole + part, 16) * Fraction(2) ** (int(exponent or 0) - 4 * len(part))


def _floats(texts: Sequence[bytes], dtype: DType) -> Array:
    doubles = np.array([_double(text, dtype) for text in texts], np.float64)
    with np.errstate(over="ignore"):
        # Rounding twice would take a number that is only near a tie for the tie itself.
        is_tie = (doubles.view(np.int64) & _BELOW_HALF_AN_ULP == 0) & (doubles.astype(dtype) != doubles)
        for index in np.flatnonzero(is_tie & np.isfinite(doubles)).tolist():
            if (exact := _exact(texts[index])) != (near := float(doubles[index])):
                doubles[index] = math.nextafter(near, math.inf if exact > near else -math.inf)
        return doubles.astype(dtype)


def parse_numbers(texts: Sequence[bytes], dtype: DType) -> Array:
    if dtype.kind not in _INTEGERS:
        return _floats(texts, dtype)
    if (bad := next((text for text in texts if not _INTEGERS[dtype.kind].fullmatch(text)), None)) is not None:
        raise _refuse(bad, dtype)
    try:
        return np.array(list(map(int, texts)), dtype)
    except (OverflowError, ValueError) as error:
        raise ExecutionError(f"a number does not fit in {dtype}: {error}") from None
