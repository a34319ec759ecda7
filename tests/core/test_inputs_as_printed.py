"""What NumPy prints or saves is an input, and so is what `run` saves."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from passwright.cli.inputs import gather_inputs
from passwright.cli.literals import parse_literal
from passwright.cli.main import main
from passwright.dialects import InvalidInput, tensor, tf

NARROW = "bfloat16 float8_e4m3fn float8_e5m2 float8_e8m0fnu float6_e2m3fn float4_e2m1fn int4 uint4 int2"
PRINTED = [
    np.float32([[1, -2.5], [np.inf, -np.inf]]),
    np.float64([1e-5, 1e300, np.nan]),
    np.float16(-0.5),
    np.complex64([1 + 2j, 3.25 - 1.5j, complex(np.inf, 0)]),
    np.complex128(1 - 2j),
    np.arange(-30, 30, dtype=np.int8).reshape(2, 1, 30),
    np.uint64([1, 2**64 - 1]),
    np.array([True, False]),
    np.array([1.5, -3], ml_dtypes.bfloat16),
    np.array([-8, 7], ml_dtypes.int4),
    np.array([b"a b", b"it's", b'\xff"]', b""], object),
]


def given(text, dtype, dims=None):
    return gather_inputs([("x", tensor(dims, tf.STRING if dtype == np.object_ else dtype))], [text], None)[0]


@pytest.mark.parametrize("spell", [str, repr, lambda array: repr(array.tolist())])
@pytest.mark.parametrize("array", map(np.asarray, PRINTED), ids=lambda array: str(array.dtype))
def test_what_is_printed_reads_back(array, spell):
    np.testing.assert_array_equal(given(spell(array), array.dtype), array, strict=True)


@pytest.mark.parametrize("text", ["-inf", "-1.", "-1e-05", "-.5", "-2"])
def test_a_negative_scalar_is_no_option(text, tmp_path):
    (model := tmp_path / "m.mlir").write_text(
        "func.func @main(%x: tensor<f64>) -> tensor<f64> { return %x : tensor<f64> }"
    )
    assert main(["run", str(model), text, "-o", str(tmp_path / "y.npz")]) == 0
    assert np.load(tmp_path / "y.npz")["result0"] == float(text)


def test_json_still_reads():
    text = r'[{"a": .5}, null, true, -Infinity, "\ud83d\ude00\/", [1 -2]]'
    assert parse_literal(text) == [{"a": 0.5}, None, True, -np.inf, "😀/", [1, -2]]


@pytest.mark.parametrize(
    "text", ["[1", "1 2", "[1,,2]", "[1.2.3]", "[1-2]", "[a]", "{1}", "[" * 999, "", "x0"]
)
def test_other_text_is_no_literal(text):
    with pytest.raises(ValueError):
        parse_literal(text)


@pytest.mark.parametrize(
    ("text", "dtype", "message"),
    [
        ("[1, 1e39]", np.float32, "cannot hold 1e.39"),
        ("65520", np.float16, "cannot hold 65520"),
        ("1e400", np.float64, "too large"),
        ("1" + "0" * 400, np.float64, "does not fit"),
        ("1e39j", np.complex64, "cannot hold"),
        ("500", ml_dtypes.float8_e4m3fn, "cannot hold 500"),
        ("inf", ml_dtypes.float8_e4m3fn, "cannot hold inf"),
        ("100", ml_dtypes.float4_e2m1fn, "cannot hold 100"),
        ("nan", ml_dtypes.float4_e2m1fn, "cannot hold nan"),
        ("8", ml_dtypes.int4, "cannot hold 8"),
        ("-1", np.uint64, "cannot hold -1"),
        ("1.5", np.int32, "cannot hold 1.5"),
        ("nan", np.int32, "cannot hold nan"),
        (str(2**63), np.int64, "cannot hold 9223372036854775808"),
        (str(2**64), np.uint64, "does not fit"),
        ("2", np.bool_, "cannot hold 2"),
        (str(np.arange(2000)), np.int64, "left out"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_literal_must_fit(text, dtype, message):
    with pytest.raises(InvalidInput, match=message):
        given(text, dtype)


def test_a_literal_may_round_to_the_largest_number():
    assert given("65519", np.float16) == 65504 and given(str(10**30), np.float32) == np.float32(1e30)


@pytest.mark.parametrize("dtype", [getattr(ml_dtypes, name) for name in NARROW.split()])
def test_narrow_types_come_from_files(dtype, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with np.errstate(all="ignore"):
        x = np.float32([1, -2, 0.5, 7, np.nan]).astype(dtype)
    np.save("x.npy", x)
    np.savez("x.npz", x=x)
    type = tensor([5], dtype)
    Path("m.mlir").write_text(f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}")
    assert main(["run", "m.mlir", "x.npy", "-o", "out.npz"]) == 0
    for name in ("x.npy", "x.npz", "x=out.npz"):
        read = given(name, dtype)
        assert read.dtype == dtype
        np.testing.assert_array_equal(read.astype(float), x.astype(float))


@pytest.mark.parametrize(
    ("array", "dtype", "message"),
    [
        (np.float32([1, 0.1]), ml_dtypes.bfloat16, "cannot hold 0.1"),
        (np.int8([9]), ml_dtypes.int4, "cannot hold 9"),
        (np.ones(1, ml_dtypes.float8_e4m3fn), ml_dtypes.int4, "another type"),
        (np.ones(1, ml_dtypes.float8_e5m2), ml_dtypes.float8_e4m3fn, "not 1xfloat8_e5m2"),
        (np.ones(1, ml_dtypes.bfloat16), np.float16, "must be"),
    ],
)
def test_a_file_of_other_numbers_is_refused(array, dtype, message, tmp_path):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InvalidInput, match=message):
        given(str(tmp_path / "x.npy"), dtype)
