"""Where ONNX's libraries are not the oracle for the basic ops."""

import re

import ml_dtypes
import numpy as np

from passwright.dialects.core.builder import constant_of
from passwright.dialects.core.types import bit_width, kind_of, view

from .engine import Known
from .onnx_versions import is_by_reference


def _real(case, index=0):
    return case.operands[index].astype(float)


def _target(case):
    return view(case.op.result_types[0]).dtype


def _is_float_to_integer(case):
    return case.kind == "f" and kind_of(_target(case)) in "iu"


def _is_packed(case):
    return _is_float_to_integer(case) and bit_width(_target(case)) < 8


def _does_not_fit(case):
    if not _is_float_to_integer(case):
        return False
    whole, bounds = (np.rint if _is_packed(case) else np.trunc)(_real(case)), ml_dtypes.iinfo(_target(case))
    return not ((whole >= bounds.min) & (whole < bounds.max + 1)).all()


def _exceeds(case, total):
    """Whether an integer total may be more than its type, or than a 64-bit float, holds exactly."""
    with np.errstate(over="ignore"):
        return case.kind in "iu" and total(abs(_real(case))) > min(2**53, np.iinfo(case.dtype).max)


_TOTALS = {
    "ReduceL1": np.sum,
    "ReduceL2": lambda x: np.linalg.norm(x.ravel()),
    "ReduceMean": lambda x: x.max(initial=0) * (x.size if x.max(initial=0) > 2**32 else 1),
    "ReduceProd": lambda x: np.maximum(x, 1).prod(),
    "ReduceSum": np.sum,
    "ReduceSumSquare": lambda x: np.square(x).sum(),
}


def _is_endless(case):
    _, _, ends, _, steps = (*case.operands, None, None)[:5]
    return steps is not None and (np.isin(ends, [2**31 - 1, 2**63 - 1]) & (steps < 0)).any()


def _is_huge(x):
    return x is not None and (abs(x.astype(float)) > 2**24).any()


def _has_large_halves(case):
    """Bodies also read values that are no operands."""
    constants = (constant_of(x) for op in case.drawn.walk() for x in op.results)
    arrays = (x.astype(float) for x in (*case.inputs, *constants) if x is not None)
    return any(((abs(x) > 50) & np.isfinite(x)).any() for x in arrays)


