"""onnxruntime's ops that run on the host, and forms that no generator can put to its kernels."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx_support import assert_same, run
from onnx_support import onnxruntime as theirs
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def
from scipy.spatial.distance import cdist

from passwright import passes
from passwright.dialects import onnx as dialect
from passwright.formats.onnx import from_proto, to_proto
from passwright.interp.onnx import kernels as kernels
from passwright.interp.registry import has_kernel
from passwright.passes.onnx.decompose.driver import decomposed_ops

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def codes(*shape):
    return RANDOM.integers(256, size=shape, dtype=np.uint8)


def i32(*numbers):
    return np.array(numbers, np.int32)


def node(name, *operands, inputs=99, results=1, opset=17, **attributes):
    """A model of one node, and its inputs. The operands after the first `inputs` are constants."""
    names = ["" if x is None else f"x{index}" for index, x in enumerate(operands)]
    given = [(name, x) for name, x in zip(names, operands) if name]
    ports = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for n, x in given
    ]
    outputs = [onnx.ValueInfoProto(name=f"y{index}") for index in range(results)]
    made = helper.make_node(
        name, names, [each.name for each in outputs], domain="com.microsoft", **attributes
    )
    weights = [numpy_helper.from_array(x, name) for name, x in given[inputs:]]
    graph = helper.make_graph([made], "g", ports[:inputs], outputs, weights)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), *(x for _, x in given[:inputs])


def agree(*operands, tolerance=1e-5, **options):
    case = node(*operands, **options)
    assert_same(run(*case), theirs(*case), tolerance)


def test_every_op_with_a_cpu_kernel_runs():
    pairs = {(k.domain, k.op_name) for k in get_all_opkernel_def() if k.provider == "CPUExecutionProvider"}
    ops = {dialect.DOMAINS[domain].find(name) for domain, name in pairs if domain in dialect.DOMAINS}
    own = {op for op in ops if op and op.schema.standard is None}
    assert len(own) >= 104
    assert all(has_kernel(op.op_class.create()) for op in own - set(decomposed_ops()))


@pytest.mark.parametrize("dtype", ["i4", "u8", "f4", "f8", "O"])
def test_murmur_hash(dtype):
    words = np.array([["", "a", "ab"], ["abcd", "é€ and more", "abcdefg"]], object)
    x = words if dtype == "O" else (abs(normal(2, 3)) * 1e6).astype(dtype)
    agree("MurmurHash3", x)
    agree("MurmurHash3", x, seed=-7, positive=0)


def test_dynamic_time_warping():
    for costs in (normal(5, 9), normal(1, 7, 2), normal(1, 1), np.round(normal(6, 6))):
        agree("DynamicTimeWarping", costs)


def test_bifurcation_detector():
    agree("BifurcationDetector", np.arange(5), np.int64([4, 2]), np.int64([0]), results=2, min_ngram_size=2)
    for _ in range(25):
        source, start = RANDOM.integers(3, size=8), RANDOM.integers(9, size=1)
        predicted = np.append(source[start[0] :], 0) ^ (RANDOM.random(9 - start[0]) < 0.2)
        operands = source, RANDOM.integers(3, size=2), start, *[predicted] * RANDOM.integers(2)
        agree("BifurcationDetector", *operands, results=2, min_ngram_size=int(RANDOM.integers(1, 3)))


BLOCKS = {0: (1, 4), 1: (1, 2), 30: (1, 2), 2: (32, 18), 6: (32, 22), 8: (32, 34), 20: (32, 18), 42: (64, 18)}
BLOCKS |= {
    code: (256, size) for code, size in {13: 176, 14: 210, 16: 66, 17: 74, 18: 98, 22: 82, 23: 136}.items()
}


@pytest.mark.parametrize("code", BLOCKS)
def test_gather_packed(code):
    elements, size = BLOCKS[code]
    table = codes(3, 2 * size) & 0xBF  # no scale is infinite
    agree("GatherPacked", table, i32([2, -1], [3, 1]), K=2 * elements, packed_type=code, output_dtype=1)


@pytest.mark.parametrize("opset", [17, 21])
@pytest.mark.parametrize(
    ("bits", "block", "has_offsets"), [(4, 32, 0), (4, 16, 1), (8, 64, 1), (2, 32, 0), (2, 16, 0)]
)
def test_accuracy_level_4_rounds_the_activations_as_onnxruntime_does(opset, bits, block, has_offsets):
    blocks, x = -(-72 // block), normal(2, 3, 72) * [[1], [0], [9]]
    weights = codes(4, blocks, block * bits // 8), normal(4, blocks) / 2**bits
    offsets = [codes(4, -(-blocks * bits // 8))] * has_offsets
    sizes = {"K": 72, "N": 4, "bits": bits, "block_size": block, "accuracy_level": 4}
    proto, x = node("MatMulNBits", np.float32(x), *weights, *offsets, inputs=1, opset=opset, **sizes)
    passes.run_pipeline(module := from_proto(proto), "onnx-decompose")
    for found in (run(proto, x), theirs(to_proto(module), x)):
        assert_same(found, theirs(proto, x), 1e-4)


@pytest.mark.parametrize(("bits", "level"), [(4, 4), (8, 0)])
def test_quantized_experts_round_their_activations_as_onnxruntime_does(bits, level):
    layers = [
        x for rows in (128, 64) for x in (codes(2, rows, 8 * bits), normal(2, rows, 2) / 2**bits / 4, None)
    ]
    options = {"activation_type": "swiglu", "swiglu_fusion": 1, "expert_weight_bits": bits, "block_size": 32}
    agree("QMoE", normal(3, 64), normal(3, 2), *layers, inputs=2, accuracy_level=level, **options)


@pytest.mark.parametrize("has_offsets", [0, 1])
def test_matmul_fp_q4_reads_its_blocks(has_offsets):
    """onnxruntime's kernel needs AVX-512, so this packs the blocks as its source describes them."""
    weights, scales, offsets = codes(3, 2, 32) & 15, normal(3, 2, 1), codes(3, 2, 1) & 15
    parts = scales.view(np.uint8), *[offsets] * has_offsets, weights[..., :16] | weights[..., 16:] << 4
    real = ((np.float32(weights) - (offsets if has_offsets else 8)) * scales).reshape(3, 64)[:, :40]
    operands = (x := normal(2, 40)), np.concatenate(parts, -1).ravel(), np.int64([40, 3])
    assert_same(run(*node("MatMulFpQ4", *operands, inputs=1, blk_quant_type=has_offsets)), [x @ real.T], 1e-4)


