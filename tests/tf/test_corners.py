"""Results that are easy to get wrong, and operands that must be refused. TensorFlow confirms each."""

import ml_dtypes
import numpy as np
import pytest

from passwright.dialects import PasswrightError, Unsupported, tf
from passwright.interp import Runner
from passwright.proptest.model_runs import differences
from passwright.proptest.tf.oracle import TensorFlowSession
from tf_support import f32, i32, i64, one_op, text

NAN, INF, LEAST = np.nan, np.inf, np.finfo(np.float32).min
ZERO, ONE, TWO = np.int32(0), np.int32(1), np.int32(2)
X, IMAGE = np.ones((2, 3), np.float32), np.ones((1, 4, 4, 2), np.float32)
NAMES = {"separator": "_", "left_pad": "", "right_pad": "", "pad_width": 0, "preserve_short_sequences": False}
RUNS = [
    pytest.param(lambda module, inputs: Runner().compile(module)(*inputs), id="ours"),
    pytest.param(
        lambda module, inputs: TensorFlowSession(module).run(None, inputs),
        id="theirs",
        marks=pytest.mark.tensorflow,
    ),
]


def c128(*values):
    return np.array(values, np.complex128)


def word(value):
    return text(value).reshape(())


# An op, its operands, its attributes, and then its results.
RESULTS = {
    "a product stays zero": ("Cumprod", [f32(0, *[10] * 70), ZERO], {}, np.zeros(71, "f4")),
    "a reversed product stays zero": ("Cumprod", [f32(1e30, 1e30, 0), ZERO], {"reverse": True}, f32(0, 0, 0)),
    "digamma of zero": ("Digamma", [f32(0)], {}, f32(-INF)),
    "no gradient of a reciprocal": ("ReciprocalGrad", [f32(INF), f32(0)], {}, f32(0)),
    "no gradient of a root": ("SqrtGrad", [f32(0), f32(0)], {}, f32(0)),
    "no gradient of an inverse root": ("RsqrtGrad", [f32(NAN), f32(0)], {}, f32(0)),
    "a difference of the tolerance": ("ApproximateEqual", [f32(1), f32(2)], {"tolerance": 1.0}, np.array([True])),
    "a NaN is no bound": ("ClipByValue", [f32(1, 5), f32(NAN, 0), f32(2, NAN)], {}, f32(1, 5)),
    "below a branch cut": ("Acosh", [c128(complex(-1, -0.0))], {}, c128(-np.pi * 1j)),
    "a complex truth": ("Cast", [c128(1j, 1)], {}, np.array([False, True])),
    "a truncating cast": ("Cast", [f32(1.999)], {"Truncate": True}, np.array([1.9921875], ml_dtypes.bfloat16)),
    "the bits of a complex number": ("Bitcast", [np.array(1j, "c8")], {}, i32(0, 0x3F800000)),
    "zeros tie": ("TopKV2", [f32(-0.0, 0), ONE], {}, f32(0), i32(0)),
    "a NaN is not the top": ("TopKV2", [f32(NAN, 1), ONE], {}, f32(1), i32(1)),
    "a pool skips a NaN": (
        "MaxPool", [f32([[[NAN], [1], [-INF], [-INF]]])],
        {"ksize": [1, 1, 2, 1], "strides": [1, 1, 2, 1], "padding": "VALID"}, f32([[[1], [LEAST]]]),
    ),
    "a trace": ("Einsum", [f32([1, INF], [3, 4])], {"equation": "aa->"}, np.float32(5)),
    "a diagonal matrix": ("Einsum", [f32(1, 2)], {"equation": "a->aa"}, f32([1, 0], [0, 2])),
    "an ignored index": ("GatherNd", [text("a"), i32([0], [1])], {"bad_indices_policy": "IGNORE"}, text("a", "")),
    "an ignored update": (
        "ScatterNd", [i32([0, 2], [1, 1]), f32(5, 6), i32(2, 2)], {"bad_indices_policy": "IGNORE"}, f32([0, 0], [0, 6]),
    ),
    "a range of tenths": ("RaggedRange", [f32(0), f32(0.3), f32(0.1)], {}, i64(0, 3), f32(0, 0.1, 0.2)),
    "a range drifts": ("RaggedRange", [f32(2**24), f32(2**24 + 4), f32(1)], {}, i64(0, 4), f32(*[2**24] * 4)),
    "a range across int32": (
        "RaggedRange", [i32(1 - 2**31), i32(2**31 - 1), i32(2**31 - 1)], {}, i64(0, 2), i32(1 - 2**31, 0),
    ),
    "one ragged row": ("RaggedGather", [i64(0, 1, 3), f32(1, 2, 3), ONE], {}, f32(2, 3)),
    "a plus sign": ("StringToNumber", [text("+5", " -7\n")], {}, i32(5, -7)),
    "other floats": ("StringToNumber", [text("0x10", "-0X1.8p1", "0x1p999999", "nan(1)")], {}, f32(16, -3, INF, NAN)),
    "one rounding": ("StringToNumber", [text("16777217.000000001", "16777217")], {}, f32(16777218, 16777216)),
    "stray continuations": ("StringLength", [text(b"\x80\x80a", b"\x80")], {"unit": "UTF8_CHAR"}, i32(1, 0)),
    "a negative length": ("Substr", [text("abc"), ONE, -ONE], {"unit": "UTF8_CHAR"}, text("")),
    "a NUL ends Unicode": ("StringUpper", [text("é\0a")], {"encoding": "utf-8"}, text("É")),
    "leading empty strings": ("UnsortedSegmentJoin", [text("", "a", ""), i32(0, 0, 0), ONE], {"separator": ","}, text("a,")),
    "no zeros before a NaN": ("AsString", [f32(NAN, -NAN, -INF)], {"width": 5, "fill": "0"}, text("  nan", " -nan", " -inf")),
    "no plus without a sign": ("AsString", [np.uint8([5])], {"width": 3, "fill": "+"}, text("  5")),
    "a complex number as text": ("AsString", [c128(1 - 2j)], {"precision": 1}, text("(1.0,-2.0)")),
    "a summary of nothing": (
        "StringFormat", [i32(1, 2), ONE], {"strtemplate": "%s %s", "summarize": 0}, word("[ ...] ..."),
    ),
    "a summary of empty rows": ("StringFormat", [X[:, :0], f32(-NAN)], {"strtemplate": "%s%s"}, word("[\n ...][-nan]")),
    "a script": ("StaticRegexFullMatch", [text("αβ", "ab")], {"pattern": r"\p{Greek}+"}, np.array([True, False])),
    "linear time": ("StaticRegexFullMatch", [text("a" * 99)], {"pattern": "(a+)+b"}, np.array([False])),
    "a dot is no stray byte": ("RegexReplace", [text(b"a\xff"), word("."), word("-")], {}, text(b"-\xff")),
    "empty matches": ("RegexReplace", [text(b"a\xc3\xa9\xe2\x82"), word("a*"), word("-")], {}, text(b"-\xc3\xa9-\xe2-\x82-")),
    "a group that is not there": ("RegexReplace", [text("bab"), word("a"), word(r"\1")], {}, text("bab")),
    "a bad escape": ("RegexReplace", [text("bab"), word("a"), word(r"x\ny")], {}, text("bxb")),
    "ignored code points": (
        "UnicodeEncode", [i32(0xD800, 65), i64(0, 2)], {"output_encoding": "UTF-16-BE", "errors": "ignore"}, text(b"\0A"),
    ),
    "a replacement of one's own": (
        "UnicodeDecode", [text(b"\n\xe2\x82a")],
        {"input_encoding": "UTF-8", "replacement_char": 63, "replace_control_characters": True}, i64(0, 3), i32(63, 63, 97),
    ),
}  # fmt: skip

