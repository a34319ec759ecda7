"""Layers in the corners where the sweeps found a wrong result, and invalid operands, which must not give one."""

from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import pytest

from passwright.dialects import PasswrightError
from passwright.dialects.onnx import microsoft, nchwc
from passwright.dialects.onnx.retired import RESPELLED
from passwright.formats.onnx import from_proto
from passwright.interp import Runner
from passwright.passes.onnx.decompose.driver import DECOMPOSITIONS
from sweeps import onnx_custom, onnx_layers

INF, NAN = np.inf, np.nan
f16, f32, i32, i64, u8 = (partial(np.array, dtype=name) for name in ("f2", "f4", "i4", "i8", "u1"))
ONE, ZERO = f32(1), u8(0)


def run(op, *operands):
    """`op` is its name and attributes, as ONNX's text has them. The operands are inputs; None leaves one out."""
    names = ["" if x is None else f"x{index}" for index, x in enumerate(operands)]
    node = onnx.parser.parse_node(f"y = {op}({', '.join(names)})")
    given = {name: x for name, x in zip(names, operands) if name}
    ports = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in given.items()
    ]
    node.output.extend(["state"] * ("WithState" in op) + ["keys", "values"] * ("GroupQuery" in op))
    graph = onnx.helper.make_graph([node], "test", ports, [onnx.ValueInfoProto(name="y")])
    opsets = [onnx.helper.make_opsetid(*each) for each in (("", 27), ("com.microsoft", 1))]
    return Runner().compile(from_proto(onnx.helper.make_model(graph, opset_imports=opsets)))(*given.values())[
        0
    ]


def ones(*shape, dtype="f4"):
    return np.ones(shape, dtype)


