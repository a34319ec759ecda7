"""Stateless random ops. They give the numbers of TensorFlow's CPU kernels, which draw from Philox 4x32-10.

A word has 32 bits, but is held in a `ui64`, where products fit.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core.builder import Value, constant, region
from ....dialects.core.errors import check, require
from ....dialects.core.types import Array, DType, limits_of
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, pick, reshape
from .guards import guard
from .shapes import result_dtype, scalar, vector

_U64, _WORD = np.uint64, 0xFFFFFFFF
_MULTIPLIERS, _KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)
_SEEDS_KEY = 0x02461E29_3EC8F720
_PHILOX, _ANY_ALGORITHM = 1, 3
_TRUNCATED_TRIES = 24
"""Draws for each group of up to four results. The chance that they are too few is below 1e-24."""


def _high(x: Value) -> Value:
    return hlo.shift_right_logical(x, 32)


def _joined(words: Value) -> Value:
    """Each pair along the last axis as one number, the low word first."""
    return pick(words, -1, 0) | hlo.shift_left(pick(words, -1, 1), 32)


def _repeated(count: int, step: Callable[..., list[Value]], *state: Value) -> Sequence[Value]:
    """`step` takes the number of the iteration, and then the state."""

    def goes_on(index: Value, *_: Value) -> list[Value]:
        return [index < count]

    def body(index: Value, *state: Value) -> list[Value]:
        return [index + 1, *step(index, *state)]

    start = constant(0)
    types = [value.type for value in (start, *state)]
    regions = [region(types, each, hlo.VOCABULARY) for each in (goes_on, body)]
    return hlo.while_.many(start, *state, regions=regions, result=types)[1:]


class _Stream(NamedTuple):
    key: Value
    low: Value
    high: Value
    """The halves of the counter. All three are scalars."""

    def blocks(self, offsets: Value) -> Value:
        """Four words for each offset from the counter, along a new last axis."""
        low = self.low + cast(reshape(offsets, [offsets.type.size]), _U64)
        counter = arrays.stack([low, self.high + cast(low < self.low, _U64)], 0)
        even, odd = counter & _WORD, _high(counter)
        key = reshape(arrays.stack([self.key & _WORD, _high(self.key)]), [2, 1])
        multipliers, steps = (constant([[a], [b]], _U64) for a, b in (_MULTIPLIERS, _KEY_STEPS))

        def one_round(_: Value, even: Value, odd: Value, key: Value) -> list[Value]:
            products = hlo.reverse(even * multipliers, dimensions=[0])
            return [hlo.xor(hlo.xor(_high(products), odd), key), products & _WORD, (key + steps) & _WORD]

        even, odd, _ = _repeated(10, one_round, even, odd, key)
        return reshape(arrays.transpose(arrays.stack([even, odd]), [1, 0, 2]), [*offsets.shape, 4])

    def words(self, count: int, width: int) -> Value:
        """The first `count` rows of `width` words."""
        flat = reshape(blocks := self.blocks(arrays.iota([(count * width + 3) // 4], 0)), [blocks.type.size])
        return reshape(arrays.take(flat, arrays.iota([count * width], 0)), [count, width])


def _seeded(seed: Value) -> _Stream:
    check(seed.kind == "i", problem := "a seed is two integers")
    arrays.assume_same(seed.shape, [2], problem)
    halves = hlo.bitcast_convert(cast(seed, np.int64), result=seed.type.with_element(_U64))
    scrambler = _Stream(constant(_SEEDS_KEY, _U64), pick(halves, 0, 0), pick(halves, 0, 1))
    mixed = _joined(reshape(scrambler.blocks(constant(0)), [2, 2]))
    return _Stream(pick(mixed, 0, 0), constant(0, _U64), pick(mixed, 0, 1))


def _stream(operands: Sequence[Value]) -> _Stream:
    """From a seed, or from a key, a counter and an algorithm."""
    if len(operands) == 1:
        return _seeded(operands[0])
    key, counter, algorithm = operands
    check(
        key.shape == (1,) and counter.rank == 1 and counter.shape[0] >= 2,
        "it needs a key and a counter of two",
    )
    check(algorithm.shape == (), "its algorithm must be a scalar")
    is_philox = arrays.compare(algorithm, "EQ", _PHILOX) | arrays.compare(algorithm, "EQ", _ANY_ALGORITHM)
    require(is_philox.constant is None or is_philox.constant, problem := "its algorithm is not Philox")
    guard(is_philox, problem)
    return _Stream(pick(key, 0, 0), pick(counter, 0, 0), pick(counter, 0, 1))


@rule(tf.StatelessRandomGetAlg)
def tf_random_algorithm() -> Value:
    return constant(_PHILOX, np.int32)


@rule(tf.StatelessRandomGetKeyCounter, tf.StatelessRandomGetKeyCounterAlg)
def tf_random_key(seed: Value, *, op: Operation) -> list[Value]:
    key, *counter = _seeded(seed)
    return [reshape(key, [1]), arrays.stack(counter), constant(_PHILOX, np.int32)][: len(op.results)]


def _width(dtype: DType) -> int:
    """The words for one number."""
    return 2 if dtype.itemsize == 8 else 1


def _fractions(words: Value, dtype: DType) -> Value:
    """In [0, 1), from the low bits of the words along the last axis."""
    bits = (
        _joined(hlo.reverse(words, dimensions=[words.rank - 1])) if _width(dtype) == 2 else pick(words, -1, 0)
    )
    digits = int(limits_of(dtype).nmant)
    return cast(bits & (1 << digits) - 1, dtype) * 2.0**-digits


def _gaussians(words: Value, dtype: DType) -> Value:
    """Box and Muller's pair for each row of words."""
    pairs = _fractions(reshape(words, [words.shape[0], 2, _width(dtype)]), dtype)
    radius = hlo.sqrt(hlo.log(hlo.maximum(pick(pairs, 1, 0), 1e-7)) * -2.0)
    angle = cast(cast(pick(pairs, 1, 1), np.float64) * (2 * math.pi), dtype)
    return arrays.stack([hlo.sine(angle) * radius, hlo.cosine(angle) * radius])


