"""Random ops. With a seed, each run draws the same numbers, though not those of onnxruntime."""

import math
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core import limits
from ....dialects.core.types import Array, Ints
from ....dialects.onnx.types import dtype_of
from ...registry import kernel
from ...stablehlo.kernels.control import results_for
from .values import expect


def _generator(seed: float | None, count: int) -> np.random.Generator:
    limits.enforce("tensor_bytes", 8 * count)
    return np.random.default_rng(None if seed is None else np.float32(seed).view(np.uint32))


def _layout(like: Array | None, shape: Ints | None, dtype: int | None) -> tuple[Ints, np.dtype]:
    if like is None:
        return shape or (), dtype_of(dtype or 0)
    return like.shape, dtype_of(dtype) if dtype else like.dtype


@kernel(onnx.RandomNormal, onnx.RandomNormalLike)
def random_normal(
    like: Array | None = None,
    *,
    shape: Ints | None,
    dtype: int | None,
    mean: float,
    scale: float,
    seed: float | None,
) -> Array:
    shape, element = _layout(like, shape, dtype)
    return np.asarray(mean + scale * _generator(seed, math.prod(shape)).standard_normal(shape), element)


@kernel(onnx.RandomUniform, onnx.RandomUniformLike)
def random_uniform(
    like: Array | None = None,
    *,
    shape: Ints | None,
    dtype: int | None,
    low: float,
    high: float,
    seed: float | None,
) -> Array:
    shape, element = _layout(like, shape, dtype)
    return np.asarray(low + (high - low) * _generator(seed, math.prod(shape)).random(shape), element)


@kernel(onnx.Multinomial)
def multinomial(logits: Array, *, dtype: int, sample_size: int, seed: float | None) -> Array:
    """The largest logit, after Gumbel noise is added."""
    noise = _generator(seed, sample_size * logits.size).gumbel(
        size=(len(logits), sample_size, logits.shape[1])
    )
    return (logits[:, None] + noise).argmax(-1).astype(dtype_of(dtype))


@kernel(onnx.Dropout)
def dropout(
    x: Array, ratio: Array | None = None, training: Array | None = None, *, seed: int | None, op: Operation
) -> Any:
    """With NumPy's older generator, whose numbers ONNX's conformance cases expect."""
    dropped = 0.0 if training is None or not training else 0.5 if ratio is None else float(ratio.item())
    expect(0 <= dropped < 1, f"its ratio is {dropped}, not at least 0 and under 1")
    mask = np.asarray(
        np.random.RandomState(None if seed is None else seed % (1 << 32)).random(x.shape) >= dropped
    )
    return results_for(op, [np.asarray(x * mask / (1 - dropped), x.dtype), mask][: len(op.results)])
