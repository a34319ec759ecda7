"""From one element type to another."""

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core.builder import Value
from ....dialects.core.errors import check, require
from ....dialects.core.types import DType, bit_width, kind_of, tensor
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, compare
from .shapes import result_dtype


def _part_of(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}") if kind_of(dtype) == "c" else dtype


def _truncated(x: Value, target: DType) -> Value:
    """Without the bits that `target` has no room for, so that the cast rounds towards zero."""
    if x.kind == "c":
        return hlo.complex(_truncated(hlo.real(x), target), _truncated(hlo.imag(x), target))
    require(target.itemsize > 1, f"truncating to {target} is not supported")
    if (lost := ml_dtypes.finfo(x.dtype).nmant - ml_dtypes.finfo(target).nmant) <= 0:
        return x
    bits = _reinterpreted(x, np.dtype(f"i{x.dtype.itemsize}"))
    return arrays.where(compare(x, "NE", x), x, _reinterpreted(bits & -(1 << lost), x.dtype))


@rule(tf.Cast)
def tf_cast(x: Value, *, Truncate: bool, op: Operation) -> Value:
    target = result_dtype(op)
    if x.dtype == target:  # only the declared shape, or what a handle is said to hold, changes
        return x
    require("O" not in (x.kind, kind := kind_of(target)), "it does not work on numbers")
    # TensorFlow truncates to bfloat16 only from float32.
    if (
        Truncate
        and x.kind in "fc"
        and kind in "fc"
        and (target != ml_dtypes.bfloat16 or x.dtype == np.float32)
    ):
        x = _truncated(x, _part_of(target))
    x = hlo.real(x) if x.kind == "c" and kind != "c" else x
    return compare(x, "NE", 0) if kind == "b" else cast(x, target)


def _reinterpreted(x: Value, dtype: DType) -> Value:
    """For real numbers."""
    old, new = bit_width(x.dtype), bit_width(dtype)
    shape = x.shape if old == new else (*x.shape, old // new) if old > new else x.shape[:-1]
    return hlo.bitcast_convert(x, result=tensor(shape, dtype))


@rule(tf.Bitcast)
def tf_bitcast(x: Value, *, op: Operation) -> Value:
    dtype = result_dtype(op)
    require(x.kind in "iufc" and kind_of(dtype) in "iufc", "it does not work on numbers")
    old, new = bit_width(x.dtype), bit_width(dtype)
    check(old >= new or x.shape[-1:] == (new // old,), f"the rows of {x.type} do not have {new} bits")
    if "c" not in (x.kind, kind_of(dtype)):
        return _reinterpreted(x, dtype)
    shape = x.shape if old == new else (*x.shape, old // new) if old > new else x.shape[:-1]
    # StableHLO does not reinterpret complex numbers, so they go as pairs.
    if x.kind == "c":
        x = arrays.stack([hlo.real(x), hlo.imag(x)])
    ratio = bit_width(_part_of(dtype)) // bit_width(x.dtype)
    flat = _reinterpreted(arrays.reshape(x, [-1, ratio] if ratio > 1 else [-1]), _part_of(dtype))
    if kind_of(dtype) == "c":
        flat = hlo.complex(*(arrays.slice_axis(arrays.reshape(flat, [-1]), 0, i, None, 2) for i in (0, 1)))
    return arrays.reshape(flat, shape)