def _working(dtype: DType) -> DType:
    return np.dtype(np.float64 if dtype.itemsize == 8 else np.float32)


def _uniform(stream: _Stream, count: int, dtype: DType) -> Value:
    return _fractions(stream.words(count, _width(dtype)), dtype)


def _normal(stream: _Stream, count: int, dtype: DType) -> Value:
    return _gaussians(stream.words((count + 1) // 2, 2 * _width(dtype)), _working(dtype))


def _truncated(stream: _Stream, count: int, dtype: DType) -> Value:
    """Each group of results has a stretch of the stream, of which it keeps the first draws within ±2."""
    group, tries = 4 // _width(dtype), _TRUNCATED_TRIES
    grid = [(count + group - 1) // group, tries // group]
    blocks = stream.blocks(arrays.iota(grid, 0) * (64 * group) + arrays.iota(grid, 1))
    pairs = _gaussians(reshape(blocks, [grid[0] * tries // 2, 2 * _width(dtype)]), _working(dtype))
    draws = reshape(pairs, [grid[0], 1, tries])
    is_kept = hlo.abs(draws) < 2.0
    ranks = arrays.cumulative(hlo.add, cast(is_kept, np.int32), 2, exclusive=True)
    is_chosen = is_kept & arrays.compare(ranks, "EQ", arrays.iota([grid[0], group, tries], 1, np.int32))
    return arrays.reduce(hlo.add, arrays.where(is_chosen, draws, 0), 2)


def _bits(stream: _Stream, count: int, dtype: DType) -> Value:
    words = stream.words(count, _width(dtype))
    return _joined(words) if _width(dtype) == 2 else cast(pick(words, 1, 0), np.uint32)


def _as(x: Value, dtype: DType) -> Value:
    return hlo.bitcast_convert(x, result=x.type.with_element(dtype))


_DRAWS: dict[str, Callable[[_Stream, int, DType], Value]] = {
    "StatelessRandomUniform": _uniform,
    "StatelessRandomNormal": _normal,
    "StatelessTruncatedNormal": _truncated,
    "StatelessRandomUniformFullInt": lambda stream, count, dtype: _as(_bits(stream, count, dtype), dtype),
}


def _sizes(shape: Array) -> list[int]:
    for size in (sizes := vector(shape)):
        arrays.assume_between(0, size, None, "a size must not be negative")
    return sizes


@rule(*(getattr(tf, name + version) for name in _DRAWS for version in ("", "V2")))
def tf_random(shape: Array, *seed: Value, op: Operation) -> Value:
    dtype, count = result_dtype(op), math.prod(sizes := _sizes(shape))
    drawn = _DRAWS[op.name.removeprefix("tf.").removesuffix("V2")](_stream(seed), count, dtype)
    if drawn.rank > 1:  # the last group may have spare ones
        drawn = arrays.take(reshape(drawn, [drawn.type.size]), arrays.iota([count], 0))
    return reshape(cast(drawn, dtype), sizes)


@rule(tf.StatelessRandomUniformInt, tf.StatelessRandomUniformIntV2)
def tf_random_integers(shape: Array, *operands: Value) -> Value:
    *seed, low, high = operands
    check(low.shape == high.shape == (), "its bounds must be scalars")
    bits = _bits(_stream(seed), count := math.prod(sizes := _sizes(shape)), low.dtype)
    guard((low < high) | (arrays.sizes(count) < 1), "the lower bound must be below the upper")
    start = _as(low, bits.dtype)
    return reshape(_as(start + hlo.remainder(bits, _as(high, bits.dtype) - start), low.dtype), sizes)


@rule(tf.StatelessMultinomial)
def tf_random_categories(logits: Value, samples: Array, seed: Value, *, op: Operation) -> Value:
    """As TensorFlow draws on one thread. With several, its numbers depend on how it shares out the rows."""
    check(logits.rank == 2, "the logits must be a matrix")
    arrays.assume_between(1, logits.shape[1], None, "it needs a class")
    arrays.assume_between(0, count := scalar(samples), None, "the number of samples is negative")
    rows, wide = logits.shape[0], cast(logits, np.float64)
    finite = arrays.where(hlo.is_finite(wide), wide, -math.inf)
    weights = hlo.exponential(finite - arrays.reduce(hlo.maximum, finite, 1, keepdims=True))
    totals = arrays.cumulative(hlo.add, arrays.where(hlo.is_finite(wide), weights, 0), 1, exclusive=False)
    shares = reshape(_uniform(_seeded(seed), rows * count, np.dtype(np.float64)), [rows, count])
    targets = shares * arrays.reduce(hlo.maximum, totals, 1, keepdims=True)
    return tf.UpperBound(totals, targets, result=targets.type.with_element(result_dtype(op)))


@rule(tf.StatelessShuffle)
def tf_shuffle(x: Value, *seed: Value) -> Value:
    """Fisher and Yates's: each row in turn changes places with one that is not before it."""
    stream = _stream(seed)
    if not x.rank or x.shape[0] < 2:
        return x
    order = arrays.iota([count := x.shape[0]], 0)
    partners = order + hlo.remainder(cast(pick(stream.words(count, 1), 1, 0), np.int64), count - order)

    def swap(step: Value, order: Value) -> list[Value]:
        other = arrays.row(partners, 0, step)
        half = arrays.with_row(order, 0, step, arrays.row(order, 0, other))
        return [arrays.with_row(half, 0, other, arrays.row(order, 0, step))]

    [order] = _repeated(count - 1, swap, order)
    return tf.Gather(x, order) if x.kind == "O" else arrays.take(x, order)
