"""What decompositions look like, what they refuse, and the forms that onnxruntime's CPU kernels lack."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from passwright import formats, passes
from passwright.dialects.core.errors import InvalidInput, Unsupported
from passwright.formats.onnx import from_proto, to_proto
from passwright.interp import Runner
from passwright.passes.onnx.decompose import nchwc
from passwright.passes.onnx.decompose.driver import decomposed_ops
from passwright.proptest import check_pass
from support import check_pipeline, filecheck

RANDOM = np.random.default_rng(0)
FILTER_AXES = (0, 2, 4, 5, 3, 1)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def codes(*shape):
    return RANDOM.integers(256, size=shape).astype(np.uint8)


def graph_of(nodes, shape, weights, opset=17):
    """From `x` to `y`."""
    ports = [
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [onnx.ValueInfoProto(name="y")],
    ]
    graph = helper.make_graph(
        nodes, "test", *ports, [numpy_helper.from_array(w, name) for name, w in weights.items()]
    )
    versions = {node.domain: 1 for node in nodes} | {"": opset}
    return helper.make_model(
        graph, ir_version=10, opset_imports=[helper.make_opsetid(*v) for v in versions.items()]
    )


def model_of(name, x, *operands, opset=17, **attributes):
    """One com.microsoft node, whose operands after the first are constants."""
    weights = {f"w{index}": each for index, each in enumerate(operands) if each is not None}
    inputs = ["x", *("" if each is None else f"w{index}" for index, each in enumerate(operands))]
    return graph_of(
        [helper.make_node(name, inputs, ["y"], domain="com.microsoft", **attributes)], x.shape, weights, opset
    )


def theirs(model, x):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]


def decomposed(model, pipeline="onnx-decompose"):
    passes.run_pipeline(module := from_proto(model), pipeline)
    return module


def ours(name, x, *operands, **attributes):
    return Runner().compile(decomposed(model_of(name, x, *operands, **attributes)))(x)[0]


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


def test_fused_gemm_is_a_gemm_and_its_activation():
    check_pipeline(
        "onnx-decompose",
        """
        // CHECK: %[[PRODUCT:.*]] = "onnx.Gemm"
        // CHECK-SAME: transB = 1
        // CHECK-NEXT: "onnx.LeakyRelu"(%[[PRODUCT]])
        // CHECK-SAME: alpha = 2.5{{0*}}e-01
        // CHECK-NOT: microsoft
        func.func @main(%a: tensor<?x3xf32>, %b: tensor<4x3xf32>) -> tensor<?x4xf32> {
          %y = "microsoft.FusedGemm"(%a, %b) {transB = 1 : si64, activation = "LeakyRelu", activation_alpha = 0.25 : f32}
            : (tensor<?x3xf32>, tensor<4x3xf32>) -> tensor<?x4xf32>
          return %y : tensor<?x4xf32>
        }
        """,
    )


@pytest.mark.parametrize(("opset", "kept", "absent"), [(20, "Gelu", "Erf"), (11, "Erf", "Gelu")])
def test_a_newer_standard_op_is_used_only_where_the_opset_has_it(opset, kept, absent):
    model = to_proto(decomposed(model_of("BiasGelu", normal(2, 3), normal(3), opset=opset)))
    kinds = {node.op_type for node in model.graph.node}
    assert kept in kinds and absent not in kinds and model.opset_import[0].version == opset


def test_an_old_op_whose_type_newer_opsets_dropped_computes_in_another():
    check_pipeline(
        "onnx-decompose",
        """
        // CHECK: "onnx.ReduceLogSum"({{.*}}) : (tensor<f64>)
        func.func @main(%x: tensor<i64>) -> tensor<i64> {
          %y = "onnx.ReduceLogSumV11"(%x) : (tensor<i64>) -> tensor<i64>
          return %y : tensor<i64>
        }
        """,
    )


@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize(
    ("name", "weights", "attributes"),
    [
        ("MatMulNBits", (codes(256, 8, 16), normal(256, 8)), {}),
        ("MatMulNBits", (codes(256, 8, 8), normal(256, 8)), {"bits": 2}),
        ("MatMulBnb4", (codes(256 * 128), normal(256 * 8)), {"quant_type": 1}),
    ],
)
def test_quantized_weights_stay_small(name, weights, attributes, opset):
    model = model_of(name, normal(2, 256), *weights, opset=opset, K=256, N=256, block_size=32, **attributes)
    assert to_proto(decomposed(model)).ByteSize() < 1.1 * model.ByteSize()


def test_shared_quantized_weights_are_stored_once():
    sizes = {"domain": "com.microsoft", "K": 256, "N": 256, "block_size": 32}
    nodes = [helper.make_node("MatMulNBits", [x, "w", "s"], [y], **sizes) for x, y in ("xh", "hy")]
    model = graph_of(nodes, (2, 256), {"w": codes(256, 8, 16), "s": normal(256, 8)}, opset=21)
    assert to_proto(decomposed(model)).ByteSize() < 1.1 * model.ByteSize()


X, MOE = normal(1, 2, 4), (normal(2, 2), normal(2, 4, 4), None, normal(2, 4, 4))
REFUSED = [
    (
        "past_sequence_length",
        model_of("Attention", X, normal(4, 12), num_heads=2, past_present_share_buffer=1),
    ),
    ("activation Mystery", model_of("FusedGemm", X[0], normal(4, 2), activation="Mystery")),
    ("bits = 3", model_of("MatMulNBits", X, codes(2, 1, 6), normal(2), K=4, N=2, bits=3, block_size=16)),
    (
        "weight_prepacked = 1",
        model_of("MatMulNBits", X, codes(2, 1, 8), normal(2), K=4, N=2, block_size=16, weight_prepacked=1),
    ),
    ("use_sparse_mixer = 1", model_of("MoE", X, *MOE, use_sparse_mixer=1)),
    ("metric = 'jaccard'", model_of("CDist", X[0], X[0], metric="jaccard")),
]


@pytest.mark.parametrize(("form", "model"), REFUSED, ids=[form for form, _ in REFUSED])
def test_an_unsupported_form_is_refused_by_name(form, model):
    name = model.graph.node[0].op_type
    with pytest.raises(Unsupported, match=f"{name}.*{form}"):
        decomposed(model)
    assert [
        node.op_type for node in to_proto(decomposed(model, "onnx-decompose{partial=true}")).graph.node
    ] == [name]


def test_packed_attention_operands_are_the_separate_ones():
    packed = normal(2, 3, 2, 3, 4)
    query, key, value = (packed[:, :, :, index].reshape(2, 3, 8) for index in range(3))
    wanted = theirs(model_of("MultiHeadAttention", query, key, value, num_heads=2), query)
    assert_close(ours("MultiHeadAttention", packed, num_heads=2), wanted)
    assert_close(ours("MultiHeadAttention", query, packed[:, :, :, 1:], num_heads=2), wanted)


def test_grouped_attention_normalizes_each_head_before_it_rotates():
    (query, key, value), gains = normal(3, 1, 3, 32), normal(2, 16)
    rest, options = (
        (None, None, np.int32([2]), np.int32(3), *normal(2, 4, 8)),
        {"num_heads": 2, "kv_num_heads": 2, "do_rotary": 1},
    )

    def normalized(x, gain, epsilon):
        heads = x.reshape(1, 3, 2, 16)
        return (heads / np.sqrt((heads**2).mean(3, keepdims=True) + epsilon) * gain).reshape(x.shape)

    plain = model_of("GroupQueryAttention", query, normalized(key, gains[1], 0.5), value, *rest, **options)
    plain.graph.node[0].output.extend(["present_key", "present_value"])
    found = ours(
        "GroupQueryAttention", query, key, value, *rest, *[None] * 5, *gains, k_norm_epsilon=0.5, **options
    )
    assert_close(found, theirs(plain, normalized(query, gains[0], 1e-6)))


def test_bnb4_without_a_transpose_multiplies_by_the_stored_weights():
    weights, sizes = (codes(24), normal(3)), {"K": 16, "N": 3, "block_size": 16, "quant_type": 1}
    identity, x = np.eye(16, dtype=np.float32), normal(2, 3)
    stored = theirs(model_of("MatMulBnb4", identity, *weights, **sizes), identity).T
    assert_close(ours("MatMulBnb4", x, *weights, transB=0, **sizes), x @ stored)


def test_packed_zero_points_follow_the_group_index():
    x, sizes = normal(2, 32), {"K": 32, "N": 2, "block_size": 16}
    weights, groups = (codes(2, 2, 8), normal(2, 2)), RANDOM.integers(2, size=32).astype(np.int32)
    wanted = theirs(model_of("MatMulNBits", x, *weights, np.float32([[3, 5], [7, 9]]), groups, **sizes), x)
    assert_close(ours("MatMulNBits", x, *weights, np.uint8([[0x53], [0x97]]), groups, **sizes), wanted)


def test_the_layouts_of_swiglu_agree():
    x, logits, first, second = normal(3, 4), normal(3, 2), normal(2, 6, 4), normal(2, 4, 3)
    gate, up, options = first[:, ::2], first[:, 1::2], {"activation_type": "swiglu", "swiglu_limit": 1.0}
    wanted = theirs(model_of("MoE", x, logits, first, None, second, swiglu_fusion=1, **options), x)
    assert_close(
        ours("MoE", x, logits, np.hstack([gate, up]), None, second, swiglu_fusion=2, **options), wanted
    )
    assert_close(ours("MoE", x, logits, gate, None, second, None, up, **options), wanted)


def test_a_third_projection_gates_an_expert_as_swiglu_does():
    x, logits, first, second = normal(3, 4), normal(3, 2), normal(2, 6, 4), normal(2, 4, 3)
    wanted = theirs(
        model_of("MoE", x, logits, first, None, second, activation_type="swiglu", swiglu_fusion=1), x
    )
    assert_close(
        ours("MoE", x, logits, first[:, ::2], None, second, None, first[:, 1::2], activation_type="silu"),
        wanted,
    )


def test_the_projections_of_an_expert_may_differ_in_width():
    x, packed, scales = normal(3, 16), codes(2, 16, 8), normal(2, 16) / 9
    start = (x, normal(3, 2), packed, scales, None)
    as_bytes = np.stack([packed & 15, packed >> 4], axis=3).reshape(2, 16, 16) + np.uint8(128 - 8)
    wanted = theirs(model_of("QMoE", *start, packed, scales), x)
    assert_close(ours("QMoE", *start, as_bytes, scales, fc2_expert_weight_bits=8), wanted)


def with_results(model, *names):
    model.graph.node[0].output[:] = names
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name)
    return model


def rms_with_statistics(x):
    node = helper.make_node("SimplifiedLayerNormalization", ["x", "gain"], ["y"], axis=1)
    return with_results(graph_of([node], x.shape, {"gain": normal(*x.shape[1:])}), "y", "inverse")


ATTENTION = (normal(4, 12), normal(12))
RARE = {
    "a mask of one column": lambda x: model_of(
        "Attention", x, *ATTENTION, np.int32([[0], [1]]), num_heads=2, mask_filter_value=-1e30
    ),
    "rows that are masked whole": lambda x: model_of(
        "Attention",
        x,
        *ATTENTION,
        np.int32([3, 3, 1, 2]),
        num_heads=2,
        unidirectional=1,
        mask_filter_value=-20.0,
    ),
    "lengths with their sums": lambda x: model_of(
        "MultiHeadAttention", x, x, x, None, np.int32([2, 1, 0, 3, 6, 0, 3, 6]), num_heads=2
    ),
    "the statistics of RMS normalization": rms_with_statistics,
    "a router's full scores": lambda x: with_results(
        model_of("MoEGroupRouter", x, normal(4), top_k=1), "", "scores", "weights"
    ),
    "a transposed vector": lambda x: model_of("FusedMatMul", x, normal(4), transB=1),
}


@pytest.mark.parametrize("form", RARE)
def test_forms_that_the_generators_do_not_draw(form):
    model = RARE[form](x := normal(2, 3, 4))
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    for found, expected in zip(Runner().compile(decomposed(model))(x), wanted, strict=True):
        assert found.shape == expected.shape
        assert_close(found, expected)


def ours_as_it_is(model, x):
    return Runner().compile(from_proto(model))(x)[0]


def blocked_convolution(filters, block):
    outputs, inputs, *window = filters.shape
    stored = filters.reshape(outputs // block, block, inputs // block, block, *window).transpose(FILTER_AXES)
    steps = [
        ("ReorderInput", ["x"], "a", {}),
        ("Conv", ["a", "w"], "b", {}),
        ("ReorderOutput", ["b"], "y", {"channels": outputs}),
    ]
    nodes = [
        helper.make_node(kind, xs, [y], domain="com.microsoft.nchwc", **given) for kind, xs, y, given in steps
    ]
    return graph_of(nodes, ("batch", inputs, "height", "width"), {"w": stored.reshape(filters.shape)})


@pytest.mark.parametrize("block", [8, 16])
def test_a_blocked_model_from_any_cpu_becomes_a_plain_convolution(block):
    x, filters = normal(2, 32, 4, 5), normal(16, 32, 3, 3)
    module = decomposed(blocked_convolution(filters, block), f"onnx-decompose{{nchwc_block={block}}}")
    filecheck(
        "// CHECK-NOT: Transpose\n// CHECK: onnx.Conv\n// CHECK-NOT: Transpose", formats.to_text(module)
    )
    plain = graph_of([helper.make_node("Conv", ["x", "w"], ["y"])], x.shape, {"w": filters})
    assert_close(Runner().compile(module)(x)[0], theirs(plain, x))


@pytest.mark.parametrize("use", [decomposed, lambda model: ours_as_it_is(model, normal(1, 16, 2, 2))])
def test_a_block_size_that_is_assumed_gets_a_warning(use):
    with pytest.warns(UserWarning, match="nchwc_block"):
        use(blocked_convolution(normal(16, 16, 1, 1), 16))


@pytest.mark.filterwarnings("error")
def test_a_block_size_that_is_named_or_evident_gets_no_warning(monkeypatch):
    monkeypatch.setattr(nchwc, "NATIVE_BLOCK", 16)
    decomposed(blocked_convolution(normal(16, 16, 1, 1), 8), "onnx-decompose{nchwc_block=8}")
    x, filters = normal(1, 16, 2, 2), normal(24, 16, 1, 1)
    model, wanted = blocked_convolution(filters, 8), np.einsum("nchw,oc->nohw", x, filters[..., 0, 0])
    assert_close(ours_as_it_is(model, x), wanted)
    assert_close(Runner().compile(decomposed(model))(x)[0], wanted)


def test_a_block_size_that_cannot_be_right_is_refused():
    model = blocked_convolution(normal(8, 24, 1, 1), 8)
    with pytest.raises(Unsupported, match="24 channels are not whole blocks of 16"):
        decomposed(model, "onnx-decompose{nchwc_block=16}")
    with pytest.raises(InvalidInput, match="nchwc_block must be"):
        decomposed(model, "onnx-decompose{nchwc_block=5}")


@pytest.mark.filterwarnings("ignore:.*nchwc blocks")
@pytest.mark.parametrize("space", [(6, 6), ("height", "width")])
def test_a_branching_network_as_onnxruntime_blocks_it(space, tmp_path):
    shapes = {"stem": (32, 3, 3, 3), "deep": (32, 1, 3, 3), "gate": (32, 32, 1, 1), "head": (20, 96, 1, 1)}
    nodes = [
        helper.make_node("Conv", ["x", "stem"], ["a"]),
        helper.make_node("Conv", ["a", "deep"], ["b"], group=32, pads=[1] * 4),
        helper.make_node("GlobalAveragePool", ["b"], ["c"]),
        helper.make_node("Conv", ["c", "gate"], ["d"]),
        helper.make_node("Sigmoid", ["d"], ["e"]),
        helper.make_node("Mul", ["b", "e"], ["f"]),
        helper.make_node("Tanh", ["a"], ["g"]),
        helper.make_node("Add", ["g", "b"], ["h"]),
        helper.make_node("Concat", ["b", "h"], ["both"], axis=1),
        helper.make_node("Concat", ["f", "both"], ["i"], axis=1),
        helper.make_node("Conv", ["i", "head"], ["y"]),
    ]
    model = graph_of(
        nodes, ("batch", 3, *space), {name: normal(*shape) / 4 for name, shape in shapes.items()}
    )
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "blocked.onnx"), 3
    x = normal(2, 3, 6, 6)
    [wanted] = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})
    module = formats.load(tmp_path / "blocked.onnx")
    assert any(op.name == "nchwc.Conv" for op in module.walk())
    assert_close(Runner().compile(module)(x)[0], wanted)
    passes.run_pipeline(module, "onnx-decompose")
    assert_close(theirs(to_proto(module), x), wanted)


def test_check_pass_draws_custom_ops():
    report = check_pass(
        "onnx-decompose", ["com.microsoft.MultiHeadAttention"], 3, seed=0, oracle="onnxruntime"
    )
    assert report.fired["multi_head_attention"]


def test_the_manual_lists_every_op():
    by_domain = {}
    for op in decomposed_ops():
        by_domain.setdefault(op.schema.domain or "ai.onnx", []).append(op.schema.name)
    table = "\n".join(f"| `{domain}` | {', '.join(names)} |" for domain, names in by_domain.items())
    page = (Path(__file__).parents[2] / "docs/onnx-custom-ops.md").read_text()
    assert table in page, f"the table of ops should be:\n{table}"
    assert re.search(rf"\b{len(decomposed_ops())} ops\b", page)