def test_a_sparse_matrix_is_given_as_a_dense_one():
    a, b = normal(3, 3) * (codes(3, 3) < 128), normal(3, 3)  # its inference ignores the transposes
    proto, *_ = node("SparseToDenseMatMul", a, b, transA=1, transB=1, alpha=0.5)
    proto.graph.input[0].type.CopyFrom(helper.make_sparse_tensor_type_proto(1, a.shape))
    values, cpu = a[a != 0], onnxruntime.OrtDevice.make("cpu", 0)
    sparse = onnxruntime.SparseTensor.sparse_coo_from_numpy(a.shape, values, np.argwhere(a).copy(), cpu)
    feed = {
        "x0": onnxruntime.OrtValue.ort_value_from_sparse_tensor(sparse),
        "x1": onnxruntime.OrtValue.ortvalue_from_numpy(b),
    }
    [wanted] = onnxruntime.InferenceSession(proto.SerializeToString()).run_with_ort_values(None, feed)
    assert_same(run(proto, a, b), [wanted.numpy()])


def in_shared_buffers(proto, *inputs):
    """The kernel of SparseAttention wants each cache's past and present in one buffer."""
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    binding, values = (
        session.io_binding(),
        [onnxruntime.OrtValue.ortvalue_from_numpy(x.copy()) for x in inputs],
    )
    for port, value in zip(proto.graph.input, values):
        binding.bind_ortvalue_input(port.name, value)
    binding.bind_output("y0")
    binding.bind_ortvalue_output("y1", values[3])
    binding.bind_ortvalue_output("y2", values[4])
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


@pytest.mark.parametrize(("length", "totals", "rotates"), [(40, [40, 40], 0), (1, [36, 19], 1)])
def test_sparse_attention(length, totals, rotates):
    """onnxruntime gets one row at a time: in a batch, the rows that are shorter than the longest come out otherwise."""
    layouts = i32([0, 1, 2, 4], [0, 1, 3, 5]), i32([0, 1, 0, 2, -1], [0, 0, 1, 1, 2])
    tensors, angles = (
        (normal(2, length, 64), *normal(2, 2, length, 32), *normal(2, 2, 2, 48, 16)),
        normal(2 * rotates, 48, 8),
    )
    options = {"num_heads": 4, "kv_num_heads": 2, "sparse_block_size": 16, "do_rotary": rotates, "results": 3}

    def case(rows):
        lengths = i32(max(totals[rows])), i32(*totals[rows])
        return node("SparseAttention", *(x[rows] for x in tensors), *layouts, *lengths, *angles, **options)

    y, *caches = run(*case(slice(2)))
    packed = np.concatenate(tensors[:3], 2), None, None, *case(slice(2))[4:]
    assert_same(run(*node("SparseAttention", *packed, **options)), [y, *caches])
    for row, total in enumerate(totals):
        wanted, *theirs = in_shared_buffers(*case(slice(row, row + 1)))
        assert_same(
            [y[row], *(x[row, :, :total] for x in caches)],
            [wanted[0], *(x[0, :, :total] for x in theirs)],
            1e-4,
        )


