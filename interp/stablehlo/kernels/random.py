"""Random numbers. The bit generators lay out their counters as XLA does, so that both give the same bits."""

import math
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core import limits
from ....dialects.core.errors import ExecutionError, Unsupported
from ....dialects.core.types import Array, DType, Ints, bit_width, kind_of, view
from ...registry import kernel
from .numerics import working_dtype


def _halves(x: Any) -> tuple[Array, Array]:
    words = np.atleast_1d(np.asarray(x, np.uint64))
    return words.astype(np.uint32), (words >> 32).astype(np.uint32)


def _threefry(key: int, counters: Array) -> tuple[Array, Array]:
    """Threefry-2x32 with 20 rounds."""
    low, high = _halves(key)
    keys, (a, b) = (low, high, low ^ high ^ 0x1BD11BDA), _halves(counters)
    a, b = a + low, b + high
    for step in range(1, 6):
        for turn in (13, 15, 26, 6) if step % 2 else (17, 29, 16, 24):
            a = a + b
            b = (b << turn | b >> 32 - turn) ^ a
        a, b = a + keys[step % 3], b + keys[(step + 1) % 3] + step
    return a, b


def _threefry_bits(state: list[int], shape: Ints, bits: int) -> tuple[list[int], Array]:
    key, start = state[:2]
    shape, axis = shape or (1,), 0
    drawn = list(shape)
    if bits < 64:  # a counter serves two neighbours along the first even axis, or else the longest
        axis = next((i for i, size in enumerate(shape) if size % 2 == 0), shape.index(max(shape)))
        drawn[axis] = -(-shape[axis] // 2)
    counters = np.arange(math.prod(drawn), dtype=np.uint64).reshape(drawn) + np.uint64(start)
    a, b = _threefry(key, counters)
    following = [key, (start + counters.size) % 2**64, *state[2:]]
    if bits == 64:
        return following, a | b.astype(np.uint64) << 32
    drawn[axis] *= 2
    return following, np.stack([a, b], axis + 1).reshape(drawn).take(range(shape[axis]), axis)


def _philox_bits(state: list[int], shape: Ints, bits: int) -> tuple[list[int], Array]:
    """Philox-4x32 with 10 rounds. With a state of two words, the key is also the counter's high word."""
    key, low, high = state if len(state) == 3 else (*state, state[0])
    words = math.prod(shape) * (2 if bits == 64 else 1)
    lows = np.arange(count := -(-words // 4), dtype=np.uint64) + np.uint64(low)
    a, b, c, d = *_halves(lows), *_halves(np.uint64(high) + (lows < low))
    first, second = _halves(key)
    for _ in range(10):
        (d_next, c_next), (b_next, a_next) = (
            _halves(a * np.uint64(0xD2511F53)),
            _halves(c * np.uint64(0xCD9E8D57)),
        )
        a, b, c, d = a_next ^ b ^ first, b_next, c_next ^ d ^ second, d_next
        first, second = first + 0x9E3779B9, second + 0xBB67AE85
    output = np.stack([a, b, c, d], 1).reshape(-1)[:words]
    carry, low = divmod(low + count, 2**64)
    return [key, low, (high + carry) % 2**64][: len(state)], output.view(np.uint64) if bits == 64 else output


@kernel("stablehlo.rng_bit_generator")
def rng_bit_generator(state: Array, *, rng_algorithm: str, op: Operation) -> tuple[Array, Array]:
    if kind_of(state.dtype) not in "iu" or state.nbytes not in (16, 24):
        raise Unsupported("the state must be two or three 64-bit words")
    output, words = view(op.results[1].type), np.ascontiguousarray(state).reshape(-1).view(np.uint64)
    generate = _threefry_bits if rng_algorithm == "THREE_FRY" else _philox_bits
    following, bits = generate(words.tolist(), output.shape, width := bit_width(output.dtype))
    bits = (bits & min(2**width - 1, np.iinfo(bits.dtype).max)).astype(f"u{output.dtype.itemsize}")
    new_state = np.array(following, np.uint64).view(state.dtype).reshape(state.shape)
    return new_state, bits.view(output.dtype).reshape(output.shape)


@kernel("stablehlo.rng")
def rng(a: Array, b: Array, shape: Array, *, rng_distribution: str, result_dtype: DType) -> Array:
    generator, size = np.random.default_rng(), shape.tolist()
    limits.enforce("tensor_bytes", 8 * math.prod(size))
    if rng_distribution == "NORMAL":
        return np.asarray(generator.normal(float(a), float(b), size)).astype(result_dtype)
    if not a < b:
        raise ExecutionError(f"the interval [{a}, {b}) is empty")
    if kind_of(result_dtype) != "f":
        return np.asarray(generator.integers(int(a), int(b), size, working_dtype(result_dtype))).astype(
            result_dtype
        )
    drawn = np.asarray(generator.uniform(float(a), float(b), size)).astype(result_dtype)
    return np.where(drawn < b, drawn, a)  # rounding may reach the excluded end
