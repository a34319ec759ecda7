"""Arrays that tend to expose a wrong rewrite."""

import math
from collections.abc import Sequence
from functools import cache

import ml_dtypes
import numpy as np

from ...dialects.core.types import Array, DType, Ints, bit_width, kind_of

STYLES = ("whole", "normal", "special", "mixed", "tiny", "large", "splat")
"""The first two are the moderate ones: finite, and near 1."""
MODERATE = STYLES[:2]
_SIGNS, _STEPS = np.array([1, 1, 1, -1]), np.array([0, 0, 1, -1])
_SCALES = {"tiny": 0.01, "large": 100.0}
_ORDINARY = (5, 6, 7, 9, 10, 12, 15, 16, 31, 32, 100, 127, 128, 255, 256, 1000, 65535, -3, -4, -7, -128)
_FRACTIONS = (4, 8, 0.25, 0.125, 0.1, 1.5, 6, 10, -2, 1e-3, 1e-5, 1e-12, 1e4)
"""Constants that are not `notable`, for the rules that take any power of two, or any but those."""
_PLAIN_WORDS = ("a", "", "b", "ab", "Ab c", "a,b,,c", "12", "-3", "0.5")
_ODD_WORDS = (
    " ",
    " a  b ",
    "a\tb\n",
    "aaa",
    "É ß",
    "日本語",
    "😀",
    "1e3",
    "+7",
    "nan",
    "-inf",
    "9" * 20,
    "a.b*",
)


@cache
def notable(dtype: DType, moderate: bool = False, extremes: bool = False) -> Array:
    """Values that rewrites single out, or trip over; the plainest first."""
    kind = kind_of(dtype)
    if kind == "b":
        return np.array([True, False])
    if kind == "O":
        return np.array([word.encode() for word in _PLAIN_WORDS + _ODD_WORDS * (not moderate)], object)
    if kind in "iu":
        bounds = ml_dtypes.iinfo(dtype)
        numbers = [1, 0, 2, -1, 3, 4, -2] + ([] if moderate else [bounds.max, bounds.min, bounds.bits, 8])
        return np.array([n for n in numbers if bounds.min <= n <= bounds.max], object).astype(dtype)
    info = ml_dtypes.finfo(dtype)
    numbers = [1.0, 0.0, 2.0, -1.0, 0.5, 3.0, -0.5, 2.5]
    if not moderate:
        # The square of `huge` overflows and a sum of a few does not: any reordering may move that edge.
        huge = float(info.max) ** 0.6
        numbers += [
            -0.0,
            np.inf,
            -np.inf,
            np.nan,
            1e-9,
            1.0001,
            100.0,
            -110.0,
            1000.0,
            -1000.0,
            huge,
            -1 / huge,
        ]
    if extremes:
        numbers += [float(info.max), float(info.min), float(info.smallest_subnormal), 1 + float(info.eps)]
    with np.errstate(all="ignore"):
        return np.array(numbers).astype(dtype)


@cache
def ordinary(dtype: DType) -> Array:
    return held(_FRACTIONS if kind_of(dtype) in "fc" else _ORDINARY, dtype)


def held(numbers: Sequence[float], dtype: DType) -> Array:
    """Those of the numbers that the type has, or can round."""
    if kind_of(dtype) in "iu":
        low, high = _range_of(dtype)
        return np.array([int(n) for n in numbers if low <= n <= high and n == int(n)], object).astype(dtype)
    with np.errstate(all="ignore"):
        return np.array(numbers if kind_of(dtype) in "fc" else []).astype(dtype)


@cache
def _range_of(dtype: DType) -> tuple[int, int]:
    bounds = ml_dtypes.iinfo(dtype)
    return int(bounds.min), int(bounds.max)


def scaled(shape: Ints, dtype: DType, scale: float, rng: np.random.Generator, moderate: bool) -> Array:
    """Floats of about this size, or integers of any."""
    if kind_of(dtype) == "f":
        with np.errstate(all="ignore"):
            return np.asarray(rng.standard_normal(shape) * scale).astype(dtype)
    if kind_of(dtype) not in "iu" or moderate:
        return sample(shape, dtype, "normal", rng)
    bits = bit_width(dtype)
    unused = 64 - bits + (rng.integers(bits) if rng.random() < 0.5 else 0)
    words = rng.bit_generator.random_raw(shape).view(np.int64 if kind_of(dtype) == "i" else np.uint64)
    return np.asarray(words >> int(unused)).astype(dtype)


def near(shape: Ints, dtype: DType, numbers: Sequence[float], rng: np.random.Generator) -> Array:
    """These numbers, their negatives, and their neighbours: a rewrite may be wrong only at its own bounds."""
    if kind_of(dtype) not in "iuf" or not (options := held(numbers, dtype)).size:
        return sample(shape, dtype, "mixed", rng)
    picks = (rng.random((3, math.prod(shape))) * [[options.size], [4], [4]]).astype(np.intp)
    signs, steps = _SIGNS[picks[1]].astype(dtype), _STEPS[picks[2]].astype(dtype)
    with np.errstate(all="ignore"):
        return (options[picks[0]] * signs + steps).reshape(shape)


def sample(shape: Ints, dtype: DType, style: str, rng: np.random.Generator, extremes: bool = False) -> Array:
    kind = kind_of(dtype)
    if kind == "c":
        result = np.empty(shape, dtype)
        result.real, result.imag = (
            sample(shape, np.real(result).dtype, style, rng, extremes) for _ in range(2)
        )
        return result
    if kind in "bO" or style in ("special", "splat"):
        options = notable(dtype, style in MODERATE, extremes)
        return options[
            np.broadcast_to(rng.integers(len(options), size=() if style == "splat" else shape), shape), ...
        ].copy()
    if style == "whole" or (kind != "f" and style != "large"):
        numbers = rng.integers(0 if kind == "u" else -3, 4, shape)
    else:
        numbers = rng.standard_normal(shape) * _SCALES.get(style, 1.0)
    usual = np.asarray(numbers, np.float64 if kind == "f" else np.int64).astype(dtype)
    if style != "mixed":
        return usual
    return np.where(rng.random(shape) < 0.25, sample(shape, dtype, "special", rng, extremes), usual)


def sample_within(shape: Ints, dtype: DType, bounds: tuple[float, float], rng: np.random.Generator) -> Array:
    """From the first bound up to, but not including, the second."""
    numbers = np.asarray(rng.uniform(*bounds, shape))
    return np.asarray(numbers if kind_of(dtype) in "fc" else np.floor(numbers).astype(np.int64)).astype(dtype)
