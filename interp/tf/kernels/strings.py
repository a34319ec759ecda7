"""Strings, which are object arrays of `bytes`."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core import limits
from ....dialects.core.types import Array, DType, Ints, view
from ....dialects.tf.definition import as_bytes
from ...regex import compiled
from ...registry import Kernel, binder, kernel
from ..fingerprint import fingerprint64, siphash
from ..regex import replacer
from ..resources import expect
from ..text import parse_numbers
from .variables import rows

_CHARACTER = re.compile(rb"[\x00-\xff][\x80-\xbf]*")
_CONTINUATIONS = bytes(range(0x80, 0xC0))


def listed(strings: Any) -> list[Any]:
    return np.asarray(strings, object).ravel().tolist()


def _scalar(string: Any, name: str) -> bytes:
    expect(np.ndim(np.asarray(string, object)) == 0, f"the {name} must be a scalar")
    return listed(string)[0]


def mapped(function: Callable[..., Any], *operands: Any, dtype: DTypeLike = object) -> Array:
    arrays = np.broadcast_arrays(*(np.asarray(operand, object) for operand in operands))
    return np.fromiter(map(function, *map(listed, arrays)), dtype, arrays[0].size).reshape(arrays[0].shape)


def flatten(groups: Sequence[Sequence[Any]], dtype: DTypeLike) -> tuple[Array, Array]:
    """The values of a ragged tensor, and its row splits."""
    return np.fromiter(chain.from_iterable(groups), dtype), np.cumsum([0, *map(len, groups)], dtype=np.int64)


def _on_strings(function: Kernel) -> Callable[[Operation], Kernel | None]:
    """Numbers go through the op's lowering instead."""
    return lambda op: function if view(op.operands[0].type).kind == "O" else None


# Every op that only moves strings about is lowered to these three.
binder(tf.Reshape)(_on_strings(lambda x, shape: np.asarray(x, object).reshape(np.ravel(shape).tolist())))
binder(tf.ConcatV2)(_on_strings(lambda *operands: np.concatenate(operands[:-1], int(operands[-1]))))
binder(tf.Gather)(_on_strings(rows))
binder(tf.Add, tf.AddV2)(_on_strings(lambda a, b: mapped(bytes.__add__, a, b)))
binder(tf.Equal)(_on_strings(lambda a, b: mapped(bytes.__eq__, a, b, dtype=np.bool_)))
binder(tf.NotEqual)(_on_strings(lambda a, b: mapped(bytes.__ne__, a, b, dtype=np.bool_)))


@kernel(tf.StringLower, tf.StringUpper)
def change_case(strings: Array, *, encoding: str, op: Operation) -> Array:
    method = "lower" if op.name == tf.StringLower.name else "upper"
    if not encoding:
        return mapped(getattr(bytes, method), strings)
    expect(encoding == "utf-8", f"the encoding must be '' or 'utf-8', not {encoding!r}")

    def change(text: bytes) -> bytes:
        # TensorFlow hands ICU a C string, which ends at the first NUL.
        return getattr(text.partition(b"\0")[0].decode(errors="replace"), method)().encode()

    return mapped(change, strings)


@kernel(tf.StringStrip)
def strip(strings: Array) -> Array:
    return mapped(bytes.strip, strings)


def _counts_bytes(unit: str) -> bool:
    expect(unit in ("BYTE", "UTF8_CHAR"), f"{unit!r} is not a unit")
    return unit == "BYTE"


@kernel(tf.StringLength)
def length(strings: Array, *, unit: str) -> Array:
    skipped = b"" if _counts_bytes(unit) else _CONTINUATIONS
    return mapped(lambda text: len(text.translate(None, skipped)), strings, dtype=np.int32)


