"""A model with dynamic axes is lowered and planned once, and serves every size."""

import gc
import re
import tracemalloc

import numpy as np
import pytest
from onnx_support import assert_same, floats, model, onnxruntime

from passwright import formats, passes
from passwright.dialects import PasswrightError, Unsupported, is_same, onnx
from passwright.dialects.core.errors import require
from passwright.formats.onnx import from_proto
from passwright.interp import Runner
from passwright.passes.engine.lowering import Lowering
from support import filecheck, refined_on_xla

HEADS = """g (float[batch, length, 4] x) => (float[?, ?, ?] y) {
    size = Shape <start = 0, end = 2> (x)
    rest = Constant <value_ints = [2, 2]> ()
    target = Concat <axis = 0> (size, rest)
    heads = Reshape <allowzero = 1> (x, target)
    q = Transpose <perm = [0, 2, 1, 3]> (heads)
    k = Transpose <perm = [0, 2, 3, 1]> (heads)
    scores = MatMul(q, k)
    weights = Softmax(scores)
    one = Constant <value_ints = [1]> ()
    y = ReduceSum <keepdims = 0> (weights, one)
}"""


def add(a, b):
    return model(f"g (float[{a}] a, float[{b}] b) => (float[?] y) {{ y = Add(a, b) }}")


def lowered(proto):
    passes.run_pipeline(module := from_proto(proto), "lower-onnx")
    return formats.to_text(module)


def on_our_runner(text, *inputs):
    return Runner().compile(formats.parse(text))(*inputs)


def refusal(run, *arguments):
    with pytest.raises((PasswrightError, ValueError)) as failure:
        run(*arguments)
    return f"{failure.value} {failure.value.__cause__}"  # JAX wraps what StableHLO says


both_ways = pytest.mark.parametrize("run", [on_our_runner, refined_on_xla])


def test_the_form_is_that_of_jax_export():
    filecheck(
        """
        // CHECK: func.func @{{.*}}tensor<?xf32>
        // CHECK: stablehlo.get_dimension_size
        // CHECK: stablehlo.dynamic_broadcast_in_dim
        // CHECK: stablehlo.add {{.*}} : tensor<?xf32>
        // CHECK-NOT: onnx.Add
        """,
        lowered(add("n", "m")),
    )


@both_ways
def test_computed_shapes(run):
    text = lowered(proto := model(HEADS))
    for x in floats((1, 1, 4), (2, 5, 4), (3, 2, 4)):
        assert_same(run(text, x), onnxruntime(proto, x))
    assert run(text, *floats((0, 3, 4)))[0].shape == (0, 3, 3)


@both_ways
def test_either_axis_may_turn_out_to_be_one(run):
    text = lowered(add("n", "m"))
    for a, b in (floats(n, m) for n, m in [(1, 3), (3, 1), (3, 3), (0, 1)]):
        assert_same(run(text, a, b), [a + b])
    assert re.search("broadcast|not compatible", refusal(run, text, *floats(2, 3)))


@both_ways
def test_axes_of_one_name_must_agree(run):
    proto = model("g (float[n] a, float[n] b) => (float[?] y, float[?] z) { y = Neg(a)  z = Abs(b) }")
    message = refusal(run, lowered(proto), *floats(2, 3))
    assert "the axis 'n' has size 2 in the input 'a', and 3 in 'b'" in message


def resize(scales, attributes=""):
    return model(f"""g (float[n, 2, h, w] x) => (float[?, ?, ?, ?] y) {{
        scales = Constant <value_floats = {scales}> ()
        y = Resize {attributes} (x, "", scales) }}""")


@pytest.mark.parametrize(
    "attributes",
    [
        "",
        '<nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">',
        '<mode = "linear">',
        '<mode = "cubic">',
        '<mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel">',
    ],
)
def test_an_image_of_any_size_is_enlarged(attributes):
    text = lowered(proto := resize([1.0, 1.0, 2.0, 3.0], attributes))
    for x in floats((1, 2, 1, 1), (2, 2, 5, 2), (1, 2, 3, 40)):
        assert_same(on_our_runner(text, x), onnxruntime(proto, x), 1e-4)


def test_what_needs_numbers_is_refused_by_name_and_still_runs():
    with pytest.raises(Unsupported, match=r"(?s)Resize.*no whole factor.*shapes="):
        lowered(proto := resize([1.0, 1.0, 1.5, 1.5]))
    (x,) = floats((1, 2, 4, 6))
    assert_same(Runner().compile(from_proto(proto))(x), onnxruntime(proto, x))


@pytest.fixture
def lowerings(monkeypatch):
    """The op names of each region that is lowered for given sizes."""
    seen, original = [], Lowering.lower_region

    def counted(self, module, region, *rest):
        seen.append({op.name for op in region.walk()})
        return original(self, module, region, *rest)

    monkeypatch.setattr(Lowering, "lower_region", counted)
    return seen


def test_only_a_shape_that_comes_often_gets_a_plan_of_its_own(lowerings):
    run = Runner().compile(from_proto(proto := model(HEADS)))
    for x in floats(*((2, length, 4) for length in range(1, 9))):
        assert_same(run(x), onnxruntime(proto, x))
    assert not lowerings
    results = [run(x) for _ in range(50)]
    assert len(lowerings) == 1
    assert_same(results[-1], results[0])


def test_xla_compiles_from_the_one_lowered_module(lowerings):
    run = Runner("xla").compile(from_proto(proto := model(HEADS)))
    for x in floats((1, 2, 4), (2, 3, 4)):
        assert_same(run(x), onnxruntime(proto, x))
    assert len(lowerings) == 2 and not any(name.startswith("onnx.") for names in lowerings for name in names)


def test_memory_does_not_grow_with_the_shapes_seen():
    run = Runner().compile(from_proto(add("n", "m")))

    def held_after(lengths):
        for length in lengths:
            run(*floats(length, 1))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early = held_after(range(100))
        assert held_after(range(100, 700)) - early < 20_000
    finally:
        tracemalloc.stop()


@passes.rule(lambda x, target: onnx.Expand(x, onnx.Shape(target)))
def drop_expand(x, target):
    require(x.rank == target.rank and all(map(is_same, x.sizes, target.sizes)), "the sizes may differ")
    return x


@pytest.mark.parametrize(("other", "fires"), [("n, 3", True), ("m, 3", False), ("?, 3", False)])
def test_a_rule_asks_whether_sizes_are_provably_equal(other, fires):
    module = from_proto(
        model(f"""g (float[n, 3] a, float[{other}] b) => (float[?, ?] y) {{
            r = Relu(a)  s = Shape(b)  y = Expand(r, s) }}""")
    )
    passes.run_pipeline(module, [drop_expand])
    assert ("onnx.Expand" not in formats.to_text(module)) == fires


@passes.rule(onnx.Flatten)
def flatten_by_reshape(x):
    return onnx.Reshape(x, [x.sizes[0], x.sizes[1] * x.sizes[2]], allowzero=1)


def test_a_rule_computes_with_sizes():
    module = from_proto(model("g (float[n, m, 3] x) => (float[?, ?] y) { y = Flatten(x) }"))
    passes.run_pipeline(module, [flatten_by_reshape])
    assert "onnx.Flatten" not in formats.to_text(module)
    for x in floats((2, 4, 3), (0, 2, 3), (1, 0, 3)):
        assert_same(Runner().compile(module)(x), [np.reshape(x, (len(x), x.shape[1] * 3))])
