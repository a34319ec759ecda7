"""The hashes behind TensorFlow's string buckets: FarmHash's Fingerprint64, and SipHash-2-4."""

from struct import Struct

import numpy as np

from ...dialects.core.types import Array

_MASK = (1 << 64) - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_half, _word, _two, _eight = (Struct(f"<{code}").unpack_from for code in ("I", "Q", "2Q", "8Q"))


def _rotate(value: int, shift: int) -> int:
    """To the right. Sums are masked only here and in `_fold`, where the high bits would matter."""
    value &= _MASK
    return value >> shift | value << 64 - shift


def _fold(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _mix(u: int, v: int, factor: int) -> int:
    return _fold((v ^ _fold((u ^ v) * factor)) * factor) * factor & _MASK


def _mix_four(a: int, b: int, c: int, d: int, seed: int, factor: int) -> tuple[int, int]:
    y = _rotate(a + b, 43) + _rotate(c, 30) + d
    return y, _mix(y, a + _rotate(b + seed, 18) + c, factor)


def _short(text: bytes, size: int, factor: int) -> int:
    if size >= 8:
        a, b = _word(text)[0] + _K2, _word(text, size - 8)[0]
        return _mix(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    if size >= 4:
        return _mix(size + (_half(text)[0] << 3), _half(text, size - 4)[0], factor)
    if size == 0:
        return _K2
    return _fold((text[0] + (text[size >> 1] << 8)) * _K2 ^ (size + (text[-1] << 2)) * _K0) * _K2 & _MASK


def _medium(text: bytes, size: int, factor: int) -> int:
    (a, b), (d, c) = _two(text), _two(text, size - 16)
    a *= _K1 if size <= 32 else _K2
    y, z = _mix_four(a, b, c * factor, d * _K2, _K2, factor)
    if size <= 32:
        return z
    (e, f), (g, h) = _two(text, 16), _two(text, size - 32)
    return _mix_four(e * factor, f, (y + g) * factor, (z + h) * factor, a, factor)[1]


def _weak(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    w, x, y, z = words
    total = a + w + x + y
    return total + z & _MASK, _rotate(b + a + w + z, 21) + _rotate(total, 44) + a + w & _MASK


def _long(text: bytes, size: int) -> int:
    y = 81 * _K1 + 113
    x, z = 81 * _K2 + _word(text)[0], _fold(y * _K2 + 113) * _K2
    v = w = (0, 0)
    factor, weight = _K1, 1
    whole_blocks = range(0, (size - 1) // 64 * 64, 64)
    for count, start in enumerate((*whole_blocks, size - 64)):
        if count == len(whole_blocks):  # the last 64 bytes, which may overlap the block before
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            tail = w[0] + (size - 1 & 63)
            v, w = (v[0] + tail, v[1]), (v[0] + 2 * tail, w[1])
        words = _eight(text, start)
        x = _rotate(x + y + v[0] + words[1], 37) * factor ^ w[1] * weight
        y = _rotate(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5]
        z = _rotate(z + w[0], 33) * factor
        v, w = _weak(words[:4], v[1] * factor, x + w[0]), _weak(words[4:], z + w[1], y + words[2])
        x, z = z, x
    return _mix(_mix(v[0], w[0], factor) + _fold(y) * _K0 + z, _mix(v[1], w[1], factor) + x, factor)


def fingerprint64(text: bytes) -> int:
    if (size := len(text)) > 64:
        return _long(text, size)
    return (_short if size <= 16 else _medium)(text, size, _K2 + 2 * size)


def fingerprint_pairs(first: Array, second: Array) -> Array:
    """TensorFlow's FingerprintCat64, for arrays of `uint64`."""
    factor = np.uint64(0xC6A4A7935BD1E995)

    def fold(x: Array) -> Array:
        return x ^ x >> 47

    return fold(fold((first ^ factor ^ fold(second * factor) * factor) * factor) * factor)


def siphash(text: bytes, key: tuple[int, ...]) -> int:
    seeds = (0x736F6D6570736575, 0x646F72616E646F6D, 0x6C7967656E657261, 0x7465646279746573)
    a, b, c, d = (seed ^ part & _MASK for seed, part in zip(seeds, key * 2))
    padded = text + bytes(7 - len(text) % 8) + bytes([len(text) & 0xFF])
    for start in range(0, len(padded) + 1, 8):
        is_last = start == len(padded)
        word = 0 if is_last else _word(padded, start)[0]
        c, d = c ^ 0xFF * is_last, d ^ word
        for _ in range(4 if is_last else 2):
            a, c = a + b, c + d
            a, b, d = _rotate(a, 32), _rotate(b, 51) ^ a, _rotate(d, 48) ^ c
            a, c = a + d, c + b
            b, c, d = _rotate(b, 47) ^ c, _rotate(c, 32), _rotate(d, 43) ^ a
        a = (a ^ word) & _MASK
    return (a ^ b ^ c ^ d) & _MASK
