"""Activations, alone or fused into another op."""

from collections.abc import Sequence

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import Declined
from ....dialects.onnx import microsoft
from ....dialects.onnx.retired import RESPELLED
from ...engine.rules import rule
from .toolkit import cast, plus, silu, times, widened

# The standard activations that onnxruntime fuses, and the attributes that take its parameters.
ACTIVATIONS = {
    **dict.fromkeys(["HardSwish", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"], ()),
    **dict.fromkeys(["Celu", "Elu", "LeakyRelu", "ThresholdedRelu"], ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
}


def activate(x: Value, name: str | None, **parameters: float | None) -> Value:
    """`parameters` are alpha, beta and gamma."""
    if not name:
        return x
    if name in ACTIVATIONS:
        return getattr(onnx, name)(x, **{key: parameters.get(key) for key in ACTIVATIONS[name]})
    alpha, beta = parameters.get("alpha"), parameters.get("beta")
    if alpha is not None and beta is not None:
        if name == "Clip":
            return onnx.Clip(x, alpha, beta)
        if name in ("ScaledTanh", "ParametricSoftplus"):
            return RESPELLED[name](x, alpha=alpha, beta=beta)
    raise Declined(f"the activation {name} is not supported with these parameters")


def activate_by_list(x: Value, name: str | None, parameters: Sequence[float] | None) -> Value:
    """For the convolutions' `activation_params`."""
    if name == "HardSwish":  # the op is as new as opset 14
        return x * onnx.HardSigmoid(x, alpha=1 / 6, beta=0.5)
    return activate(x, name, **dict(zip(("alpha", "beta"), parameters or ())))


@rule(microsoft.Gelu, microsoft.BiasGelu)
def bias_gelu(x: Value, bias: Value | None = None) -> Value:
    return onnx.Gelu(plus(x, bias))


@rule(microsoft.FastGelu)
def fast_gelu(x: Value, bias: Value | None = None) -> Value:
    return onnx.Gelu(plus(x, bias), approximate="tanh")


@rule(microsoft.QuickGelu)
def quick_gelu(x: Value, *, alpha: float) -> Value:
    return x * onnx.Sigmoid(times(x, alpha))


@rule(microsoft.ScaledSiLU)
def scaled_silu(x: Value, scale: Value | None = None, *, alpha: float) -> Value:
    scaled = times(widened(x), alpha) if scale is None else widened(x) * cast(scale, np.float32)
    return silu(cast(scaled, x.dtype))
