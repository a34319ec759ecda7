"""Where TensorFlow's CPU kernels are wrong, or have no one answer."""

import math

import ml_dtypes
import numpy as np

from passwright.dialects.core.types import kind_of

from .engine import Known


def _has_an_extreme(case):
    """Whether an operand is not finite, or has a square that overflows or underflows."""
    reach = {"float16": 200, "float64": 1e150, "complex128": 1e150}.get(case.dtype.name, 1e18)
    return case.has(lambda x: ~(abs(x) < reach) | ((x != 0) & (abs(x) < 1 / reach**1.1)))


def _is_half(case):
    dtype = case.operands[1].dtype if case.op.name == "tf.Conv2DBackpropInput" else case.dtype
    return kind_of(dtype) == "f" and dtype.itemsize == 2


def _has_both_zeros(case):
    return all(case.has(lambda x, sign=sign: (x == 0) & (np.signbit(x) == sign)) for sign in (False, True))


def _skips_a_margin(case):
    first = case.attributes["data_format"].index("D")
    sizes, strides = (
        np.array(x[first : first + 3]) for x in (case.operands[0].shape, case.attributes["strides"])
    )
    return case.attributes["padding"] == "SAME" and any((sizes - 1) % strides > case.operands[1].shape[:3])


def _a_product_overflows(case):
    sizes = (abs(x.astype(complex)) for x in case.operands)
    largest = math.prod(float(x[np.isfinite(x)].max(initial=0)) for x in sizes)
    return case.kind in "fc" and largest > float(ml_dtypes.finfo(case.dtype).max)


KNOWN = [
    Known(
        "complex extremes",
        "Div DivNoNan Inv Log Pow RealDiv Reciprocal Rsqrt Sigmoid Sign SqrtGrad Xdivy Xlog1py Xlogy",
        lambda case: case.kind == "c" and _has_an_extreme(case),
        "No op says what a complex infinity gives, and Eigen's vector code overflows in |z|^2: log(1e23) is NaN.",
    ),
    Known(
        "a complex exponential that overflows",
        "Exp Expm1 Sigmoid",
        lambda case: case.kind == "c" and case.has(lambda z: z.real > np.log(np.finfo(case.dtype).max)),
        "The parts of the result may still fit. Eigen forms exp(z.real) first, so sigmoid(90 + 1j) is NaN.",
    ),
    Known(
        "a large complex exponent",
        "Pow",
        lambda case: case.dtype == np.complex64 and (abs(case.operands[1]) > 8).any(),
        "In exp(y * log(x)) the rounding of the logarithm grows with y, past any fixed tolerance.",
    ),
    Known(
        "complex zero to a power",
        "Pow",
        lambda case: case.kind == "c" and (case.operands[0] == 0).any(),
        "C leaves it open. TensorFlow takes exp(y * log(0)), so even 0 ** 0 is NaN.",
    ),
    Known(
        "below the branch cut",
        "Rsqrt Sqrt",
        lambda case: (
            case.kind == "c" and case.has(lambda z: (z.real < 0) & (z.imag == 0) & np.signbit(z.imag))
        ),
        "In C sqrt(-1 - 0j) is -1j. Eigen's vector code drops the zero's sign, and its scalar code keeps it.",
    ),
    Known(
        "erf of a large double",
        "Erf",
        lambda case: case.dtype == np.float64 and case.has(lambda x: abs(x) > 1e150),
        "It is 1 or -1. TensorFlow's is NaN.",
    ),
    Known(
        "a series from far below zero",
        "Polygamma Zeta",
        lambda case: (case.operands[1] < -5).any(),
        "It is the sum of (q + n) ** -x. Eigen expands the tail after nine terms: zeta(2, -8.5) is -3e12.",
    ),
    Known(
        "the order of three factors",
        "SigmoidGrad",
        _has_an_extreme,
        "Eigen's vector and scalar code multiply in different orders, and so overflow on different inputs.",
    ),
    Known(
        "sums in 16 bits",
        "AvgPool Conv2D Conv2DBackpropInput Conv3D DepthwiseConv2dNative Einsum Prod Sum",
        lambda case: _is_half(case) and case.has(lambda x: abs(x) > 8),
        "The precision of a partial result is open. TensorFlow rounds some to 16 bits, and we keep 32.",
    ),
    Known(
        "infinite weights on padding",
        "Conv2D Conv3D DepthwiseConv2dNative",
        lambda case: case.attributes["padding"] != "VALID" and not np.isfinite(case.operands[1]).all(),
        "Whether the padding is multiplied or skipped is open, and differs between TensorFlow's kernels.",
    ),
    Known(
        "a product that overflows",
        "BatchMatMul BatchMatMulV2 BatchMatMulV3 Conv2D Conv3D DepthwiseConv2dNative Einsum MatMul",
        _a_product_overflows,
        "It is rounded to infinity, or fused with the sum and not rounded. Both are allowed.",
    ),
    Known(
        "a filter that is not finite",
        "Conv2DBackpropInput",
        lambda case: not np.isfinite(case.operands[1].astype(float)).all(),
        "StableHLO's convolution multiplies it by the zeros between and around the pixels. TensorFlow skips those, and we refuse.",
    ),
    Known(
        "negative padding",
        "Conv3D",
        _skips_a_margin,
        "SAME pads by at least 0, as Conv2D does. The CPU kernel of Conv3D crops when strides are long.",
    ),
    Known(
        "NaN among channels",
        "MaxPool",
        lambda case: (
            case.attributes["ksize"][case.attributes["data_format"].index("C")] > 1 and case.has(np.isnan)
        ),
        "Over the channels, whether a NaN wins depends on its place.",
    ),
    Known(
        "NaN in a sort",
        "TopKV2",
        lambda case: case.has(np.isnan),
        "Its place is open. TensorFlow sorts with `<`, so [1, NaN, 3, 2] gives [3, 1, NaN, 2].",
    ),
    Known(
        "the zeros of a 16-bit float",
        "Unique UniqueWithCounts",
        lambda case: _is_half(case) and _has_both_zeros(case),
        "They are equal. TensorFlow hashes their bits, and so merges them only when the hashes collide.",
    ),
    Known(
        "statistics of no pixels",
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
        lambda case: not case.operands[0].size,
        "Outside training the mean and the variance are the given ones. TensorFlow's are then NaN.",
    ),
]
