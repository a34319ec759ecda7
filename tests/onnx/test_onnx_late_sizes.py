"""A size that depends on data becomes a symbol, so that what follows it is planned once."""

import numpy as np
import pytest
from onnx import numpy_helper
from onnx_support import assert_same, floats, model, onnxruntime

from passwright.dialects import PasswrightError
from passwright.formats.onnx import from_proto
from passwright.interp import Runner

VOICE = model("""
g (float[1, 2, n] x, float[n] durations) => (float[1, 1, ?] y, float[?] long)
<float[1, 2, 3] w = {1, 2, 3, -1, 0, 4}, int64 zero = {0}, int64 one = {1}, int64[1] last = {-1},
 float two = {2}, float[3] scales = {1, 1, 1.5}, float quiet = {0}> {
    total = ReduceSum <keepdims = 0> (durations)
    count = Cast <to = 7> (total)
    frames = Range(zero, count, one)
    times = Cast <to = 1> (frames)
    column = Unsqueeze(durations, last)
    path = Add(column, times)
    spread = MatMul(x, path)
    noise = RandomNormalLike(spread)
    silent = Mul(noise, quiet)
    noisy = Add(spread, silent)
    longer = Resize(noisy, , scales)
    y = Conv <pads = [1, 1]> (longer, w)
    is_long = Greater(durations, two)
    places = NonZero(is_long)
    picked = Gather(durations, places)
    flat = Reshape(picked, last)
    long = Neg(flat)
}""")


def test_one_plan_serves_all_data():
    run = Runner().compile(from_proto(VOICE))
    for durations in ([1, 3], [4, 1], [2, 2, 1], [5, 3, 4, 1], [1, 3]):
        inputs = *floats((1, 2, len(durations))), np.float32(durations)
        assert_same(run(*inputs), onnxruntime(VOICE, *inputs), 1e-4)
    assert not run.program.function("main")._found


def test_a_size_from_data_is_held_to_the_limit():
    run = Runner().compile(from_proto(VOICE))
    durations = np.zeros(100_000, np.float32)
    durations[0] = 1e6  # the frames fit, but not their sum with each duration
    with pytest.raises(PasswrightError, match="TENSOR_BYTES"):
        run(*floats((1, 2, len(durations))), durations)


@pytest.mark.parametrize("terms", [3, 600, 40_000])
def test_constant_integer_weights_give_exact_sums(terms):
    """Sums of each size: within a float's mantissa, beyond it, and beyond 32 bits."""
    proto = model(f"g (uint8[n, {terms}] a) => (int32[n, 2] y) {{ y = MatMulInteger(a, b) }}")
    weights = np.random.default_rng(0).integers(240, 256, (terms, 2), np.uint8)
    proto.graph.initializer.add(name="b", dims=weights.shape, data_type=2, raw_data=weights.tobytes())
    a = np.random.default_rng(1).integers(240, 256, (3, terms), np.uint8)
    assert_same(Runner().compile(from_proto(proto))(a), [(a.astype(np.int64) @ weights).astype(np.int32)])


@pytest.mark.parametrize(
    ("stride", "width", "pads"), [(2, 4, (1, 1)), (3, 5, (0, 4)), (4, 4, (6, 0)), (8, 16, (4, 4))]
)
def test_a_transposed_convolution_of_any_length(stride, width, pads):
    node = f"ConvTranspose <strides = [{stride}], pads = {list(pads)}, group = 2>"
    proto = model(f"g (float[2, 4, n] x) => (float[2, 6, ?] y) {{ y = {node} (x, w) }}")
    proto.graph.initializer.append(numpy_helper.from_array(*floats((4, 3, width)), "w"))
    run = Runner().compile(from_proto(proto))
    for x in floats((2, 4, 2), (2, 4, 7)):
        assert_same(run(x), onnxruntime(proto, x))