# Ops, their operands, their attributes, and the types of their results where those are not the first operand's.
FAILURES = [
    ("Div FloorDiv FloorMod Mod TruncateDiv TruncateMod", [i32(1), i32(0)], {}),
    ("Pow", [i32(2), i32(-1)], {}),
    ("AddV2", [f32(1, 2), f32(1, 2, 3)], {}),
    ("AddN ReluGrad SigmoidGrad SqrtGrad TanhGrad", [X, X[:1]], {}),
    ("ApproximateEqual", [X, X[0]], {}, "?"),
    ("ClipByValue", [X, X[0], X], {}),
    ("Bucketize", [X], {"boundaries": [2.0, 1.0]}, "i4"),
    ("CheckNumerics", [f32(1, INF)], {"message": "x"}),
    ("EnsureShape", [X], {"shape": tf.ShapeAttr((2, 4))}),
    ("Sum Cumsum", [X, TWO], {}),
    ("Sum Mean Max ReverseV2", [X, i32(1, -1)], {}),
    ("ArgMax", [X, i32(0)], {}, "i8"),
    ("ArgMin", [X[:0], ZERO], {}, "i8"),
    ("TopKV2", [X, np.int32(4)], {}, "f4", "i4"),
    ("Reshape", [X, i32(4, -1)], {}),
    ("Slice", [X, i32(1, 0), i32(2, -1)], {}),
    ("StridedSlice", [X, i32(2), i32(3), i32(1)], {"shrink_axis_mask": 1}),
    ("StridedSlice", [X, i32(1), i32(0), i32(-1)], {"shrink_axis_mask": 1}),
    ("Squeeze", [X], {"squeeze_dims": [0]}),
    ("Range", [TWO, ONE, ONE], {}),
    ("MatrixBandPart", [X, np.int32(3), ZERO], {}),
    ("Gather", [X, i32(2)], {}),
    ("Gather", [text("a"), i32(-1)], {}),
    ("GatherV2", [X, i32(-1), ONE], {}),
    ("GatherNd", [X, i32([0, 3])], {}),
    ("TensorScatterAdd TensorScatterUpdate", [X, i32([1, 3]), f32(1)], {}),
    ("TensorScatterAdd", [X, i32(1), X[0]], {}),
    ("OneHot", [i32(0), TWO, i32(1, 2), ZERO], {}),
    ("ReverseSequence", [X, i32(2, 4)], {"seq_dim": 1}),
    ("UnsortedSegmentSum", [X, i32(0, 2), TWO], {}),
    ("BatchMatMul", [X[None], X.T], {}),
    ("Einsum", [X, X[:1]], {"equation": "ab,ab->a"}),
    ("DepthwiseConv2dNative", [IMAGE, IMAGE[:, :, :1]], {"strides": [1] * 4, "padding": "SAME"}),
    ("AvgPool", [IMAGE], {"ksize": [1, 1, 1, 2], "strides": [1, 1, 1, 2], "padding": "SAME"}),
    ("MaxPool", [IMAGE], {"ksize": [1, 7, 1, 1], "strides": [1] * 4, "padding": "VALID"}),
    ("SparseSegmentSum", [X, i32(1, 0), i32(1, 0)], {}),
    ("SparseToDense", [i32([1, 1], [1, 0]), i32(2, 3), i32(1, 2), ZERO], {}),
    ("SparseToDense", [i32(1, 0), i32(2, 3), ONE, ZERO], {}),
    ("SparseFillEmptyRows", [i64([1, 1]), f32(1, 2), i64(2, 3), np.float32(0)], {}, "i8", "f4", "?", "i8"),
    ("RaggedRange", [i32(0), i32(1, 2), ONE], {}, "i8", "i4"),
    ("Substr", [text("ab"), np.int32(3), ONE], {}),
    ("Substr", [text("ab"), -ONE, -ONE], {"unit": "UTF8_CHAR"}),
    ("ReduceJoin", [text("a"), i32(0, -1)], {}),
    ("StringNGrams", [text(), i64(0, 1)], {**NAMES, "ngram_widths": [1]}, object, "i8"),
    ("RegexFullMatch", [text("a"), word("(?=a)")], {}, "?"),
    ("AsString", [i32(1)], {"precision": 3}, object),
    ("UnicodeEncode", [i32(0xD800), i64(0, 1)], {"output_encoding": "UTF-8", "errors": "strict"}, object),
    *(("StringToNumber", [text(number)], {}, "i4") for number in ("1_0", "3000000000", "0x10")),
    ("StringToNumber", [text("-0")], {}, "u4"),
]


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("name", RESULTS)
def test_a_result(name, run):
    op, operands, attributes, *wanted = RESULTS[name]
    module = one_op(op, operands, attributes, [x.dtype for x in wanted])
    assert list(differences(run(module, operands), list(map(np.asarray, wanted)), 1e-12, 0)) == []


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize(
    ("op", "row"), [pytest.param(op, row, id=op) for names, *row in FAILURES for op in names.split()]
)
def test_invalid_operands_are_an_error(op, row, run):
    operands, attributes, *dtypes = row
    module = one_op(op, operands, attributes, dtypes or [operands[0].dtype])
    with pytest.raises(PasswrightError, match=f"tf.({op}|Assert)") as raised:
        run(module, operands)
    assert not isinstance(raised.value, Unsupported)


