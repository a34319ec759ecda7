"""Matrix products and convolutions with something fused into them."""

from typing import Any

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.onnx import microsoft
from ....dialects.onnx.shape_rules import matmul_permutation
from ...engine.rules import rule
from .activations import activate, activate_by_list
from .toolkit import arange, cast, plus, reshape, reshape_like, scan, size, slice_axis, times, widened


@rule(microsoft.FusedGemm)
def fused_gemm(a: Value, b: Value, c: Value | None = None, *, activation: str | None, **given: Any) -> Value:
    parameters = {name: given.pop(f"activation_{name}") for name in ("alpha", "beta", "gamma")}
    return activate(onnx.Gemm(a, b, c, **given), activation, **parameters)


@rule(microsoft.FusedConv)
def fused_conv(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    residual: Value | None = None,
    *,
    activation: str | None,
    activation_params: tuple[float, ...] | None,
    **convolution: Any,
) -> Value:
    y = plus(onnx.Conv(x, weights, bias, **convolution), residual)
    return activate_by_list(y, activation, activation_params)


def _arranged(x: Value, transpose: int, transpose_batch: int) -> Value:
    if not transpose and not transpose_batch:
        return x
    if x.dims is None and not transpose_batch:
        return onnx.Einsum(x, equation="...ij->...ji")
    return (
        x if x.rank == 1 else onnx.Transpose(x, perm=matmul_permutation(x.rank, transpose, transpose_batch))
    )


@rule(microsoft.FusedMatMul, microsoft.TransposeMatMul)
def fused_matmul(
    a: Value, b: Value, *, alpha: float, transA: int, transB: int, transBatchA: int = 0, transBatchB: int = 0
) -> Value:
    a, b = _arranged(a, transA, transBatchA), _arranged(b, transB, transBatchB)
    if alpha != 1 and a.type.known_dtype == np.float16:  # the product may fit only once it is scaled
        return cast(widened(a) @ widened(b) * alpha, a.dtype)
    return times(a @ b, alpha)


@rule(microsoft.MatMulInteger16)
def matmul_integer16(a: Value, b: Value) -> Value:
    dtype = np.uint32 if a.kind == b.kind == "u" else np.int32
    return cast(a, dtype) @ cast(b, dtype)


@rule(microsoft.SparseToDenseMatMul)
def sparse_matmul(a: Value, b: Value, *, alpha: float, transA: int, transB: int) -> Value:
    """A sparse tensor is held as a dense one."""
    require(alpha == 1 or b.dtype == np.float32, f"alpha = {alpha} on {b.dtype} is not supported")
    return fused_matmul(a, b, alpha=alpha, transA=transA, transB=transB)


@rule(microsoft.Inverse)
def inverse(x: Value) -> Value:
    """Gauss and Jordan's elimination, with the largest pivot in each column."""
    order = size(x, -1)
    indices, matrices = arange(order), reshape(widened(x), -1, order, order)
    rows = onnx.Unsqueeze(indices, [1])
    identity = onnx.Expand(cast(onnx.Equal(rows, indices), matrices.dtype), onnx.Shape(matrices))

    def eliminate(both: Value, step: Value) -> list[Value]:
        at, is_own = onnx.Unsqueeze(step, [0]), onnx.Equal(rows, step)
        sizes = onnx.Where(rows < step, -1.0, onnx.Abs(onnx.Gather(both, at, axis=2)))
        best = onnx.ArgMax(sizes, axis=1)
        sources = onnx.Where(is_own, best, onnx.Where(onnx.Equal(rows, best), step, rows))
        both = onnx.GatherElements(both, onnx.Expand(sources, onnx.Shape(both)), axis=1)
        pivot = onnx.Gather(both, at, axis=1)
        pivot /= onnx.Gather(pivot, at, axis=2)
        return [onnx.Where(is_own, pivot, both - onnx.Gather(both, at, axis=2) * pivot)]

    [both] = scan(eliminate, [onnx.Concat(matrices, identity, axis=2)], {"step": indices}, axis=0)
    return cast(reshape_like(slice_axis(both, 2, order), x), x.dtype)


def _directions(x: Value, is_centred: bool) -> Value:
    x = x - onnx.ReduceMean(x, [1]) if is_centred else x
    return x / onnx.ReduceL2(x, [1])


@rule(microsoft.CDist)
def distances(a: Value, b: Value, *, metric: str) -> Value:
    """Euclidean ones come from one matrix product, as in onnxruntime."""
    if metric in ("cosine", "correlation"):
        return 1.0 - onnx.Gemm(*(_directions(x, metric == "correlation") for x in (a, b)), transB=1)
    if metric in ("cityblock", "chebyshev"):
        combine = onnx.ReduceSum if metric == "cityblock" else onnx.ReduceMax
        return combine(onnx.Abs(onnx.Unsqueeze(a, [1]) - b), [2], keepdims=0)
    require(metric in ("euclidean", "sqeuclidean"), f"metric = {metric!r} is not supported")
    b = onnx.Transpose(b, perm=[1, 0])
    squares = onnx.ReduceSumSquare(a, [1]) - (a @ b) * 2.0 + onnx.ReduceSumSquare(b, [0])
    return onnx.Sqrt(onnx.Max(squares, 0.0)) if metric == "euclidean" else squares


@rule(microsoft.ConvTransposeWithDynamicPads)
def conv_transpose_with_dynamic_pads(
    x: Value, weights: Value, pads: Value, bias: Value | None = None, *, auto_pad: str, **convolution: Any
) -> Value:
    """onnxruntime takes the pads off a VALID result too."""
    if auto_pad.startswith("SAME"):
        return onnx.ConvTranspose(x, weights, bias, auto_pad=auto_pad, **convolution)
    if pads.constant is not None:
        return onnx.ConvTranspose(x, weights, bias, pads=pads.constant.tolist(), **convolution)
    whole, space = onnx.ConvTranspose(x, weights, bias, **convolution), weights.rank - 2
    ends = slice_axis(onnx.Shape(whole), 0, 2) - slice_axis(pads, 0, space)
    return onnx.Slice(whole, slice_axis(pads, 0, 0, space), ends, [*range(2, weights.rank)])
