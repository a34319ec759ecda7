"""Results of the basic ops that are easy to get wrong, and inputs that must be errors."""

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_support import assert_same, model, onnxruntime, run, through_text

from passwright import formats
from passwright.dialects.core.errors import ExecutionError, InvalidIR
from passwright.formats.onnx import from_proto
from passwright.interp import Runner
from passwright.passes import run_pipeline

NAN, INF, LARGEST = np.nan, np.inf, np.finfo(np.float32).max
f16, f32, i32, i64 = np.float16, np.float32, np.int32, np.int64
X = f32([[0, 1, 2], [3, 4, 5]])


def graph(nodes, inputs, opset=24):
    """The inputs are a, b, c and so on, of unknown sizes. The result is y."""
    proto = model(f"g () => (y) {{ {nodes} }}", opset, ai_onnx_ml=3)
    for name, x in zip("abcde", inputs):
        code = helper.np_dtype_to_tensor_dtype(x.dtype)
        proto.graph.input.append(helper.make_tensor_value_info(name, code, [None] * x.ndim))
    return proto


NEVER_RUNS = """y = Loop <body = g (int64 i, bool go, float s) => (bool on, float t) {
    on = Identity(go) far = Constant <value_int = 7> () t = Gather(c, far) }> (a, , b)"""
RESULTS = {
    "celu_with_negative_alpha": ("y = Celu <alpha = -1.0> (a)", [f32([-1, 1])], f32([1 - np.e, 1])),
    "clip_to_the_types_own_bounds": ("y = Clip(a)", [f32([INF, -INF])], f32([LARGEST, -LARGEST])),
    "shrink_of_integers": ("y = Shrink <lambd = 1.5, bias = 0.5> (a)", [i32([1, 2, -2])], i32([0, 1, -1])),
    "shrink_of_unsigned": ("y = Shrink <bias = 1.0> (a)", [np.uint8([0, 200])], np.uint8([0, 199])),
    "mean_of_halves": ("y = Mean(a, a, a)", [f16([30000])], f16([30000])),
    "cumsum_of_halves": ("y = CumSum(a, b)", [f16([2048, 1, 1]), i64(0)], f16([2048, 2048, 2050])),
    "power_with_a_wider_exponent": ("y = Pow(a, b)", [i32([0, -1]), i64(2**32)], i32([0, 1])),
    "cast_to_int4_rounds": ("n = Cast <to = 22> (a) y = Cast <to = 6> (n)", [f32([0.9, -2.7, 2.5])], i32([1, -3, 2])),
    "mean_of_large_int32": ("y = ReduceMean(a)", [i32([2**31 - 1] * 3)], i32([2**31 - 1])),
    "mean_of_large_int64": ("y = ReduceMean(a)", [i64([2**62 + 1] * 4)], i64([2**62 + 1])),
    "mean_rounds_towards_0": ("y = ReduceMean(a, b)", [i64([[8, -1], [-8, 1]]), i64([1])], i64([[3], [-3]])),
    "mean_of_no_integers": ("y = ReduceMean(a)", [i32([])], i32([0])),
    "scattered_mean_of_large_int64": ('y = ScatterND <reduction = "mean"> (a, b, a)', [i64([2**62 + 1]), i64([[0]])], i64([2**62 + 1]), 29),
    "log_sum_of_integers": ("y = ReduceLogSum(a)", [i32([10, 11])], i32([3])),
    "erf_of_integers": ("y = Erf(a)", [i32([0, 9])], i32([0, 1]), 9),
    "arg_max_beside_nan": ("y = ArgMax <axis = 1> (a)", [f32([[1, NAN, 2], [NAN, 1, 2]])], i64([[2], [0]])),
    "top_k_ties_zeros": ("v, y = TopK(a, b)", [f32([-0.0, 0]), i64([1])], i64([0])),
    "top_k_of_a_negative_nan": ("v, y = TopK(a, b)", [-f32([-1, NAN]), i64([1])], i64([1])),
    "squeeze_with_an_empty_list": ("y = Squeeze(a, b)", [f32([[1, 2]]), i64([])], f32([1, 2])),
    "split_with_an_empty_list": ("y, z = Split(a, b)", [f32([1, 2]), i64([])], f32([1]), 13),
    "pad_with_int32_axes": ("n = Constant <value = int32[1] {0}> () p = Constant <value_ints = [1, 0]> () y = Pad(a, p, , n)", [f32([1])], f32([0, 1])),
    "body_that_never_runs": (NEVER_RUNS, [i64(0), f32(5), f32([1])], f32(5)),
}  # fmt: skip


@pytest.mark.parametrize("name", RESULTS)
def test_result(name):
    nodes, inputs, expected, *opset = RESULTS[name]
    assert_same(run(graph(nodes, inputs, *opset), *inputs), [expected])


def test_an_old_clip_keeps_its_default_bound_when_it_is_saved():
    proto = graph("y = Clip <min = 0.0> (a)", inputs := [f32([INF])], 10)
    assert_same(onnxruntime(through_text(proto), *inputs), [f32([LARGEST])])


SPARSE = helper.make_sparse_tensor(*map(numpy_helper.from_array, (f32([5, 6]), i64([1, 3]))), [2, 2])
CONSTANTS = {
    "value": numpy_helper.from_array(f16([[1.5], [-2]])),
    "value_float": 1.5,
    "value_floats": [1.5, -2.0],
    "value_int": 2**60 + 1,
    "value_ints": [3, -4],
    "value_string": "é",
    "value_strings": ["a", ""],
    "sparse_value": SPARSE,
}


