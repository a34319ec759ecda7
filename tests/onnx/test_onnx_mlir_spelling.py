"""Text as onnx-mlir writes it."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, floats, model, onnxruntime

from passwright import formats, passes
from passwright.dialects.core.errors import PasswrightError
from passwright.dialects.onnx.extras import EXTRAS, spelled_out_ops
from passwright.formats.onnx import from_proto, to_proto
from passwright.interp import Runner
from support import filecheck

THEIRS = """
module attributes {llvm.target_triple = "x86_64-unknown-linux-gnu", "onnx-mlir.symbol-postfix" = "m"} {
  func.func @main_graph(%arg0: tensor<?x1x4x4xf32> {onnx.dim_params = "0:batch", onnx.name = "image"})
      -> (tensor<*xf32> {onnx.name = "scores"}) {
    %0 = onnx.Constant dense<2.000000e+00> : tensor<1x1x1x1xf32>
    %1 = "onnx.NoValue"() {value} : () -> none
    %2 = "onnx.Conv"(%arg0, %0, %1) {auto_pad = "NOTSET", group = 1 : si64, onnx_node_name = "conv"}
        : (tensor<?x1x4x4xf32>, tensor<1x1x1x1xf32>, none) -> tensor<*xf32>
    %3 = "onnx.MaxPoolSingleOut"(%2) {ceil_mode = 0 : si64, kernel_shape = [2, 2], strides = [2, 2]}
        : (tensor<*xf32>) -> tensor<*xf32>
    %4 = "onnx.ReduceMeanV13"(%3) {axes = [1], keepdims = 0 : si64} : (tensor<*xf32>) -> tensor<*xf32>
    %5 = "onnx.Custom"(%4) {alpha = 1.0 : f32, domain_name = "com.microsoft", function_name = "QuickGelu"}
        : (tensor<*xf32>) -> tensor<*xf32>
    %6 = onnx.Constant {value_ints = [0, -1]} : tensor<2xi64>
    %7 = "onnx.Reshape"(%5, %6) {allowzero = 0 : si64} : (tensor<*xf32>, tensor<2xi64>) -> tensor<*xf32>
    %8 = "onnx.Cast"(%7) {saturate = 1 : si64, to = f32} : (tensor<*xf32>) -> tensor<*xf32>
    %9 = onnx.Constant dense<true> : tensor<i1>
    %10 = "onnx.If"(%9) ({
      onnx.Yield %8 : tensor<*xf32>
    }, {
      %11 = "onnx.Neg"(%8) : (tensor<*xf32>) -> tensor<*xf32>
      onnx.Yield %11 : tensor<*xf32>
    }) : (tensor<i1>) -> tensor<*xf32>
    onnx.Return %10 : tensor<*xf32>
  }
  "onnx.EntryPoint"() {func = @main_graph} : () -> ()
}"""


def test_its_text_runs_and_exports():
    [image] = floats((3, 1, 4, 4))
    pooled = (2 * image).reshape(3, 2, 2, 2, 2).max((2, 4)).reshape(3, 4)
    expected, module = [pooled / (1 + np.exp(-pooled))], formats.parse(THEIRS)
    assert_same(Runner().compile(module)(image), expected)
    assert_same(onnxruntime(to_proto(module), image), expected)
    passes.run_pipeline(module, "onnx-decompose,onnx-infer-shapes")
    onnx.checker.check_model(proto := to_proto(module), full_check=True)
    assert proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert_same(onnxruntime(proto, image), expected)


def test_our_text_is_spelled_its_way():
    proto = model(
        """g (float[n,3] x, bool c, seq(string[?]) s) => (float[n,3] y) <float high = {6}> {
          t = Clip(x, "", high)
          u = com.acme.Twist <turns = 3> (t)
          y = If(c) <then_branch = a () => (float[n,3] p) { p = Softmax <axis = 0> (t) },
                     else_branch = b () => (float[n,3] q) { q = Identity(u) }> }""",
        com_acme=1,
    )
    checks = """
    // CHECK: func.func @main(%{{.*}}: tensor<?x3xf32> {onnx.name = "x", onnx.dim_params = "0:n"}
    // CHECK-SAME: !onnx.Seq<tensor<?x!onnx.String>>
    // CHECK: onnx.Constant
    // CHECK: "onnx.NoValue"() {value} : () -> none
    // CHECK: "onnx.Clip"
    // CHECK: "onnx.Custom"(%{{.*}}) {turns = 3 : si64, domain_name = "com.acme", function_name = "Twist"
    // CHECK: "onnx.Softmax"(%{{.*}}) {axis = 0 : si64
    // CHECK-NEXT: onnx.Yield %{{.*}} : tensor<?x3xf32>
    // CHECK: onnx.Return %{{.*}} : tensor<*xf32>
    // CHECK: "onnx.EntryPoint"() {func = @main} : () -> ()
    """
    filecheck(checks, formats.to_text(from_proto(proto)))


def tensor_type(array, form="static"):
    element = {f"float{bits}": f"f{bits}" for bits in (16, 32, 64)}
    element |= {"int64": "i64", "bool": "i1", "object": "!onnx.String"}
    sizes = {"static": array.shape, "dynamic": "?" * array.ndim, "unranked": "*"}[form]
    return f"tensor<{''.join(f'{size}x' for size in sizes)}{element[array.dtype.name]}>"


def one_op(name, attributes, inputs, outputs, form="static"):
    """None is an empty operand. An unranked operand comes through an Identity, as before shape inference."""
    given = {f"%x{i}": x for i, x in enumerate(inputs) if x is not None}
    declared = {key: tensor_type(x, form.replace("unranked", "dynamic")) for key, x in given.items()}
    lines = [
        f'{key}_in = "onnx.Identity"({key}) : ({declared[key]}) -> {tensor_type(x, form)}'
        for key, x in given.items()
    ]
    operands = ", ".join("%none" if x is None else f"%x{i}_in" for i, x in enumerate(inputs))
    takes = ", ".join("none" if x is None else tensor_type(x, form) for x in inputs)
    gives = ", ".join(tensor_type(y, form) for y in outputs)
    results = ", ".join(f"%y{i}" for i in range(len(outputs)))
    return f"""func.func @main({", ".join(f"{key}: {type}" for key, type in declared.items())}) -> ({gives}) {{
      %none = "onnx.NoValue"() {{value}} : () -> none
      {" ".join(lines)}
      {results} = "onnx.{name}"({operands}) {{{attributes}}} : ({takes}) -> ({gives})
      onnx.Return {results} : {gives}
    }}"""


def assert_computes(text, inputs, expected, tolerance=1e-5):
    """When it is read back, run, saved, and saved after passes."""
    printed = formats.to_text(formats.parse(text))
    module = formats.parse(printed)
    assert formats.to_text(module) == printed
    assert_same(Runner().compile(module)(*inputs), expected, tolerance)
    assert_same(onnxruntime(to_proto(module), *inputs), expected, tolerance)
    passes.run_pipeline(module, "onnx-infer-shapes,constprop-onnx,cse,onnx-decompose,onnx-fuse")
    assert not {op.name.removeprefix("onnx.") for op in module.walk()} & EXTRAS.keys()
    assert_same(onnxruntime(to_proto(module), *inputs), expected, tolerance)


def rms(x, axes, epsilon=1e-5):
    return 1 / np.sqrt((x * x).mean(axes, keepdims=True) + np.float32(epsilon))


def spread(x, strides):
    y = np.zeros([(size - 1) * step + 1 for size, step in zip(x.shape, strides)], x.dtype)
    y[tuple(slice(None, None, step) for step in strides)] = x
    return y


def windows(x, kernel, strides, dilations):
    """Of a batch of images: a row for each channel and place in the kernel, and a column for each window."""
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel, dilations)]
    view = np.lib.stride_tricks.sliding_window_view(x, spans, (2, 3))
    view = view[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    return view.transpose(0, 1, 4, 5, 2, 3).reshape(len(x), x.shape[1] * np.prod(kernel), -1)


X, Y, ROW, COLUMN, PLANE, TWO = floats((2, 3, 4), (2, 1, 4), (4,), (3,), (3, 4), (2,))
CUBE, IMAGES = floats((3, 3, 3), (2, 2, 5, 6))
HUGE = np.float64(X * 2**80)  # its square is no f32
WHOLE, POSITIVE = np.concatenate([X, Y], 1), np.abs(PLANE)
GROUPS = X.transpose(0, 2, 1).reshape(2, 2, 6)
STANDARD, DAMPED = (
    (GROUPS - GROUPS.mean(2, keepdims=True)) / np.sqrt(GROUPS.var(2, keepdims=True) + epsilon)
    for epsilon in (1e-5, 0.5)
)
ALONG = "broadcast = 1 : si64, axis = 1 : si64"
ANY_RANK = [
    ("Dim", "axis = 2 : si64", [X], [np.int64([4])]),
    ("Dim", "", [X], [np.int64([2])]),
    ("LayoutTransform", 'target_layout = "STANDARD"', [X], [X]),
    ("ConcatShapeTranspose", "axis = 1 : si64", [X, Y], [np.int64([2, 4, 4]), WHOLE.T]),
    ("ConcatShapeTranspose", "axis = -2 : si64, perm = [1, 0, 2], start = 0 : si64, end = -1 : si64", [X, Y], [np.int64([2, 4]), WHOLE.transpose(1, 0, 2)]),
    ("ConcatShapeTranspose", "axis = 1 : si64, start = 2 : si64", [X, Y], [np.int64([4]), WHOLE.T]),
    ("RMSLayerNormalization", "stash_type = 11 : si64", [np.float32(HUGE), ROW], [np.float32(HUGE * rms(HUGE, 2)) * ROW, rms(HUGE, 2)]),
    ("RMSLayerNormalization", "", [X, ROW, None], [X * rms(X, 2) * ROW, rms(X, 2)]),
    ("RMSLayerNormalization", "axis = 1 : si64, epsilon = 0.5 : f32", [X, PLANE, ROW], [X * rms(X, (1, 2), 0.5) * PLANE + ROW]),
    ("GroupNormalizationV18", "num_groups = 2 : si64", [X.transpose(0, 2, 1), TWO, -TWO], [((STANDARD - 1) * TWO[:, None]).reshape(2, 4, 3)]),
    ("GroupNormalizationV18", "num_groups = 2 : si64, epsilon = 0.5 : f32", [X.transpose(0, 2, 1), TWO, ROW[:2]], [(DAMPED * TWO[:, None] + ROW[:2, None]).reshape(2, 4, 3)]),
    ("Binarizer", "threshold = 0.5 : f32", [X], [np.float32(X > 0.5)]),
    ("Scaler", "offset = [1.0 : f32], scale = [2.0 : f32]", [PLANE], [(PLANE - 1) * 2]),
    # Every axis of the cube has one size, so a broadcast along the wrong one would run.
    ("Mul", ALONG, [CUBE, COLUMN], [CUBE * COLUMN[:, None]]),
    ("Sub", "broadcast = 1 : si64, axis = 0 : si64, consumed_inputs = [0]", [CUBE, CUBE[0]], [CUBE - CUBE[0][..., None]]),
    ("Less", ALONG, [CUBE, COLUMN], [COLUMN[:, None] > CUBE]),
    ("Add", ALONG, [X, PLANE], [X + PLANE]),
    ("Add", "broadcast = 1 : si64", [CUBE, COLUMN], [CUBE + COLUMN]),
    ("Gemm", "broadcast = 1 : si64, transB = 1 : si64", [PLANE, PLANE, COLUMN], [PLANE @ PLANE.T + COLUMN]),
    ("Relu", "consumed_inputs = [0]", [X], [X.clip(0)]),
    ("Dropout", "is_test = 1 : si64, ratio = 0.5 : f32", [X, None, None], [X]),
    ("BatchNormalizationInferenceMode", "is_test = 1 : si64, spatial = 1 : si64, epsilon = 0.0 : f32", [X, COLUMN, COLUMN, COLUMN, POSITIVE[:, 0]], [(X - COLUMN[:, None]) / np.sqrt(POSITIVE[:, :1]) * COLUMN[:, None] + COLUMN[:, None]]),
    ("BatchNormalizationInferenceMode", "is_test = 1 : si64, spatial = 0 : si64, epsilon = 0.0 : f32", [X, PLANE, PLANE, PLANE, POSITIVE], [(X - PLANE) / np.sqrt(POSITIVE) * PLANE + PLANE]),
    ("ReduceMax", "axes = [1], keepdims = 0 : si64", [X, None], [X.max(1)]),
    ("Clip", "min = 0.0 : f32", [X], [X.clip(0)]),
    ("Split", "axis = 2 : si64", [X, None], np.split(X, 2, 2)),
    ("SplitV11", "axis = 1 : si64, split = [1, 2]", [X], np.split(X, [1], 1)),
    ("SqueezeV11", "axes = [1]", [Y], [Y[:, 0]]),
    ("UnsqueezeV11", "axes = [0]", [Y], [Y[None]]),
    ("PadV2", "pads = [0, 1, 0, 2]", [PLANE], [np.pad(PLANE, [(0, 0), (1, 2)])]),
    ("SoftmaxV11", "", [X], [np.exp(X) / np.exp(X).sum((1, 2), keepdims=True)]),
    ("UpsampleV7", "scales = [1.0 : f32, 2.0 : f32]", [PLANE], [PLANE.repeat(2, 1)]),
]  # fmt: skip
RANKED = [
    ("UpsampleAndPad", "strides = [2, 3], pads = [1, 0, 2, -1]", [X], [np.pad(spread(X, [1, 2, 3]), [(0, 0), (1, 2), (0, 0)])[..., :-1]]),
    ("UpsampleAndPad", "pads = [1, 2]", [X], [np.pad(X, [(0, 0), (0, 0), (1, 2)])]),
    ("Im2Col", "kernel_shape = [2]", [X], [np.stack([X[..., :-1], X[..., 1:]], 2).reshape(2, 6, 3)]),
    ("Im2Col", 'kernel_shape = [3, 1], auto_pad = "VALID"', [IMAGES], [windows(IMAGES, (3, 1), (1, 1), (1, 1))]),
    ("Im2Col", "kernel_shape = [2, 3], strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1]", [IMAGES], [windows(np.pad(IMAGES, [(0, 0), (0, 0), (1, 2), (0, 1)]), (2, 3), (2, 1), (1, 2))]),
]  # fmt: skip
STATIC = [
    ("ShapeTransform", "index_map = affine_map<(a, b, c) -> (c floordiv 2, a * 3 + b, c mod 2)>", [X], [X.reshape(6, 2, 2).transpose(1, 0, 2)]),
    ("ShapeTransform", "index_map = affine_map<(a, b, c) -> (b, c, a)>", [CUBE], [CUBE.transpose(1, 2, 0)]),
]  # fmt: skip
CASES = {"static": ANY_RANK + RANKED + STATIC, "dynamic": ANY_RANK + RANKED, "unranked": ANY_RANK}


@pytest.mark.parametrize(
    ("form", "name", "attributes", "inputs", "outputs"),
    [pytest.param(form, *case, id=f"{case[0]}-{form}") for form, cases in CASES.items() for case in cases],
)
def test_an_op_in_its_spelling(form, name, attributes, inputs, outputs):
    text = one_op(name, attributes, inputs, outputs, form)
    assert_computes(text, [x for x in inputs if x is not None], outputs)


OTHER = np.abs(CUBE[::-1].T)
ALIGNED = {
    "AddV6": (np.add, CUBE, OTHER),
    "SubV6": (np.subtract, CUBE, OTHER),
    "MulV6": (np.multiply, CUBE, OTHER),
    "DivV6": (np.divide, CUBE, OTHER),
    "PowV1": (np.power, np.abs(CUBE), OTHER),
    "LessV1": (np.less, CUBE.round(), OTHER.round()),
    "GreaterV1": (np.greater, CUBE.round(), OTHER.round()),
    "EqualV1": (np.equal, np.int64(CUBE > 0), np.int64(OTHER > 0.5)),
    "AndV1": (np.logical_and, CUBE > 0, OTHER > 0.5),
    "OrV1": (np.logical_or, CUBE > 0, OTHER > 0.5),
    "XorV1": (np.logical_xor, CUBE > 0, OTHER > 0.5),
}


@pytest.mark.parametrize("form", CASES)
@pytest.mark.parametrize("name", ALIGNED)
def test_an_old_broadcast_starts_at_its_axis(name, form):
    function, a, whole = ALIGNED[name]
    for axis, b in ((0, whole[0]), (1, whole[1, 0]), (None, whole[2]), (0, whole)):
        attributes = "broadcast = 1 : si64" + ("" if axis is None else f", axis = {axis} : si64")
        placed = b if axis is None else b.reshape(b.shape + (1,) * (a.ndim - b.ndim - axis))
        expected = [function(a, placed)]
        assert_computes(one_op(name, attributes, [a, b], expected, form), [a, b], expected)


def test_every_extra_op_has_a_case():
    tested = {case[0] for case in CASES["static"]} | ALIGNED.keys()
    names = {op.name.removeprefix("onnx.") for op in spelled_out_ops()}
    assert names - tested == {"DimGroup", "PrintSignature"}


def test_layouts_and_ops_without_results_change_no_value():
    blocked = 'tensor<2x3x4xf32, #onnx.layout<{dataLayout = "NCHW4C"}>>'
    text = f"""func.func @main(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {{
      "onnx.DimGroup"(%x) {{axis = 0 : si64, group_id = 7 : si64}} : (tensor<2x3x4xf32>) -> ()
      %0 = "onnx.LayoutTransform"(%x) {{target_layout = #onnx.layout<{{dataLayout = "NCHW4C"}}>}} : (tensor<2x3x4xf32>) -> {blocked}
      %1 = "onnx.Neg"(%0) : ({blocked}) -> {blocked}
      "onnx.PrintSignature"(%0, %1) <{{op_name = "onnx.Neg", print_data = 0 : si64}}> : ({blocked}, {blocked}) -> ()
      %2 = "onnx.LayoutTransform"(%1) : ({blocked}) -> tensor<2x3x4xf32>
      return %2 : tensor<2x3x4xf32>
    }}"""
    assert_computes(text, [X], [-X])


def test_columns_times_weights_are_a_convolution():
    image, weights = floats((2, 3, 7, 8), (5, 3, 2, 3))
    window = "kernel_shape = [2, 3], strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1]"
    conv = model(
        f"g (float[2,3,7,8] x, float[5,3,2,3] w) => (float[n,c,h,v] y) {{ y = Conv <{window}> (x, w) }}"
    )
    expected = onnxruntime(conv, image, weights)[0].reshape(2, 5, -1)
    text = one_op("Im2Col", window, [image], [np.zeros((2, 18, expected.shape[2]), np.float32)])
    [columns] = Runner().compile(formats.parse(text))(image)
    assert_same([weights.reshape(5, -1) @ columns], [expected])


def test_a_training_op_under_its_name():
    rate, step, (x, gradient, speed) = np.float32(0.5), np.int64(1), X[0]
    inputs, new_speed = [np.array(rate), np.array(step), x, gradient, speed], speed * 0.25 + gradient
    attributes = 'alpha = 0.25 : f32, beta = 1.0 : f32, mode = "standard", norm_coefficient = 0.0 : f32'
    module = formats.parse(one_op("Momentum", attributes, inputs, [x, x]))
    assert_same(Runner().compile(module)(*inputs), [x - rate * new_speed, new_speed])
    assert to_proto(module).graph.node[-1].domain == "ai.onnx.preview.training"


@pytest.mark.parametrize(
    ("name", "attributes", "inputs", "message"),
    [
        ("BatchNormalizationInferenceMode", "is_test = 0 : si64", [X, *[COLUMN] * 4], "'is_test'"),
        ("Dropout", "is_test = 0 : si64", [X], "'is_test'"),
        ("Relu", "is_test = 1 : si64", [X], "'is_test'"),
        ("Max", "broadcast = 1 : si64", [X, X], "'broadcast'"),
        ("Add", "axis = 1 : si64", [X, ROW], "'axis'"),
        ("Add", "axis = 1 : si64, broadcast = 0 : si64", [X, ROW], "'axis'"),
        ("Add", "axis = 2 : si64, broadcast = 1 : si64", [X, PLANE], "does not fit"),
        ("Dim", "axis = 3 : si64", [X], "out of range"),
        ("Dim", "axes = [0]", [X], "'axes'"),
        ("ShapeTransform", "index_map = affine_map<(a, b, c) -> (a, b + c)>", [X], "one element to each place"),
        ("ShapeTransform", "index_map = affine_map<(a, b, c) -> (a, b, (c * 3) mod 6)>", [X], "one element to each place"),
        ("ShapeTransform", "index_map = affine_map<(a, b, c) -> (a, b, c mod 0)>", [X], "cannot be computed"),
        ("ShapeTransform", "index_map = affine_map<(a) -> (a)>", [X], "does not suit"),
        ("ShapeTransform", "index_map = 1", [X], "must be an affine map"),
        ("UpsampleAndPad", "strides = [0]", [X], "positive"),
        ("UpsampleAndPad", "strides = [1], pads = [1]", [X], "2 numbers"),
        ("Im2Col", 'kernel_shape = [2], auto_pad = "SAME_UPPER"', [X], "SAME_UPPER"),
    ],
)  # fmt: skip
def test_what_cannot_be_honoured_is_named(name, attributes, inputs, message):
    text = one_op(name, attributes, inputs, [X]).replace("-> (tensor<2x3x4xf32>)", "-> (tensor<*xf32>)")
    text = text.replace("%y0 : tensor<2x3x4xf32>", "%y0 : tensor<*xf32>")
    for use in (to_proto, lambda module: Runner().compile(module)(*inputs)):
        with pytest.raises(PasswrightError, match=message):
            use(formats.parse(text))


def constant(spelling, type):
    return f"func.func @main() -> {type} {{\n %c = {spelling}\n onnx.Return %c : {type} }}"


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("onnx.Constant {sparse_value = sparse<[[0, 1], [1, 0]], [1.5, -2.0]> : T} : T", np.float32([[0, 1.5], [-2, 0]])),
        ('"onnx.Constant"() <{sparse_value = sparse<[[1]], [7]> : T}> : () -> T', np.int64([0, 7, 0])),
        ("onnx.Constant sparse<[2, 0], 0xFF800000> : T", np.float32([-np.inf, 0, -np.inf])),
        ("onnx.Constant sparse<1, 3> : T", np.int64([[0, 0], [0, 3]])),
        (f'onnx.Constant sparse<"0x{np.int64([1, 0, 0, 1]).tobytes().hex()}", [4, 5]> : T', np.int64([[0, 5], [4, 0]])),
        ("onnx.Constant sparse<> : T", np.float32([0, 0])),
        ('onnx.Constant sparse<[[1]], ["a, ]>"]> : T', np.array([b"", b"a, ]>"], object)),
        ('onnx.Constant {onnx_node_name = "c", note = 0 : i32} dense<[1, 2]> : T', np.int64([1, 2])),
        ("onnx.Constant {value_float = 0.5 : f32} : T", np.array(0.5, np.float32)),
        ("onnx.Constant {value_floats = [0.5 : f32]} : T", np.float32([0.5])),
        ("onnx.Constant {value_int = -3 : si64} : T", np.array(-3)),
        ('onnx.Constant {value_string = "a"} : T', np.array(b"a", object)),
        ('onnx.Constant {value_strings = ["a", "b"]} : T', np.array([b"a", b"b"], object)),
    ],
)  # fmt: skip
def test_a_constant_in_its_spelling(spelling, expected):
    type = tensor_type(expected)
    assert_computes(constant(spelling.replace(" T", f" {type}"), type), [], [expected])


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("sparse<[[2]], [1]> : T", "out of range"),
        ("sparse<[[-1]], [1]> : T", "out of range"),
        ("sparse<[[1], [1]], [1, 2]> : T", "twice"),
        ("sparse<[[0, 1]], [1]> : T", "do not form"),
        ("sparse<[[0], [1]], [1]> : T", "do not form"),
        ("sparse<[[0]]> : T", "indices and values"),
        ("sparse<0, 1> : tensor<?xi64>", "static shape"),
        ("sparse<0, 1> : tensor<99999999999999xi64>", "limit"),
        ("{value_ints = [1.5 : f32, 2.5 : f32]} : T", "must be of kind INTS"),
        ("{value_ints = [1, 2]} dense<3> : T", "more than one value"),
    ],
)
def test_a_bad_constant_is_refused(spelling, message):
    with pytest.raises(PasswrightError, match=message):
        formats.parse(constant(f"onnx.Constant {spelling}".replace(" T", " tensor<2xi64>"), "tensor<2xi64>"))


def test_a_file_of_opset_6_keeps_its_broadcast():
    text = "g (float[2,2] a, float[2] b) => (float[2,2] y) { y = Add <broadcast = 1, axis = 0> (a, b) }"
    module = from_proto(proto := model(text, opset=6))
    passes.run_pipeline(module, "onnx-decompose")
    saved = to_proto(module)
    assert saved.opset_import[0].version == 6
    assert [node.attribute for node in saved.graph.node] == [proto.graph.node[0].attribute]
