"""Where the library departs from ONNX's standard for a layer, or the standard leaves the result open."""

import ml_dtypes
import numpy as np

from passwright.dialects.core.types import view

from .engine import Known

POOLS = "AveragePool LpPool MaxPool"


def is_not_finite(case):
    return case.has(lambda x: ~np.isfinite(x))


def may_overflow(case):
    """The square of such a number is infinite in 32 bits."""
    return case.has(lambda x: ~(abs(x) < 1e19))


def has_nan(case):
    return case.has(np.isnan)


def is_reference(case):
    return "reference" in case.label


def is_dilated_same(case):
    return case.attributes["auto_pad"].startswith("SAME") and max(case.attributes.get("dilations") or [1]) > 1


def room_of(case):
    """How much longer than a pool's window the padded image is, along each axis."""
    given, image = case.attributes, np.array(case.operands[0].shape[2:])
    spans = (np.array(given["kernel_shape"]) - 1) * (given["dilations"] or 1) + 1
    room = image + np.reshape(given["pads"] or [0, 0], (2, -1)).sum(0) - spans
    return room.clip(0) if given["auto_pad"].startswith("SAME") else room


def operand(case, index):
    return case.operands[index] if index < len(case.operands) else None


def _is_masked(case):
    windows = (case.attributes[f"{side}_window_size"] >= 0 for side in ("left", "right"))
    return case.attributes["is_causal"] or any(windows) or any(operand(case, i) is not None for i in (3, 6))


def leaves_gaps(case):
    """Whether the stride of a transposed convolution is longer than what it writes."""
    kernel, given = np.array(case.operands[1].shape[2:]), case.attributes
    spans = (kernel - 1) * (given["dilations"] or 1) + 1 + np.array(given["output_padding"] or 0)
    return (spans < np.array(given["strides"] or 1)).any()


def _is_misfit_half_spectrum(case):
    length, axis = operand(case, 1), operand(case, 2)
    bins = case.operands[0].shape[-2 if axis is None else axis]
    is_half = case.attributes["inverse"] and case.attributes["onesided"]
    return is_half and length is not None and length // 2 + 1 != bins


def is_far_from_zero(x, axes, epsilon=0.0):
    """Whether a mean is so many deviations from 0 that its rounding error shows."""
    x = x.astype(float)
    return x.size and (x.mean(axes) ** 2 >= 100 * (x.var(axes) + epsilon)).any()


def _has_distant_mean(case):
    x, given = case.operands[0], case.attributes
    if may_overflow(case):
        return True
    if groups := given.get("num_groups"):
        return x.size and is_far_from_zero(x.reshape(len(x), groups, -1), 2, given["epsilon"])
    axes = tuple(range(2, x.ndim))
    return given.get("training_mode", 1) and is_far_from_zero(
        x, (0, *axes) if "momentum" in given else axes, given["epsilon"]
    )


def is_cropped_by_same(case):
    """Whether SAME's windows leave out two pixels or more at the end."""
    given, shape = case.attributes, case.operands[0].shape
    is_last = given.get("channels_last") or case.definition.name.endswith("NhwcMaxPool")
    weights = 3 if case.definition.name.endswith("QLinearConv") else 1
    kernel = np.array(given["kernel_shape"] or case.operands[weights].shape[2:])
    rest = (np.array(shape[1:-1] if is_last else shape[2:]) - 1) % (given["strides"] or 1) + 1
    return given["auto_pad"].startswith("SAME") and (rest - kernel >= 2).any()


def _keeps_size(case):
    """Whether onnxruntime copies an axis along which the standard moves the samples."""
    (x, roi, scales, *_), shape = case.operands, view(case.op.result_types[0]).dims
    axes = list(case.attributes["axes"] or range(x.ndim))
    is_kept = np.array([shape[axis] in (None, x.shape[axis]) for axis in axes])
    is_cropped = roi is not None and (is_kept & (roi.reshape(2, -1).T != (0, 1)).any(1)).any()
    is_scaled = case.attributes["keep_aspect_ratio_policy"] != "stretch" if scales is None else scales != 1
    return is_cropped or ((is_kept.all() or case.attributes["antialias"]) and (is_kept & is_scaled).any())


def _smooths_a_crop_with_channels_last(case):
    x, roi, *_ = case.operands
    is_last = x.ndim == 4 and view(case.op.result_types[0]).dims[1] != x.shape[1]
    return case.attributes["antialias"] and roi is not None and is_last


def _truncates_inexactly(case):
    (x, _, scales, *_), given = case.operands, case.attributes
    is_exact = (
        scales is not None and (np.log2(scales) % 1 == 0).all() and (abs(x.astype(float)) < 2**16).all()
    )
    is_exact &= given["coordinate_transformation_mode"] in ("asymmetric", "half_pixel")
    return case.kind != "f" and given["mode"] != "nearest" and (given["antialias"] or not is_exact)