KNOWN = [
    Known(
        "float_out_of_an_integers_range",
        "Cast CastLike",
        _does_not_fit,
        "The spec leaves it undefined.",
    ),
    Known(
        "tie_to_a_packed_integer",
        "Cast CastLike",
        lambda c: _is_packed(c) and (abs(_real(c)) % 2 == 0.5).any(),
        "ONNX's note on 4-bit integers rounds ties to even. onnxruntime rounds them away from 0.",
    ),
    Known(
        "negative_to_a_power_of_two",
        "Cast CastLike",
        lambda c: _target(c) == ml_dtypes.float8_e8m0fnu and np.signbit(_real(c)).any(),
        "The spec leaves it unspecified.",
    ),
    Known(
        "nan_as_a_bound",
        "Clip",
        lambda c: any(x is not None and x != x for x in c.operands[1:]),
        "Clip is Min(max, Max(input, min)), which gives NaN. onnxruntime ignores the bound.",
    ),
    Known(
        "determinant_that_is_not_finite",
        "Det",
        lambda c: c.has(lambda x: ~np.isfinite(x) | (abs(x) > 1e18)),
        "The spec has no algorithm, and the order of elimination decides between NaN and an infinity.",
    ),
    Known(
        "old_mask",
        "Dropout",
        lambda c: c.opset < 12 and len(c.op.results) > 1,
        "Before opset 12 the spec does not say what the mask is outside training. onnxruntime leaves zeros.",
    ),
    Known(
        "log_softmax_that_is_not_finite",
        "LogSoftmax",
        lambda c: (c.dtype == np.float64 or is_by_reference(c)) and c.has(lambda x: ~np.isfinite(x)),
        "It is Log(Softmax(x)), so a row is NaN. onnxruntime's kernel for doubles, and the reference, give numbers.",
    ),
    Known(
        "extreme_with_nan",
        "ReduceMax ReduceMin",
        lambda c: c.has(np.isnan),
        "The spec likens them to NumPy's, which give NaN. onnxruntime does only if the NaN comes first.",
    ),
    Known(
        "integer_total_beyond_its_type_or_a_double",
        " ".join(_TOTALS),
        lambda c: _exceeds(c, _TOTALS[c.definition.schema.name]),
        "The spec is silent on overflow. onnxruntime adds in doubles, which rounds exact results, and saturates.",
    ),
    Known(
        "log_sum_exp_by_its_function_body",
        "ReduceLogSumExp",
        lambda c: (c.dtype.itemsize == 2 or c.opset == 28) and c.has(lambda x: abs(x) > 700),
        "The result is finite. With no kernel, onnxruntime runs the function body, whose Exp overflows.",
    ),
    Known(
        "scan_of_empty_slices",
        "Scan",
        lambda c: not all(x.size for x in c.operands),
        "Empty tensors are valid. onnxruntime divides by zero, and ends the process.",
    ),
    Known(
        "backwards_to_the_largest_integer",
        "Slice",
        _is_endless,
        "The end is clamped to the last element, so nothing is taken. onnxruntime goes on to the first.",
    ),
    Known(
        "just_beyond_e5m2",
        "Cast CastLike",
        lambda c: (
            _target(c) == ml_dtypes.float8_e5m2
            and not c.attributes["saturate"]
            and ((abs(_real(c)) >= 61440) & (abs(_real(c)) < 65536)).any()
        ),
        "Without saturation it is an infinity. onnxruntime gives NaN.",
    ),
    Known(
        "integer_product_beyond_a_double",
        "Einsum",
        lambda c: c.kind in "iu" and any(map(_is_huge, c.operands)),
        "The spec is silent on overflow. onnxruntime sums over a lone label in doubles, and saturates.",
    ),
    Known(
        "hardmax_with_nan",
        "Hardmax",
        lambda c: c.has(np.isnan),
        "The spec is silent, and onnxruntime's result depends on the NaN's place in a vector register.",
    ),
    Known(
        "mean_of_nothing",
        "ReduceMean",
        lambda c: (
            c.kind == "f"
            and not c.operands[0].size
            and view(c.op.result_types[0]).dims != c.operands[0].shape
        ),
        "The spec leaves it undefined. onnxruntime gives 0, and NumPy NaN.",
    ),
    Known(
        "halves_that_overflow_in_a_body",
        "If Loop Scan",
        lambda c: _target(c) == np.float16 and _has_large_halves(c),
        "Each op rounds to its type. onnxruntime keeps 32 bits between ops on 16-bit floats.",
    ),
    Known(
        "reduction_of_a_later_opset",
        "ScatterElements ScatterND",
        lambda c: c.opset < {"max": 18, "min": 18, "mean": 29}.get(c.attributes["reduction"], 0),
        "The file is not valid. onnxruntime takes a reduction that it does not know for none.",
    ),
    Known(
        "shrink_beyond_a_float",
        "Shrink",
        lambda c: (c.kind in "iu" or c.dtype == np.float64) and _is_huge(c.operands[0]),
        "The result is x plus or minus the bias. onnxruntime rounds that to a 32-bit float.",
    ),
    Known(
        "sign_of_a_16_bit_nan",
        "Sign",
        lambda c: c.dtype.itemsize == 2 and c.has(np.isnan),
        "The spec is silent. onnxruntime gives NaN for wider floats, and 0 for these.",
    ),
    Known(
        "square_that_overflows",
        "Normalizer",
        lambda c: c.attributes["norm"] == "L2" and (abs(_real(c)) > (1e18 if c.kind == "f" else 4e4)).any(),
        "Y is X / sqrt(sum(X^2)). onnxruntime takes the root of X^2 / sum(X^2), with squares in the operand's type.",
    ),
    Known(
        "reference_rounding_to_packed_integers",
        "Cast CastLike",
        lambda c: is_by_reference(c) and _is_packed(c) and (_real(c) % 1).any(),
        "ONNX's note on 4-bit integers rounds to the nearest. onnx.reference drops the fraction.",
    ),
    Known(
        "scattered_extreme_with_nan",
        "ScatterElements ScatterND",
        lambda c: c.attributes["reduction"] in ("max", "min") and c.has(np.isnan),
        "The spec's code has NumPy's maximum and minimum, which give NaN. onnxruntime may drop it.",
    ),
    Known(
        "reference_position_of_nan",
        "ArgMax ArgMin",
        lambda c: is_by_reference(c) and c.has(np.isnan),
        "The spec is silent, and we follow onnxruntime. In onnx.reference any NaN wins.",
    ),
    Known(
        "norm_of_the_lowest_integer",
        "Normalizer",
        lambda c: c.attributes["norm"] == "L1" and (_real(c) == -(2**63)).any() and c.kind == "i",
        "The L1 norm is a sum of magnitudes. onnxruntime's wraps around.",
    ),
    Known(
        "softmax_of_scores_that_count_as_zero",
        "LinearRegressor",
        lambda c: (
            c.attributes["post_transform"] == "SOFTMAX_ZERO" and c.has(lambda x: (x != 0) & (abs(x) < 1e-7))
        ),
        "The spec is silent. Each score is divided by a sum of 0, which onnxruntime makes an infinity.",
    ),
    Known(
        "log_sum_exp_beside_an_infinity",
        "ReduceLogSumExp",
        lambda c: c.has(np.isinf) and c.has(lambda x: np.isnan(x) | ((x < -80) & np.isfinite(x))),
        "The spec's formula gives NaN, or a finite sum. onnxruntime drops the NaN, or shifts by 0 and underflows.",
    ),
    Known(
        "negative_8_bit_zero_to_bool",
        "Cast CastLike",
        lambda c: (
            _target(c) == np.bool_
            and c.kind == "f"
            and c.dtype.itemsize == 1
            and np.signbit(_real(c)[_real(c) == 0]).any()
        ),
        "Both zeros are false. onnxruntime tests the bits.",
    ),
    Known(
        "missing_bound_of_16_bit_floats",
        "Clip",
        lambda c: (
            (c.dtype == ml_dtypes.bfloat16 or (c.opset, c.dtype) == (11, np.float16)) and c.has(np.isinf)
        ),
        "A missing bound is the type's own. Where it has no kernel for the type, onnxruntime keeps an infinity.",
    ),
    Known(
        "reference_on_halves_that_overflow",
        "Gemm",
        lambda c: is_by_reference(c) and c.dtype == np.float16 and _has_large_halves(c),
        "Only the result need fit. onnx.reference rounds the product to 16 bits before it adds C.",
    ),
    Known(
        "reference_rounding_partial_sums",
        "Mean Sum",
        lambda c: is_by_reference(c) and c.dtype.itemsize == 2 and len(c.operands) > 2,
        "The spec has no order or precision. onnx.reference rounds each partial sum to 16 bits.",
    ),
    Known(
        "diagonal_of_nothing",
        "Einsum",
        lambda c: not c.operands[0].size and re.match(r"[^,>]*(\w)\w*\1", c.attributes["equation"]),
        "Empty tensors are valid. onnxruntime divides by zero, and ends the process.",
    ),
    Known(
        "empty_sum_times_an_infinity",
        "Einsum",
        lambda c: not all(x.size for x in c.operands) and c.has(lambda x: ~np.isfinite(x)),
        "The spec has no order of contraction. An empty sum that is taken first is a 0, and makes a NaN.",
    ),
    Known(
        "order_of_products_that_overflow",
        "Einsum",
        lambda c: len(c.operands) > 2 and c.has(lambda x: abs(x) > 1e18),
        "The spec has no order of contraction, and that decides which infinity comes out.",
    ),
    Known(
        "order_of_factors_that_underflow",
        "ReduceProd",
        lambda c: c.has(lambda x: abs(x) > 1e18) and c.has(lambda x: (x != 0) & (abs(x) < 1e-18)),
        "The spec has no order of factors, and that decides between 0, NaN and an infinity.",
    ),
    Known(
        "reference_with_a_missing_bound",
        "Clip",
        lambda c: is_by_reference(c) and c.has(np.isinf) and any(x is None for x in (*c.operands, None)[1:3]),
        "A missing bound is the type's own. onnx.reference keeps an infinity.",
    ),
    Known(
        "reference_before_opset_13",
        "Hardmax LogSoftmax Softmax",
        lambda c: is_by_reference(c) and c.opset < 13,
        "They work on the operand as a matrix. onnx.reference has only their present meaning.",
    ),
    Known(
        "reference_on_large_integers",
        "Gemm",
        lambda c: is_by_reference(c) and c.kind in "iu" and any(map(_is_huge, c.operands)),
        "Integers are exact. onnx.reference multiplies them by alpha and beta as floats.",
    ),
    Known(
        "reference_regression",
        "LinearRegressor",
        lambda c: (
            is_by_reference(c)
            and (c.attributes["intercepts"] is None or c.kind != "f" or _is_huge(c.operands[0]))
        ),
        "It works in floats, and intercepts are optional. onnx.reference keeps the operand's type, and adds NaN.",
    ),
    Known(
        "reference_on_fractional_indices",
        "OneHot",
        lambda c: is_by_reference(c) and (_real(c) % 1).any(),
        "Indices are cast to int64 first. onnx.reference compares them as they are.",
    ),
    Known(
        "reference_at_zero",
        "PRelu",
        lambda c: is_by_reference(c) and (_real(c) == 0).any() and not np.isfinite(_real(c, 1)).all(),
        "It is x for x >= 0. onnx.reference multiplies 0 by the slope.",
    ),
]
