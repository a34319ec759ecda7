"""The experimental ops that opset 10 removed, in terms of standard ones."""

from collections.abc import Callable

import numpy as np

from ..core.builder import Value
from ..core.errors import Declined
from .domains import DEFAULT as op

REMOVED_IN = 10
_END = np.iinfo(np.int64).max


def _crop(x: Value, *, border: tuple[int, ...] | None, scale: tuple[int, ...] | None) -> Value:
    if border is None or len(border) != 4 or len(scale or ()) not in (0, 2):
        raise Declined("it needs four borders, and no scale or two")
    left, top, right, bottom = border
    ends = [top + scale[0], left + scale[1]] if scale else [-bottom or _END, -right or _END]
    return op.Slice(x, [top, left], ends, [2, 3])


def _image_scaler(x: Value, *, scale: float, bias: tuple[float, ...] | None) -> Value:
    return x * scale + np.array(bias, x.dtype).reshape(-1, 1, 1) if bias else x * scale


def _stretched(activation: Callable[[Value], Value]) -> Callable[..., Value]:
    def stretched(x: Value, *, alpha: float | None, beta: float | None) -> Value:
        if alpha is None or beta is None:
            raise Declined("it needs alpha and beta")
        return activation(x * beta) * alpha

    return stretched


RESPELLED: dict[str, Callable[..., Value]] = {
    "Affine": lambda x, *, alpha, beta: (x if alpha == 1 else x * alpha) + beta,
    "Crop": _crop,
    "DynamicSlice": op.Slice,
    "ImageScaler": _image_scaler,
    "ParametricSoftplus": _stretched(op.Softplus),
    "Scale": lambda x, *, scale: x * scale,
    "ScaledTanh": _stretched(op.Tanh),
}
"""Each takes the op's operands, and all of its attributes as keywords."""
RETIRED = {*RESPELLED, "GivenTensorFill", "GRUUnit"}
