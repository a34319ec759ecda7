"""Whole transformer layers fuse, and onnxruntime gets the same from them at every size."""

import ml_dtypes
import numpy as np
import pytest
from onnx_layers import Layer
from onnx_support import assert_same, onnxruntime, run

from passwright import passes
from passwright.dialects.core.ops import attributes_of
from passwright.formats.onnx import from_proto, to_proto

MICROSOFT = "domain=com.microsoft"
SIZES = ((2, 3, 2), (1, 1, 4), (3, 2, 0), (0, 2, 1), (2, 0, 1))


def optimized(layer, options=""):
    before = layer.proto()
    passes.run_pipeline(module := from_proto(before), f"optimize-onnx{{{options}}}")
    return before, module


def heavy_ops(module):
    """Without the arithmetic on masks and sizes."""
    names = (op.name.partition(".")[2] for op in module.walk())
    return " ".join(
        name
        for name in names
        if any(part in name for part in ("Att", "Mat", "Soft", "Embed", "Norm", "Transp"))
    )


@pytest.mark.parametrize(
    ("layer", "options", "left"),
    [
        ({}, "", "MatMul Attention"),
        ({}, MICROSOFT, "Attention"),
        ({"mask": "causal"}, "", "MatMul Attention"),
        ({"mask": "causal"}, f"{MICROSOFT} finite=true", "Attention"),
        ({"mask": "filled"}, "finite=true", "MatMul Attention"),
        ({"mask": "flags"}, MICROSOFT, "Attention"),
        ({"mask": "keys", "embeds": 3}, MICROSOFT, "EmbedLayerNormalization Attention"),
        (
            {"mask": "keys", "embeds": 2},
            f"{MICROSOFT} binary_masks=true",
            "EmbedLayerNormalization Attention",
        ),
        ({"mask": "bias", "cache": True}, MICROSOFT, "MatMul MultiHeadAttention"),
        ({"mask": "blank rows", "cache": True}, f"{MICROSOFT} finite=true", "MatMul MultiHeadAttention"),
        ({"mask": "bias", "groups": 1}, "", "MatMul Attention"),
        (
            {"mask": "keys", "groups": 1, "cache": True, "rotary": True},
            "",
            "MatMul RotaryEmbedding RotaryEmbedding Attention",
        ),
    ],
    ids=str,
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float16, 5e-2)])
def test_a_layer_is_fused_for_all_sizes(layer, options, left, dtype, tolerance):
    before, module = optimized(made := Layer(dtype=dtype, **layer), options)
    assert heavy_ops(module) == left
    after = to_proto(module)
    for sizes in SIZES:
        inputs = made.inputs(*sizes)
        # onnxruntime's own MatMul and Reshape fail on some empty tensors.
        assert_same(
            onnxruntime(after, *inputs), (onnxruntime if all(sizes[:2]) else run)(before, *inputs), tolerance
        )


def test_bfloat16_is_fused():
    layer = Layer(dtype=ml_dtypes.bfloat16, mask="keys", groups=1, cache=True, rotary=True)
    before, module = optimized(layer)
    assert heavy_ops(module) == "MatMul RotaryEmbedding RotaryEmbedding Attention"
    inputs = layer.inputs()
    found, wanted = (
        [x.astype(np.float32) for x in run(proto, *inputs)] for proto in (to_proto(module), before)
    )
    assert_same(found, wanted, 5e-2)


def test_a_triangle_becomes_the_causal_flag():
    [attention] = (op for op in optimized(Layer(mask="causal"))[1].walk() if op.name == "onnx.Attention")
    assert len(attention.operands) == 3 and attributes_of(attention)["is_causal"] == 1


def test_a_mask_of_other_numbers_than_0_and_1_keeps_its_meaning():
    before, module = optimized(layer := Layer(mask="keys"), MICROSOFT)
    x, mask = layer.inputs()[0], np.int64([[1, 2, 0], [-1, 1, 1]])
    assert_same(onnxruntime(to_proto(module), x, mask), onnxruntime(before, x, mask), 2e-5)
    promised = to_proto(optimized(Layer(mask="keys"), f"{MICROSOFT} binary_masks=true")[1])
    assert not np.allclose(onnxruntime(promised, x, mask), onnxruntime(before, x, mask), atol=1e-3)


def test_custom_ops_become_standard_ones_unless_their_domain_is_named():
    custom = to_proto(optimized(Layer(embeds=3), MICROSOFT)[1])
    for options, domains in (("", {""}), (MICROSOFT, {"", "com.microsoft"})):
        passes.run_pipeline(module := from_proto(custom), f"optimize-onnx{{{options}}}")
        assert {node.domain for node in to_proto(module).graph.node} == domains