@pytest.mark.parametrize("name", CONSTANTS)
def test_each_form_of_constant(name):
    proto = graph("c = Constant <value_int = 0> () y = Identity(c)", [])
    proto.graph.node[0].attribute[0].CopyFrom(helper.make_attribute(name, CONSTANTS[name]))
    assert_same(run(proto), [f32([[0, 5], [0, 6]])] if name == "sparse_value" else onnxruntime(proto))


OUT_OF_RANGE = {
    "Gather": ("y = Gather(a, b)", [X, i64([0, 2])]),
    "Gather of one": ("y = Gather(a, b)", [i64(X), i32(-3)]),
    "GatherElements": ("y = GatherElements(a, b)", [X, i64([[2]])]),
    "GatherND": ("y = GatherND(a, b)", [X, i64([[0, 3]])]),
    "ScatterElements": ("y = ScatterElements(a, b, c)", [X, i64([[2]]), f32([[9]])]),
    "ScatterND": ("y = ScatterND(a, b, c)", [X, i64([[0, -4]]), f32([9])]),
    "TensorScatter": ("y = TensorScatter(a, b, c)", [X[None], X[None], i64([1])]),
    "ReverseSequence": ("y = ReverseSequence(a, b)", [X, i64([3, 1, 1])]),
    "ArrayFeatureExtractor": ("y = ai.onnx.ml.ArrayFeatureExtractor(a, b)", [X, i64([-1])]),
    "Binarizer": ("y = ai.onnx.ml.Binarizer(a)", [f32([NAN])]),
    "Div": ("y = Div(a, b)", [i64([1]), i64([0])]),
    "Mod": ("y = Mod(a, b)", [i64([1]), i64([0])]),
    "in a loop": (NEVER_RUNS.replace("(c, far)", "(c, i)"), [i64(2), f32(5), f32([1])]),
}
MALFORMED = {
    "GatherElements beyond its data": ("y = GatherElements <axis = 1> (a, b)", [X, i64([[0]] * 3)]),
    "ScatterElements beyond its data": ("y = ScatterElements <axis = 1> (a, b, c)", [X, i64([[0]] * 3), X.T[:, :1]]),
    "GatherND of another batch": ("y = GatherND <batch_dims = 1> (a, b)", [X, i64([[0]] * 3)]),
    "ScatterND with short updates": ("y = ScatterND(a, b, c)", [X, i64([[0]]), f32([[1, 2]])]),
    "Squeeze of an empty axis": ("y = Squeeze(a, b)", [X[:0, :0], i64([0])]),
    "Reshape that copies no axis": ("y = Reshape(a, b)", [X[:0], i64([3, 1, 0])]),
    "old uneven Split": ("y, z = Split <axis = 1> (a)", [X], 13),
    "Split into too many": ("y, z, w = Split <num_outputs = 3> (a)", [f32([1])]),
    "Split with a spare size": ("y, z = Split(a, b)", [X[0], i64([1, 1, 1])]),
    "Slice along an axis twice": ("y = Slice(a, b, c, d)", [X, i64([0, 1]), i64([2, 2]), i64([1, 1])]),
    "Slice without an end": ("y = Slice(a, b, c)", [X, i64([0, 1]), i64([2])]),
    "ArgMax of nothing": ("y = ArgMax(a)", [X[:0]]),
    "CumSum along no axis": ("y = CumSum(a, b)", [X, i64(2)]),
    "OneHot of no classes": ("y = OneHot(a, b, c)", [i64([0]), i64(0), f32([0, 1])]),
    "Einsum on no diagonal": ('y = Einsum <equation = "ii->i"> (a)', [X]),
    "Einsum that drops an ellipsis": ('y = Einsum <equation = "...j->j"> (a)', [X]),
    "DepthToSpace in no mode": ('y = DepthToSpace <blocksize = 1, mode = "X"> (a)', [X[None, None]]),
    "Mod in no mode": ("y = Mod <fmod = 2> (a, a)", [i64([1])]),
    "old Softmax beyond its rank": ("y = Softmax(a)", [X[0]], 11),
    "Normalizer of images": ("y = ai.onnx.ml.Normalizer(a)", [X[None]]),
}  # fmt: skip


@pytest.mark.parametrize("name", OUT_OF_RANGE | MALFORMED)
def test_an_error_in_onnxruntime_is_one_here(name):
    nodes, inputs, *opset = (OUT_OF_RANGE | MALFORMED)[name]
    proto, inputs = graph(nodes, inputs, *opset), [np.array(x) for x in inputs]
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        onnxruntime(proto, *inputs)
    with pytest.raises(ExecutionError if name in OUT_OF_RANGE else InvalidIR):
        run(proto, *inputs)


LOOKUP = model("g (float[2,3] table, int64[1] ids) => (float[1,3] y) { y = Gather(table, ids) }")


@pytest.mark.parametrize("backend", ["numpy", pytest.param("xla", marks=pytest.mark.slow)])
def test_one_guarded_program_serves_every_index(backend):
    lookup = Runner(backend).compile(from_proto(LOOKUP))
    assert formats.to_text(lookup.lower(X, i64([0]))) == formats.to_text(lookup.lower(X, i64([1])))
    assert "custom_call" not in formats.to_text(lookup.lower(X, i64([0])))
    assert_same(lookup(X, i64([-1])), [X[1:]])
    with pytest.raises(ExecutionError):
        lookup(X, i64([2]))


def test_the_pass_writes_no_guard():
    run_pipeline(module := from_proto(LOOKUP), "onnx-to-stablehlo")
    assert "custom_call" not in formats.to_text(module)
    assert np.isnan(Runner().compile(module)(X, i64([2]))).all()
