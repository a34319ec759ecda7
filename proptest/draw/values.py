"""Arrays that tend to expose a wrong rewrite."""

from functools import cache

import ml_dtypes
import numpy as np

from ...dialects.core.types import Array, DType, Ints, kind_of

STYLES = ("whole", "normal", "special", "mixed", "tiny", "large", "splat")
"""The first two are the moderate ones: finite, and near 1."""
MODERATE = STYLES[:2]
_SCALES = {"tiny": 0.01, "large": 100.0}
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