@kernel(tf.Substr)
def substring(strings: Array, positions: Array, lengths: Array, *, unit: str) -> Array:
    expect(np.shape(positions) == np.shape(lengths), "the positions and the lengths must have one shape")
    counts_bytes = _counts_bytes(unit)

    def cut(text: bytes, position: int, count: int) -> bytes:
        units = text if counts_bytes else _CHARACTER.findall(text)
        expect(abs(position) <= len(units), f"the position {position} is outside {text!r}")
        if isinstance(units, bytes):
            return units[position:][: count if count >= 0 else None]
        # Only in bytes does a negative length reach to the end.
        expect(max(position, count) >= 0, "the position and the length are both negative")
        return b"".join(units[position:][: max(count, 0)])

    return mapped(cut, strings, positions, lengths)


@kernel(tf.StaticRegexReplace)
def static_replace(
    strings: Array, *, pattern: str | bytes, rewrite: str | bytes, replace_global: bool
) -> Array:
    return mapped(replacer(as_bytes(pattern), as_bytes(rewrite), replace_global), strings)


@kernel(tf.RegexReplace)
def replace(strings: Array, pattern: Array, rewrite: Array, *, replace_global: bool) -> Array:
    return mapped(replacer(_scalar(pattern, "pattern"), _scalar(rewrite, "rewrite"), replace_global), strings)


@kernel(tf.StaticRegexFullMatch)
def static_full_match(strings: Array, *, pattern: str | bytes) -> Array:
    matches = compiled(as_bytes(pattern)).fullmatch
    return mapped(lambda text: matches(text) is not None, strings, dtype=np.bool_)


@kernel(tf.RegexFullMatch)
def full_match(strings: Array, pattern: Array) -> Array:
    return static_full_match(strings, pattern=_scalar(pattern, "pattern"))


def _split(strings: Array, split: Callable[[bytes], Sequence[bytes]]) -> tuple[Array, Array, Array]:
    """The tokens of each string, as a sparse matrix: indices, values and shape."""
    expect(np.ndim(strings) == 1, "the input must be a vector")
    values, splits = flatten([split(text) for text in listed(strings)], object)
    counts = np.diff(splits)
    row = np.repeat(np.arange(len(counts), dtype=np.int64), counts)
    indices = np.stack([row, np.arange(len(values)) - splits[row]], axis=1)
    return indices, values, np.array([len(counts), counts.max(initial=0)], np.int64)


@kernel(tf.StringSplitV2)
def split_v2(strings: Array, separator: Array, *, maxsplit: int) -> tuple[Array, Array, Array]:
    mark = _scalar(separator, "separator") or None

    def split(text: bytes) -> list[bytes]:
        parts = text.split(mark, maxsplit) if maxsplit else [text]
        # After its last split on whitespace, TensorFlow keeps what is left even if that is nothing.
        return [*parts, b""] if mark is None and len(parts) == maxsplit else parts

    return _split(strings, split)


@kernel(tf.StringSplit)
def split_v1(strings: Array, delimiters: Array, *, skip_empty: bool) -> tuple[Array, Array, Array]:
    if not (marks := _scalar(delimiters, "delimiter")):
        return _split(strings, re.compile(b".", re.DOTALL).findall)
    split = re.compile(b"[%s]" % re.escape(marks)).split
    return _split(strings, lambda text: [part for part in split(text) if part or (text and not skip_empty)])


@kernel(tf.StringJoin)
def join(*operands: Array, separator: str | bytes) -> Array:
    expect(len({np.shape(operand) for operand in operands} - {()}) < 2, "the inputs' shapes differ")
    return mapped(lambda *parts: as_bytes(separator).join(parts), *operands)


