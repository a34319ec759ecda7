"""How to draw onnxruntime's fused activations, products, convolutions and normalisations."""

from typing import Any, TypeVar

import numpy as np

from ....dialects.onnx import microsoft
from ...draw.draft import Draft, generates
from .layers.windows import conv
from .standard import EPSILONS, Results, gemm, matmul_shapes

_T = TypeVar("_T")
SINGLE, NARROW = ("float32",), ("float32", "float32", "float16")
"""onnxruntime's CPU kernels take the first, or the first and 16-bit floats."""
_PARAMETERS = {
    **dict.fromkeys(["Relu", "Tanh", "Sigmoid"], ()),
    "LeakyRelu": (0.2,),
    "HardSigmoid": (0.3, 0.4),
}
_OF_GEMM = {
    **dict.fromkeys(["Softplus", "Softsign"], ()),
    **dict.fromkeys(["Elu", "ThresholdedRelu"], (0.5,)),
    **dict.fromkeys(["ScaledTanh", "ParametricSoftplus", "Selu"], (1.5, 0.75)),
}
_OF_CONV = {"Clip": (-0.5, 1.0), "HardSwish": ()}


def default_or(d: Draft, name: str, *others: _T) -> _T:
    """Leave an attribute out, or give it one of `others`. Returns what the op then has."""
    options: list[Any] = [None, *others]
    return d.attribute(name, options)


def filled(d: Draft, spared: int = 1) -> tuple[int, ...]:
    """The draft's shape. Only so many axes before the last, such as those of a batch, may be empty."""
    return tuple(
        size if axis < min(spared, d.rank - 1) else max(size, 1) for axis, size in enumerate(d.shape)
    )


@generates(microsoft.Gelu, microsoft.QuickGelu, kinds="f", fits=True)
def activation(d: Draft) -> None:
    d.lead()
    if d.op is microsoft.QuickGelu:
        default_or(d, "alpha", 1.0, 2.0, -0.5)


@generates(microsoft.BiasGelu, microsoft.FastGelu, kinds="f", ranks=range(1, 5), fits=True)
def biased_activation(d: Draft) -> None:
    (d.operand if d.op is microsoft.BiasGelu else d.optional)(d.lead().shape[-1:])


@generates(microsoft.ScaledSiLU, dtypes=NARROW)
def scaled_silu(d: Draft) -> None:
    d.lead()
    d.optional((), d.pick(NARROW))
    default_or(d, "alpha", 0.5)


@generates(microsoft.FusedGemm, kinds="f", ranks=[2], fits=True)
def fused_gemm(d: Draft) -> None:
    gemm(d)
    options = _PARAMETERS | _OF_GEMM
    name = d.attribute("activation", [*options])
    keys = ("activation_alpha", "activation_gamma" if name == "Selu" else "activation_beta")
    d.set(**dict(zip(keys, options.get(name, ()))))


def conv_activation(d: Draft) -> None:
    options = _PARAMETERS | _OF_CONV
    name = d.attribute("activation", [*options, None])
    d.set(activation_params=options.get(name or "") or None)


@generates(microsoft.FusedConv, dtypes=SINGLE, ranks=(4, 3))
def fused_conv(d: Draft) -> None:
    if d.flag():  # with a residual, whose shape is the result's
        (batch, features, *space), channels = filled(d), d.between(1, 3)
        d.operand((batch, channels, *space))
        d.operand((features, channels, *[3] * len(space)))
        d.optional([features])
        d.operand(filled(d))
        d.set(pads=[1] * 2 * len(space))
    else:
        conv(d)
    conv_activation(d)


@generates(microsoft.FusedMatMul, microsoft.TransposeMatMul, kinds="f", ranks=range(2, 5), fits=True)
def fused_matmul(d: Draft) -> None:
    shapes = matmul_shapes(d)
    moves_batch = d.op is microsoft.FusedMatMul and len(shapes[0]) == len(shapes[1]) > 2
    for side, shape in zip("AB", shapes):
        shape = (*shape[:-2], *shape[:-3:-1]) if default_or(d, f"trans{side}", 1) else shape
        if moves_batch and d.attribute(f"transBatch{side}", (None, None, 1)):
            shape = (shape[-2], *shape[:-2], shape[-1])
        d.operand(shape)
    default_or(d, "alpha", 2.0, 0.5)


