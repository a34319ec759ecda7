"""Where onnxruntime's kernel for one of its own ops cannot be the judge."""

import numpy as np

from .engine import Known
from .onnx_layers_known import (
    has_cell_of_no_steps,
    has_nan,
    is_cropped_by_same,
    is_dilated_same,
    is_not_finite,
    may_overflow,
    operand,
    room_of,
)

KNOWN = [
    Known(
        "dilated SAME pool",
        "AveragePool MaxPool NhwcMaxPool",
        is_dilated_same,
        "They stand for standard pools, whose pad_shape counts the dilations. onnxruntime pads as if there were none.",
    ),
    Known(
        "negative SAME padding",
        "AveragePool Conv FusedConv MaxPool NhwcMaxPool QLinearAveragePool QLinearConv",
        is_cropped_by_same,
        "ONNX's inference pads by 0 then. onnxruntime crops, refuses or pads by 0, depending on the op.",
    ),
    Known(
        "attention of no tokens",
        "Attention GroupQueryAttention QAttention",
        lambda c: not c.operands[0].size,
        "The result is empty. onnxruntime divides by 0, which ends the process.",
    ),
    Known(
        "blocked pool of nothing",
        "AveragePool MaxPool",
        lambda c: not c.operands[0].size or (room_of(c) + (c.attributes["strides"] or 1)).min() <= 0,
        "The result is empty. onnxruntime divides by 0, which ends the process.",
    ),
    Known(
        "last cell of no steps",
        "DynamicQuantizeLSTM",
        has_cell_of_no_steps,
        "It is 0 for a row of length 0. With no steps at all, onnxruntime leaves it unwritten.",
    ),
    Known(
        "no history times an infinity",
        "CausalConvWithState",
        lambda c: operand(c, 3) is None and not np.isfinite(c.operands[1]).all(),
        "The documented history is of zeros, as for the standard op. onnxruntime skips those products.",
    ),
    Known(
        "sums of infinities",
        "Attention DecoderMaskedMultiHeadAttention EngramGate GatedDeltaNet GroupQueryAttention LinearAttention"
        " MultiHeadAttention QAttention",
        may_overflow,
        "No order is documented for scaling, masking and summing, and that decides between NaN and a number.",
    ),
    Known(
        "activation of NaN",
        "DynamicQuantizeLSTM MoE QMoE WordConvEmbedding",
        may_overflow,
        "The documented formulas keep a NaN. onnxruntime clips it, or takes a maximum that drops it.",
    ),
    Known(
        "running mean of an infinity",
        "SkipLayerNormalization",
        may_overflow,
        "The mean is infinite, and so is a variance that overflows. onnxruntime's running updates give NaN.",
    ),
    Known(
        "squares that overflow",
        "SimplifiedLayerNormalization SkipSimplifiedLayerNormalization",
        may_overflow,
        "As RMSNormalization, they square in 32 bits. onnxruntime uses more.",
    ),
    Known(
        "amplified activation",
        "GatedRMSNorm LinearAttentionGate",
        lambda c: (abs(c.operands[1 if "Norm" in c.op.name else 2]) > 10).any(),
        "onnxruntime's sigmoid and softplus are off by 1e-7 near 0, and a large scale magnifies that.",
    ),
    Known(
        "code of NaN",
        "QuantizeLinear DynamicQuantizeMatMul",
        lambda c: has_nan(c) if c.definition.schema.name == "QuantizeLinear" else is_not_finite(c),
        "No integer is documented for a NaN, which is also what an endless range scales a number to.",
    ),
    Known(
        "several NaNs",
        "Unique",
        lambda c: np.isnan(c.operands[0]).sum() > 1,
        "It is not documented whether NaNs are equal. They are to the standard op, and not to onnxruntime's own.",
    ),
    Known(
        "maximum with NaN or of -inf",
        "GlobalMaxPool MaxPool",
        lambda c: c.has(lambda x: ~(x > -np.inf)),
        "As for the standard pools: onnxruntime starts from the lowest finite number, and drops some NaNs.",
    ),
    Known(
        "weight of 0 on a number that is not finite",
        "Upsample",
        lambda c: c.attributes["mode"] == "linear" and is_not_finite(c),
        "As for Resize, nothing says which pixels get a weight of 0.",
    ),
]
