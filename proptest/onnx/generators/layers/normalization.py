"""How to draw the standard normalizations."""

import math

from onnx import TensorProto

from .....dialects import onnx
from ....draw.draft import Draft, generates
from ..standard import EPSILONS, Results, any_axis

_STASHES = (None, None, None, TensorProto.DOUBLE)


@generates(
    onnx.LayerNormalization,
    onnx.RMSNormalization,
    onnx.SimplifiedLayerNormalization,
    kinds="f",
    ranks=range(1, 5),
    fits=True,
)
def layer_normalization(d: Draft) -> Results:
    shape = d.lead().shape
    normalized = shape[any_axis(d, len(shape)) :]
    d.operand(d.broadcastable(shape) if d.between(0, 3) == 3 else normalized)
    d.attribute("epsilon", EPSILONS)
    counts = (1,) if d.op is onnx.RMSNormalization else (1, 1, 2)
    if d.op is onnx.RMSNormalization:
        d.attribute("stash_type", _STASHES)
    if d.op is onnx.LayerNormalization:
        d.optional(d.broadcastable(shape) if d.between(0, 3) == 3 else normalized)
        counts = (1, 1, 3, 2)
    return d.build(result=d.pick(counts) if math.prod(normalized) else 1)


@generates(onnx.BatchNormalization, kinds="f", ranks=range(2, 6), fits=True)
def batch_normalization(d: Draft) -> Results:
    channels = d.lead().shape[1:2]
    trains = d.attribute("training_mode", (None, None, None, 1))
    # Bounds give the mean a tensor of its own, which onnxruntime updates in place.
    for within in (None, None, (-2, 2) if trains else None, (0.0, 2.0)):
        d.operand(channels, within=within)
    d.attribute("epsilon", (0.1, 0.5) if trains and d.moderate else EPSILONS)
    d.attribute("momentum", (None, 0.25))
    return d.build(result=3 if trains else 1)


@generates(onnx.InstanceNormalization, onnx.GroupNormalization, kinds="f", ranks=range(3, 6), fits=True)
def instance_normalization(d: Draft) -> None:
    channels = d.lead().shape[1]
    d.operand([channels])
    d.operand([channels])
    # With a tiny one, onnxruntime's rounding errors swamp a slice whose numbers are all equal.
    d.attribute("epsilon", (0.1, 0.5) if d.moderate else EPSILONS)
    if d.op is onnx.GroupNormalization:
        d.attribute("stash_type", _STASHES)
        d.attribute("num_groups", [count for count in range(1, 5) if channels % count == 0])


@generates(onnx.MeanVarianceNormalization, kinds="f", ranks=range(1, 5))
def mean_variance_normalization(d: Draft) -> None:
    # For numbers that are all equal, onnxruntime divides 0 by 0.
    rank = (d.operand([size + 2 for size in d.shape], within=(-2, 2)) if d.moderate else d.lead()).rank
    axes = [axis - d.pick((0, rank)) for axis in d.axes(rank, 1)]
    d.attribute("axes", (None, axes) if rank == 4 else [axes])
    d.attribute("epsilon", (None, None, 0.1))


@generates(onnx.LpNormalization, kinds="f", ranks=range(1, 4), fits=True)
def lp_normalization(d: Draft) -> None:
    any_axis(d, d.lead().rank)
    d.attribute("p", (None, 1))


@generates(onnx.LRN, kinds="f", ranks=[4], fits=True)
def lrn(d: Draft) -> None:
    d.lead()
    d.attribute("size", (3, 1, 5) if d.moderate else (3, 1, 5, 2, 4))  # onnxruntime takes only odd ones
    for name, value in (("alpha", 0.5), ("beta", 0.5), ("bias", 2.0)):
        d.attribute(name, (None, value))
