"""How to draw the losses of classifiers."""

import numpy as np

from .....dialects import onnx
from ....draw.draft import Draft, generates
from ..standard import Results


@generates(onnx.NegativeLogLikelihoodLoss, onnx.SoftmaxCrossEntropyLoss, kinds="f", ranks=range(1, 4))
def loss(d: Draft) -> Results:
    classes, ignored = d.size(1), d.attribute("ignore_index", (None, 0, -1, 9))
    d.operand((d.shape[0], classes, *d.shape[1:]))
    dtype = d.pick((np.int64, np.int32))
    if ignored == 9:
        labels = np.random.default_rng(d.between(0, 255)).integers(classes + 1, size=d.shape)
        d.constant(np.where(labels == classes, ignored, labels), dtype)
    else:
        d.operand(d.shape, dtype, within=(min(ignored or 0, 0), classes))
    d.optional([classes], within=(0.1, 2))
    d.attribute("reduction", (None, "none", "sum"))
    return d.build(result=d.between(1, 2) if d.op is onnx.SoftmaxCrossEntropyLoss else 1)