@generates(microsoft.CDist, dtypes=("float32", "float64"), ranks=[2])
def distances(d: Draft) -> None:
    features = d.size(1)
    for count, within in zip(filled(d), ((-2, 0), (0.5, 2))):  # apart: a root magnifies rounding near 0
        d.operand((count, features), within=within)
    default_or(d, "metric", "euclidean")


@generates(microsoft.ConvTransposeWithDynamicPads, dtypes=SINGLE, ranks=(4, 3))
def conv_transpose(d: Draft) -> None:
    space, groups, (channels, features) = d.rank - 2, default_or(d, "group", 2), d.sizes(2, 1)
    d.operand((d.shape[0], groups * channels, *filled(d)[2:]))
    sizes = d.operand((groups * channels, features, *(d.between(3, 4) for _ in range(space)))).shape[2:]
    d.operand([2 * space], np.int64, within=(0, 2))
    d.attribute("auto_pad", (None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER"))
    d.optional([groups * features])
    default_or(d, "kernel_shape", sizes)
    default_or(d, "dilations", [2] * space)
    if default_or(d, "strides", [2] * space):
        default_or(d, "output_padding", [1] * space)


@generates(
    microsoft.SkipLayerNormalization,
    microsoft.SkipSimplifiedLayerNormalization,
    kinds="f",
    ranks=(3, 2),
    fits=True,
)
def skip_layer_normalization(d: Draft) -> Results:
    shape = d.lead().shape
    d.operand(d.pick((shape, shape, shape[-2:], (1, *shape[1:]) if len(shape) == 3 else shape)))
    d.operand(shape[-1:])
    for _ in range(1 + (d.op is microsoft.SkipLayerNormalization)):
        d.optional(shape[-1:])
    d.attribute("epsilon", EPSILONS)
    return d.build(result=d.pick((1, 4)) if all(shape) else 1)


@generates(microsoft.GatedRMSNorm, dtypes=NARROW, ranks=range(1, 4))
def gated_rms_norm(d: Draft) -> None:
    width = d.between(1, 4)
    shape = d.operand((*filled(d)[:-1], d.between(1, 3) * width)).shape
    d.operand([width])
    d.operand(shape)
    default_or(d, "activation", "swish", "sigmoid")
    default_or(d, "epsilon", 0.1)


@generates(microsoft.GatedAdd, dtypes=NARROW, ranks=range(1, 4))
def gated_add(d: Draft) -> None:
    for shape in (filled(d), filled(d), (*filled(d)[:-1], 1)):
        d.operand(shape)


def _streams(d: Draft) -> tuple[tuple[int, ...], int, int, bool]:
    """Draws the first operand. Returns its leading shape, its streams' count and width, and whether it is flat."""
    tokens, count, width = filled(d)[:-1], d.between(1, 3), d.between(1, 4)
    is_flat = bool(default_or(d, "num_branches", count))
    d.operand((*tokens, count * width) if is_flat else (*tokens, count, width))
    return tokens, count, width, is_flat


@generates(microsoft.BranchwiseRMSNorm, dtypes=NARROW, ranks=range(1, 4))
def branchwise_rms_norm(d: Draft) -> None:
    _, count, width, _ = _streams(d)
    d.optional(d.pick(([width], [count, width], [count * width])), d.pick(NARROW))
    default_or(d, "epsilon", 0.1)


@generates(microsoft.HyperConnectionPreMix, dtypes=NARROW, ranks=range(1, 4))
def pre_mix(d: Draft) -> None:
    tokens, count, width, is_flat = _streams(d)
    gates = d.pick([[count], [count, 1], [count, width], *[[count * width]] * is_flat])
    d.operand((*tokens, *gates), d.pick(NARROW))
    default_or(d, "reduction_scale", 0.25)


@generates(microsoft.HyperConnectionPostMix, dtypes=NARROW, ranks=range(1, 4))
def post_mix(d: Draft) -> None:
    (tokens, count, width, _), dtype = _streams(d), d.pick(NARROW)
    d.operand((*tokens, width))
    d.operand((*tokens, *d.pick([[count], [count, 1], [count, width]])), dtype)
    d.optional((*tokens, count, count), dtype)


@generates(microsoft.EngramGate, dtypes=NARROW, ranks=[4])
def engram_gate(d: Draft) -> Results:
    shape = filled(d)
    for each in (shape, shape, (*shape[:2], shape[3]), shape[2:], shape[2:]):
        d.operand(each)
    default_or(d, "epsilon", 0.1)
    return d.build(result=1 if d.optional(shape[2:]) is None else 2)