@kernel(tf.ReduceJoin)
def reduce_join(strings: Array, axes: Array, *, keep_dims: bool, separator: str | bytes) -> Array:
    strings = np.asarray(strings, object)
    given: list[int] = np.ravel(axes).tolist()
    expect(all(-strings.ndim <= axis < strings.ndim for axis in given), f"the axes {given} are out of range")
    joined = [axis % strings.ndim for axis in reversed(given)]  # the first axis is joined first
    expect(len(set(joined)) == len(joined), f"the axes {given} repeat")
    kept = [axis for axis in range(strings.ndim) if axis not in joined]
    shape = [1 if axis in joined else n for axis, n in enumerate(strings.shape) if keep_dims or axis in kept]
    count = int(np.prod(shape))
    groups = strings.transpose(kept + joined).reshape(count, strings.size // max(count, 1))
    return np.fromiter(map(as_bytes(separator).join, groups), object).reshape(shape)


@kernel(tf.UnsortedSegmentJoin)
def segment_join(strings: Array, segments: Array, count: Array, *, separator: str | bytes) -> Array:
    fits = segments.ndim and strings.shape[: segments.ndim] == segments.shape
    expect(fits, "the segments must be shaped like the leading axes")
    limits.enforce("tensor_bytes", 64 * int(count) * math.prod(inner := strings.shape[segments.ndim :]))
    groups = np.fromiter(([] for _ in range(int(count) * math.prod(inner))), object).reshape(
        int(count), *inner
    )
    for group, text in zip(rows(groups, segments).flat, strings.flat):
        if group or text:  # empty strings at the start get no separator
            group.append(text)
    return mapped(as_bytes(separator).join, groups)


@kernel(tf.StringToNumber)
def to_number(strings: Array, *, result_dtype: DType) -> Array:
    return parse_numbers(listed(strings), result_dtype).reshape(np.shape(np.asarray(strings, object)))


def _buckets(strings: Array, hashed: Callable[[bytes], int], count: int) -> Array:
    expect(count > 0, "num_buckets must be positive")
    return mapped(lambda text: hashed(text) % count, strings, dtype=np.int64)


@kernel(tf.StringToHashBucketFast)
def fast_bucket(strings: Array, *, num_buckets: int) -> Array:
    return _buckets(strings, fingerprint64, num_buckets)


@kernel(tf.StringToHashBucketStrong)
def strong_bucket(strings: Array, *, num_buckets: int, key: Ints) -> Array:
    expect(len(key) == 2, "the key must have two elements")
    return _buckets(strings, lambda text: siphash(text, key), num_buckets)


def rows_of(values: list[Any], splits: Array) -> Iterable[list[Any]]:
    fits = splits.ndim == 1 and splits.size and splits[0] == 0 and splits[-1] == len(values)
    expect(fits and (np.diff(splits) >= 0).all(), "the splits do not divide the values into rows")
    return (values[start:stop] for start, stop in pairwise(splits.tolist()))


@kernel(tf.StringNGrams)
def ngrams(
    tokens: Array,
    splits: Array,
    *,
    separator: str | bytes,
    ngram_widths: Ints,
    left_pad: str | bytes,
    right_pad: str | bytes,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Array, Array]:
    expect(all(width > 0 for width in ngram_widths), "the widths must be positive")
    expect(np.ndim(tokens) == 1, "the tokens must be a vector")
    expect(ngram_widths or pad_width >= 0 or not preserve_short_sequences, "it needs a width to pad to")
    limits.enforce("tensor_bytes", max(ngram_widths, default=0) ** 2 * splits.size)

    def grams(row: list[bytes], width: int) -> list[bytes]:
        margin = width - 1 if pad_width < 0 else min(pad_width, width - 1)
        padded = [as_bytes(left_pad)] * margin + row + [as_bytes(right_pad)] * margin
        return [as_bytes(separator).join(padded[i : i + width]) for i in range(len(padded) - width + 1)]

    def of_row(row: list[bytes]) -> list[bytes]:
        found = [gram for width in ngram_widths for gram in grams(row, width)]
        is_short = row and not found and preserve_short_sequences
        return grams(row, len(row) + 2 * max(pad_width, 0)) if is_short else found

    if not tokens.size and not splits.any():
        return tokens, np.zeros_like(splits)
    values, new_splits = flatten([of_row(row) for row in rows_of(listed(tokens), splits)], object)
    return values, new_splits.astype(splits.dtype)