def test_multi_head_attention_follows_the_beams_through_a_shared_buffer():
    beams = RANDOM.integers(2, size=(2, 2, 5), dtype=np.int32)
    operands = *normal(3, 4, 1, 4), normal(12), None, None, *normal(2, 4, 2, 5, 2), i32(3)
    agree("MultiHeadAttention", *operands, beams, num_heads=2, results=3)


# onnxruntime's CPU kernels lack the forms below. Each is held to a form that they have.
X, WEIGHTS, BIAS = normal(2, 3, 4), normal(4, 24), normal(24)


def test_attention_in_a_shared_buffer():
    past, options = normal(2, 2, 2, 7, 4), {"num_heads": 2, "unidirectional": 1, "results": 2}
    y, present = run(
        *node("Attention", X, WEIGHTS, BIAS, None, past, None, i32(2), past_present_share_buffer=1, **options)
    )
    wanted = theirs(*node("Attention", X, WEIGHTS, BIAS, None, past[:, :, :, :2].copy(), **options))
    assert_same([y, present[:, :, :, :5]], wanted)
    assert present.shape == past.shape


def test_attention_with_a_mask_for_the_longest_sequence():
    mask, past = np.int32(codes(2, 1, 8, 8) < 200), normal(2, 2, 2, 2, 4)
    ours, plain = (
        node("Attention", X, WEIGHTS, BIAS, m, past, num_heads=2, results=2)
        for m in (mask, mask[:, 0, 2:5, :5].copy())
    )
    assert_same(run(*ours), theirs(*plain))


def test_attention_rotates_its_queries_and_keys():
    query, key, value = (x.copy() for x in np.split(X @ WEIGHTS + BIAS, 3, 2))
    angles = np.float32(np.arange(3)[:, None] * [1, 0.01])
    tables = np.int64([0]), np.cos(angles), np.sin(angles)
    query, key = (theirs(*node("RotaryEmbedding", x, *tables))[0] for x in (query, key))
    wanted = theirs(*node("MultiHeadAttention", query, key, value, num_heads=2))
    assert_same(run(*node("Attention", X, WEIGHTS, BIAS, num_heads=2, do_rotary=1)), wanted, 1e-4)


@pytest.mark.parametrize(
    ("options", "activate"),
    [
        ({"activation_type": "geglu"}, lambda a, b: theirs(*node("FastGelu", a))[0] * b),
        (
            {"activation_type": "swiglu", "swiglu_limit": 0.5, "swiglu_limit_after_activation": 1},
            lambda a, b: np.minimum(a / (1 + np.exp(-a)), 0.5) * b.clip(-0.5, 0.5),
        ),
    ],
    ids=["geglu", "limit after activation"],
)
def test_gated_experts(options, activate):
    first, second = normal(1, 6, 4), normal(1, 4, 3)
    found = run(*node("MoE", X, normal(6, 1), first, None, second, swiglu_fusion=2, **options))
    assert_same(found, [activate(*(x.copy() for x in np.split(X @ first[0].T, 2, 2))) @ second[0].T], 1e-4)


def test_small_forms():
    first, second, gate = normal(1, 3, 4), normal(1, 4, 3), normal(4, 1)
    found = run(*node("MoE", X, normal(6, 1), first, None, second, activation_type="relu2"))
    assert_same(found, [np.maximum(X @ first[0].T, 0) ** 2 @ second[0].T], 1e-4)
    assert_same(
        run(*node("GatedAdd", X, -X, X, gate)), theirs(*node("GatedAdd", X, -X, 1 / (1 + np.exp(-X @ gate))))
    )
    large = np.uint16([[40000, 3]])
    assert_same(run(*node("MatMulInteger16", large, large.T + 20000)), [np.uint32([[2400060009]])])
    for metric in ("cosine", "correlation", "cityblock", "chebyshev"):
        assert_same(run(*node("CDist", X[0], X[1], metric=metric)), [np.float32(cdist(X[0], X[1], metric))])
