"""Layer and RMS normalization. The bare form gets a scale of ones, and then takes in what follows it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import require
from ....dialects.core.types import Array, DType
from ...engine.matching import Matched
from ...engine.recording import either
from ...engine.rules import rule
from ..guards import FLOATS, attribute_from, require_dtype, require_same_shape, result_type


def _mean(x: Any, axes: Any) -> Value:
    return onnx.ReduceMean(x, axes, noop_with_empty_axes=...)


def _over_root_mean_square(x: Any, axes: Any, epsilon: Any) -> Value:
    root = onnx.Sqrt(_mean(either(x**2.0, x * x), axes) + epsilon)
    return either(x / root, x * either(onnx.Reciprocal(root), 1.0 / root))


def _first_axis(x: Value, axes: Array) -> int:
    """Counted from the end."""
    given = sorted(axis - x.rank if axis >= 0 else axis for axis in axes.ravel().tolist())
    require(given and given == list(range(-len(given), 0)), "it does not run along the last axes")
    return given[0]


def _bare(norm: Callable[..., Value], x: Value, axes: Array, epsilon: Array, op: Operation) -> Value:
    require_dtype(x, *FLOATS)
    require_same_shape(op, x)
    axis = _first_axis(x, axes)
    shape = [size for size in x.sizes[axis:] if isinstance(size, int) and size > 0]
    require(len(shape) == -axis, "an axis that it runs along is dynamic or empty")
    ones = constant(np.broadcast_to(np.ones((), x.dtype), shape))
    return norm(x, ones, axis=axis, epsilon=attribute_from(epsilon, x, "epsilon"))


@rule(lambda x, centre_axes, axes, epsilon: _over_root_mean_square(x - _mean(x, centre_axes), axes, epsilon))
def fuse_layer_normalization(
    x: Value, centre_axes: Array, axes: Array, epsilon: Array, op: Operation
) -> Value:
    require(_first_axis(x, centre_axes) == _first_axis(x, axes), "its two means run along different axes")
    return _bare(onnx.LayerNormalization, x, axes, epsilon, op)


@rule(_over_root_mean_square)
def fuse_rms_normalization(x: Value, axes: Array, epsilon: Array, op: Operation) -> Value:
    return _bare(onnx.RMSNormalization, x, axes, epsilon, op)


def _norm(op: Any, x: Any, scale: Any, axis: Any, epsilon: Any) -> Value:
    return op(x, scale, axis=axis, epsilon=epsilon)


def _parameter(value: Value, x: Value, axis: int) -> Value:
    """A scale or a bias, shaped like the axes that are normalized."""
    shape = x.sizes[axis:]
    padded = (1,) * (value.rank - len(shape)) + shape
    require(value.rank <= x.rank and value.shape == padded, "it does not run along the normalized axes")
    return value if value.shape == shape else onnx.Squeeze(value, list(range(value.rank - len(shape))))


@rule(
    lambda x, axis, epsilon, to: onnx.Cast(
        _norm(onnx.RMSNormalization, onnx.Cast(x, to=to), 1.0, axis, epsilon), to=...
    )
)
def absorb_rms_casts(x: Value, axis: int, epsilon: float, to: DType, op: Operation) -> Value:
    """The op widens to 32 bits by itself."""
    require(x.kind == "f" and x.dtype.itemsize == 2 and to == np.float32, "it does not widen 16 bits to 32")
    require(result_type(op).dtype == x.dtype, "it does not return to the type that it started from")
    shape = Value(op.operands[0].owner.operands[1]).shape  # pyright: ignore[reportAttributeAccessIssue]
    return _norm(onnx.RMSNormalization, x, constant(np.ones(shape, x.dtype)), axis, epsilon)


@rule(lambda x, scale, norm=(onnx.RMSNormalization, onnx.LayerNormalization): norm(x, 1.0, result=1) * scale)
def absorb_scale(x: Value, scale: Value, norm: Matched) -> Value:
    return norm(x, _parameter(scale, x, norm.attributes["axis"]))


@rule(
    lambda x, scale, axis, epsilon, bias: onnx.Add(
        _norm(onnx.LayerNormalization, x, scale, axis, epsilon), bias
    )
)
def absorb_layer_bias(x: Value, scale: Value, axis: int, epsilon: float, bias: Value) -> Value:
    scale, bias = _parameter(scale, x, axis), _parameter(bias, x, axis)
    return onnx.LayerNormalization(x, scale, bias, axis=axis, epsilon=epsilon)
