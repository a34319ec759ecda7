"""onnxruntime's MurmurHash3, the 32-bit one."""

import numpy as np

from ....dialects.core.types import Array
from ....dialects.onnx import microsoft
from ...registry import kernel


def _rotated(x: Array, bits: int) -> Array:
    return x << bits | x >> 32 - bits


def _scrambled(word: Array) -> Array:
    return _rotated(word * 0xCC9E2D51, 15) * 0x1B873593


def _hashes(keys: list[bytes], seed: int) -> Array:
    """Of keys that have one length."""
    length = len(keys[0])
    words = np.frombuffer(b"".join(key + bytes(4 - length % 4) for key in keys), "<u4").reshape(len(keys), -1)
    state = np.full(len(keys), seed % (1 << 32), np.uint32)
    for index in range(length // 4):
        state = _rotated(state ^ _scrambled(words[:, index]), 13) * 5 + 0xE6546B64
    state = state ^ _scrambled(words[:, -1]) ^ length
    state = (state ^ state >> 16) * 0x85EBCA6B
    state = (state ^ state >> 13) * 0xC2B2AE35
    return state ^ state >> 16


@kernel(microsoft.MurmurHash3)
def murmur_hash(x: Array, *, seed: int, positive: int) -> Array:
    flat = np.ravel(x)
    keys: list[bytes] = (flat if x.dtype == object else flat.view(f"V{x.itemsize}")).tolist()
    lengths, hashes = np.array([len(key) for key in keys], np.int64), np.empty(len(keys), np.uint32)
    for length in set(map(len, keys)):
        places = np.flatnonzero(lengths == length)
        hashes[places] = _hashes([keys[place] for place in places], seed)
    return hashes.view(np.uint32 if positive else np.int32).reshape(x.shape)