HUNDREDS = 300 * ones(1, 1, 8, dtype="f2")
RESULTS = {
    "an infinite weight reaches only its own pixels": (
        ("ConvTranspose<strides = [2]>", f32([[[1, 2]]]), f32([[[INF, 1]]])),
        f32([[[INF, 1, INF, 2]]]),
    ),
    "a pool's window may be longer than the image": (
        ("MaxPool<kernel_shape = [3], strides = [2]>", f32([[[1, 2]]])),
        f32([[[2]]]),
    ),
    "no images have no blocks": (("Col2Im", ones(0, 6, 3), i64([5]), i64([3])), ones(0, 2, 5)),
    "a sample outside an image of NaN is 0": (
        ("GridSample", NAN * ones(1, 1, 1, 1), 5 * ones(1, 1, 1, 2)),
        f32([[[[0]]]]),
    ),
    "a tap outside an infinite image is 0": (
        ("DeformConv", INF * ones(1, 1, 1, 1), ones(1, 1, 1, 1), 5 * ones(1, 2, 1, 1)),
        f32([[[[0]]]]),
    ),
    "a box outside an image of NaN is 0": (
        ("RoiAlign<sampling_ratio = 1>", NAN * ones(1, 1, 1, 1), f32([[5, 5, 6, 6]]), i64([0])),
        f32([[[[0]]]]),
    ),
    "the nearest pixel is found in 32 bits": (
        ('Resize<nearest_mode = "floor">', f32([0, 1, 2, 3, 4, 5]), None, f32([0.6])),
        f32([0, 2, 3]),
    ),
    "interpolated integers are truncated": (
        ('Resize<mode = "linear">', u8([[0, 1]]), None, f32([1, 2])),
        u8([[0, 0, 0, 1]]),
    ),
    "a flat image of integers stays flat": (
        ('Resize<mode = "linear">', i32([[2**24 + 1] * 3] * 3), None, None, i64([7, 5])),
        np.full((7, 5), 2**24 + 1, "i4"),
    ),
    "a grid of one image and one column": (
        ("AffineGrid<align_corners = 1>", f32([[[1, 0, 0], [0, 1, 0]]]), i64([1, 1, 2, 1])),
        f32([[[[1, -1]], [[1, 1]]]]),
    ),
    "a group far from 0 keeps its variance": (
        ("GroupNormalization<num_groups = 1, epsilon = 0.0>", f32([[[9999, 10001]]]), f32([1]), f32([0])),
        f32([[[-1, 1]]]),
    ),
    "scores may exceed 16 bits": (("Attention", *[HUNDREDS[None]] * 3), HUNDREDS[None]),
    "grouped scores may exceed 16 bits": (
        (
            "com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>",
            *(*[HUNDREDS] * 3, None, None, i32([0]), i32(1)),
        ),
        HUNDREDS,
    ),
    "the scores of several heads may exceed 16 bits": (
        ("com.microsoft.MultiHeadAttention<num_heads = 1>", *[HUNDREDS] * 3),
        HUNDREDS,
    ),
    "a product may fit in 16 bits only when it is scaled": (
        ("com.microsoft.FusedMatMul<alpha = 0.25>", f16([[256]]), f16([[512]])),
        f16([[32768]]),
    ),
    "a causal convolution may exceed 16 bits before its activation": (
        ('CausalConvWithState<activation = "silu">', f16([[[-1000]]]), f16([[[1000]]])),
        f16([[[0]]]),
    ),
    "a gate's terms may exceed 16 bits": (
        ("RNN<hidden_size = 1>", f16([[[300]]]), f16([[[300]]]), f16([[[-300]]]), None, None, f16([[[300]]])),
        f16([[[[0]]]]),
    ),
    "a windowed frame may exceed 16 bits": (
        ("STFT", f16([[[256], [-256], [256], [256]]]), i64(4), f16([256, 0, 0, -256])),
        f16([[[[0, 0], [INF, -INF], [INF, 0]]]]),
    ),
    "a real signal may lack its last axis, as PyTorch exports it": (
        ("STFT", f32([[1, 2, 4]]), i64(1), f32([1, 1])),
        f32([[[[3, 0], [-1, 0]], [[6, 0], [-2, 0]]]]),
    ),
    "a shape may be a scalar to Expand": (("Expand", f32([2]), i64(3)), f32([2, 2, 2])),
    "a length may be a list of one": (("DFT", f32([[[1], [2]]]), i64([1])), f32([[[1, 0]]])),
    "no scales may be an empty list": (
        ("Resize", f32([1, 2]), f32([]), f32([]), i64([4])),
        f32([1, 1, 2, 2]),
    ),
    "no tokens are rotated": (
        ("RotaryEmbedding<num_heads = 1>", ones(1, 0, 2), *[ones(1, 0, 1)] * 2),
        ones(1, 0, 2),
    ),
    "no tokens are rotated by onnxruntime's op": (
        ("com.microsoft.RotaryEmbedding", ones(1, 0, 4), i64([0]), ones(1, 2), ones(1, 2)),
        ones(1, 0, 4),
    ),
    "no samples have no loss": (('SoftmaxCrossEntropyLoss<reduction = "sum">', ones(0, 2), i64([])), f32(0)),
    "a quantized average counts the overhang": (
        (
            "com.microsoft.QLinearAveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1>",
            *(u8([[[100, 100, 100]]]), ONE, ZERO, ONE, ZERO),
        ),
        u8([[[100, 50]]]),
    ),
    "dynamic pads apply to VALID": (
        (
            'com.microsoft.ConvTransposeWithDynamicPads<auto_pad = "VALID">',
            ones(1, 1, 1),
            f32([[[1, 2, 3]]]),
            i64([1, 1]),
        ),
        f32([[[2]]]),
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_result(name):
    call, wanted = RESULTS[name]
    np.testing.assert_array_equal(run(*call), wanted, strict=True)


IMAGE, BOX = ones(1, 1, 2, 2), f32([[0, 0, 1, 1]])
OUT_OF_RANGE = "is out of range|expected True"
ERRORS = [
    ("does not fit in an image", "Conv", ones(1, 1, 2), ones(1, 1, 3)),
    ("kernel_shape does not suit", "Conv<kernel_shape = [2]>", ones(1, 1, 2), ones(1, 1, 1)),
    ("for each channel", "Conv", ones(1, 1, 2), ones(2, 1, 1), ones(1)),
    (OUT_OF_RANGE, "MaxUnpool<kernel_shape = [1]>", ones(1, 1, 2), i64([[[0, 2]]])),
    ("does not hold the blocks", "Col2Im", ones(1, 2, 6), i64([4]), i64([2])),
    (OUT_OF_RANGE, "RoiAlign<sampling_ratio = 1>", IMAGE, BOX, i64([1])),
    (OUT_OF_RANGE, "MaxRoiPool<pooled_shape = [1, 1]>", IMAGE, f32([[1, 0, 0, 1, 1]])),
    ("no mode", 'RoiAlign<sampling_ratio = 1, mode = "min">', IMAGE, BOX, i64([0])),
    ("cannot resize", "Resize", ones(2), None, None, i64([0])),
    (OUT_OF_RANGE, "RNN<hidden_size = 1>", *[ones(1, 1, 1)] * 3, None, i32([2])),
    ("hidden_size = 2", "RNN<hidden_size = 2>", *[ones(1, 1, 1)] * 3),
    (OUT_OF_RANGE, "RotaryEmbedding", ones(1, 1, 1, 2), ones(2, 1), ones(2, 1), i64([[-1]])),
    ("not 1 or 2", "LpNormalization<p = 3>", ones(2)),
    ("does not fit in a signal", "STFT", ones(1, 2, 1), i64(1), None, i64(3)),
    ("outside the spectrum", "MelWeightMatrix", i64(2), i64(16), i64(8000), f32(0), f32(6000)),
]


@pytest.mark.parametrize("case", ERRORS, ids=lambda case: case[1])
def test_invalid_operands_are_an_error(case):
    with pytest.raises(PasswrightError, match=case[0]):
        run(*case[1:])


def test_every_custom_op_with_a_decomposition_is_swept():
    ops = [domain[name] for domain in (microsoft, nchwc) for name in dir(domain) if name[0].isupper()]
    decomposed = {op.name for op in ops if DECOMPOSITIONS.candidates(op.name)}
    others = (*RESPELLED, "MemcpyFromHost", "MemcpyToHost", "SimplifiedLayerNormalization")
    held = {op.name for op in onnx_custom.SWEEP.ops} | {f"microsoft.{name}" for name in onnx_custom.UNDRAWN}
    assert held == decomposed | {f"onnx.{name}" for name in others}


@pytest.mark.slow
@pytest.mark.parametrize("op", onnx_layers.OPS, ids=lambda op: op.name)
def test_every_version_of_a_layer_is_compared(op):
    """The sweep picks versions at random, and few draws suit an old one."""
    for opset in onnx_layers.versions(op):
        sweep = replace(onnx_layers.SWEEP, forms=partial(onnx_layers.forms, opsets=[opset]))
        tally = sweep.run(op, programs=8 if (op.schema.name, opset) in onnx_layers.OLD_FORMS else 2)
        assert not tally.faults, tally.faults[0]
        assert tally.compared, opset