def has_cell_of_no_steps(case):
    return len(case.op.results) == 3 and not case.operands[0].shape[case.attributes.get("layout", 0)]


def _overflows_e5m2(case):
    is_e5m2 = view(case.op.result_types[0]).dtype == ml_dtypes.float8_e5m2
    return is_e5m2 and not case.attributes["saturate"] and case.has(lambda x: abs(x) > 250)


KNOWN = [
    Known(
        "dilated SAME pool",
        POOLS,
        is_dilated_same,
        "The standard's pad_shape counts the dilations. onnxruntime pads as if there were none.",
    ),
    Known(
        "average of a window longer than the image",
        "AveragePool",
        lambda c: c.opset < 19 and c.attributes["count_include_pad"] and room_of(c).min() < 0,
        "Only the image and its padding count. onnxruntime's older kernel also counts what lies beyond.",
    ),
    Known(
        "SAME with gaps",
        "ConvTranspose",
        lambda c: (
            c.attributes["auto_pad"].startswith("SAME")
            and not c.attributes["output_shape"]
            and leaves_gaps(c)
        ),
        "The standard makes the result the input times the stride. onnxruntime's is shorter.",
    ),
    Known(
        "maximum with NaN",
        "MaxPool GlobalMaxPool MaxRoiPool",
        has_nan,
        "The standard is silent. onnxruntime keeps or drops a NaN by its place in the window; we keep it.",
    ),
    Known(
        "maximum of -inf",
        "MaxPool GlobalMaxPool MaxRoiPool",
        lambda c: c.has(np.isneginf),
        "It is the maximum of the elements. onnxruntime starts from the lowest finite number.",
    ),
    Known(
        "dilated signal",
        "Col2Im",
        lambda c: len(c.operands[1]) == 1 and max(c.attributes["dilations"] or [1]) > 1,
        "With one spatial axis, onnxruntime differs from itself with a second of size 1, and from the reference.",
    ),
    Known(
        "mask over a number that is not finite",
        "Attention",
        lambda c: _is_masked(c) and may_overflow(c),
        "The standard adds -inf to a score, which may give NaN. onnxruntime overwrites or skips some.",
    ),
    Known(
        "one causal query of several new keys",
        "Attention",
        lambda c: (
            c.attributes["is_causal"]
            and operand(c, 4) is not None
            and c.operands[0].shape[-2] == 1 < c.operands[1].shape[-2]
        ),
        "The query sees the past and the first new key. onnxruntime lets a lone query see them all.",
    ),
    Known(
        "masked scores",
        "Attention",
        lambda c: c.attributes["qk_matmul_output_mode"] == 2 and _is_masked(c),
        "The standard's bias is -inf. onnxruntime shows the lowest finite number.",
    ),
    Known(
        "folded statistics",
        "BatchNormalization GroupNormalization InstanceNormalization",
        _has_distant_mean,
        "The standard subtracts the mean first. onnxruntime does that last, and loses digits or gets inf - inf.",
    ),
    Known(
        "running mean of an infinity",
        "LayerNormalization",
        may_overflow,
        "The mean is infinite, and so is a variance that overflows. onnxruntime's running updates give NaN.",
    ),
    Known(
        "negative SAME padding",
        f"{POOLS} Conv ConvInteger QLinearConv",
        is_cropped_by_same,
        "ONNX's inference pads by 0 then. onnxruntime crops, refuses or pads by 0, depending on the op.",
    ),
    Known(
        "result of the same size",
        "Resize",
        _keeps_size,
        "The standard's coordinates follow the scale and the region. onnxruntime copies what keeps its size.",
    ),
    Known(
        "antialiased crop with channels last",
        "Resize",
        _smooths_a_crop_with_channels_last,
        "What lies outside the image gets extrapolation_value. onnxruntime writes it as if channels were first.",
    ),
    Known(
        "cubic weights of large numbers",
        "Resize",
        lambda c: c.attributes["mode"] == "cubic" and c.has(lambda x: abs(x) > 50),
        "onnxruntime's polynomials cancel in 32 bits, so a weight is off by 1e-6. A large pixel magnifies that.",
    ),
    Known(
        "integers from inexact weights",
        "Resize",
        _truncates_inexactly,
        "The standard is silent. onnxruntime truncates 0.9999999 to 0, and if it antialiases, rounds each axis.",
    ),
    Known(
        "infinite bias in 16 bits",
        "Conv ConvTranspose",
        lambda c: c.dtype == np.float16 and operand(c, 2) is not None and np.isinf(c.operands[2]).any(),
        "The standard does not say if the sum is rounded, and so may overflow, before the bias is added.",
    ),
    Known(
        "overflow of E5M2",
        "QuantizeLinear",
        _overflows_e5m2,
        "Without saturation, the standard's table gives an infinity. onnxruntime gives NaN for some.",
    ),
    Known(
        "amplified activation",
        "RNN GRU LSTM",
        lambda c: (abs(c.operands[2]) > 50).any(),
        "onnxruntime's sigmoid and tanh are off by 1e-7 where they saturate, and large weights magnify that.",
    ),
    Known(
        "squares that overflow",
        "RMSNormalization",
        may_overflow,
        "The standard squares in the precision of stash_type. onnxruntime uses more.",
    ),
    Known(
        "no variance",
        "MeanVarianceNormalization",
        lambda c: (
            c.opset < 29
            and (may_overflow(c) or is_far_from_zero(c.operands[0], c.attributes["axes"], -1e-14))
        ),
        "The standard adds 1e-9 to the deviation. onnxruntime does not, and divides 0 by 0.",
    ),
    Known(
        "sliding sum",
        "LRN",
        lambda c: c.has(lambda x: ~(abs(x) < 50)),
        "Only nearby channels count. onnxruntime subtracts a square that has left the window, which leaves a trace.",
    ),
    Known(
        "code of NaN",
        "QuantizeLinear",
        has_nan,
        "The standard gives no integer for a NaN.",
    ),
    Known(
        "endless range",
        "DynamicQuantizeLinear",
        is_not_finite,
        "The scale is not finite, so the codes are those of NaN, for which the standard gives no integer.",
    ),
    Known(
        "empty product",
        "MatMulInteger QLinearMatMul",
        lambda c: c.operands[0].shape[-1] == 0,
        "A sum of nothing is 0. onnxruntime leaves the result unwritten.",
    ),
    Known(
        "vector of zero points for rows",
        "MatMulInteger QLinearMatMul",
        lambda c: (zero := operand(c, 2)) is not None and zero.ndim == 1 and zero.size != 1,
        "The standard has one for each row. onnxruntime refuses that, and the reference takes them for columns.",
    ),
    Known(
        "empty instance",
        "InstanceNormalization",
        lambda c: 0 in c.operands[0].shape[2:],
        "The result is empty. onnxruntime ends the process.",
    ),
    Known(
        "mean of nothing",
        "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
        lambda c: c.attributes["reduction"] == "mean" and not c.operands[1].size and not is_reference(c),
        "The standard leaves it open. It is NaN in the reference and here, and 0 in onnxruntime.",
    ),
    Known(
        "infinite score",
        "SoftmaxCrossEntropyLoss",
        lambda c: (is_reference(c) or c.dtype == np.float64) and c.has(lambda x: ~(x < np.inf)),
        "The softmax divides by NaN. The reference, and onnxruntime in 64 bits, give other classes a number.",
    ),
    Known(
        "transform of a number that is not finite",
        "DFT STFT",
        may_overflow,
        "The standard is silent. Which bins get NaN and which inf depends on the order of the sums.",
    ),
    Known(
        "symmetric window of one",
        "BlackmanWindow HammingWindow HannWindow",
        lambda c: c.operands[0] == 1 and not c.attributes["periodic"],
        "The standard's formula divides 0 by 0.",
    ),
    Known(
        "aspect ratio of negative axes",
        "Resize",
        lambda c: (
            c.attributes["keep_aspect_ratio_policy"] != "stretch" and min(c.attributes["axes"] or [0]) < 0
        ),
        "They count from the back. onnxruntime leaves them out.",
    ),
    Known(
        "activation of NaN",
        "RNN GRU LSTM",
        may_overflow,
        "The standard's formulas keep a NaN. onnxruntime clips each activation's input, which drops it.",
    ),
    Known(
        "last cell of no steps",
        "LSTM",
        has_cell_of_no_steps,
        "The standard is silent. onnxruntime gives 0 for a row of length 0, and here leaves it unwritten.",
    ),
    Known(
        "no sequences",
        "GRU LSTM",
        lambda c: (
            not c.operands[0].shape[1 - c.attributes["layout"]]
            or (c.op.name == "onnx.GRU" and not c.operands[0].size)
        ),
        "The results are empty, or 0. onnxruntime ends the process.",
    ),
    Known(
        "half spectrum of another length",
        "DFT",
        _is_misfit_half_spectrum,
        "The spectrum is cut or padded to the bins of dft_length, as in the reference. onnxruntime mirrors it first.",
    ),
    Known(
        "weight of 0 on a number that is not finite",
        "DeformConv Resize RoiAlign",
        lambda c: may_overflow(c) and c.attributes.get("mode") != "nearest",
        "The standard does not say which pixels get a weight of 0. onnxruntime gives it to others than we do.",
    ),
]