@pytest.mark.parametrize(("op", "rank"), [("Conv3D", 5), ("DepthwiseConv2dNative", 4)])
def test_dilations_that_tensorflow_lacks_on_a_cpu(op, rank):
    operands = [
        f32(1, 2, 4, 8).reshape(*[1] * (rank - 2), 4, 1),
        f32(1, 10).reshape(*[1] * (rank - 3), 2, 1, 1),
    ]
    attributes = {"strides": [1] * rank, "padding": "VALID", "dilations": [*[1] * (rank - 2), 2, 1]}
    [result] = Runner().compile(one_op(op, operands, attributes, ["f4"]))(*operands)
    assert result.ravel().tolist() == [41, 82]


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("op", "key"), [("StringToHashBucketFast", None), ("StringToHashBucketStrong", [3, 2**62])]
)
def test_hashes_of_every_length(op, key):
    noise = [text(*map(np.random.default_rng(0).bytes, range(270)))]
    module = one_op(op, noise, {"num_buckets": 2**61 - 1, "key": key}, ["i8"])
    np.testing.assert_array_equal(
        Runner().compile(module)(*noise), TensorFlowSession(module).run(None, noise)
    )


@pytest.mark.parametrize("run", RUNS)
def test_a_ragged_tensor_keeps_its_values_when_sparse(run):
    operands = [i64(0, 2, 2, 3), f32(1.5, -2, 3)]
    expected = [i64([0, 0], [0, 1], [2, 0]), f32(1.5, -2, 3), i64(3, 2)]
    module = one_op("RaggedTensorToSparse", operands, {}, [y.dtype for y in expected])
    for got, want in zip(run(module, operands), expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_a_dilated_transposed_convolution_is_the_adjoint_of_conv2d(padding):
    """TensorFlow has no such CPU kernel."""
    rng, window = (
        np.random.default_rng(0),
        {"strides": [1, 2, 1, 1], "dilations": [1, 2, 3, 1], "padding": padding},
    )

    def run(name, *operands):
        return Runner().compile(one_op(name, operands, window, [np.float64]))(*operands)[0]

    x, kernel = rng.normal(size=(2, 8, 7, 2)), rng.normal(size=(3, 2, 2, 4))
    y = rng.normal(size=(image := run("Conv2D", x, kernel)).shape)
    assert (run("Conv2DBackpropInput", i32(*x.shape), kernel, y) * x).sum() == pytest.approx(
        (image * y).sum()
    )
    with pytest.raises(PasswrightError, match="not finite"):
        run("Conv2DBackpropInput", i32(*x.shape), kernel * np.inf, y)
