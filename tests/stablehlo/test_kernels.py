"""What the sweep cannot draw: narrow and quantized types, tuples, and the checks that programs hold."""

import re
from functools import partial

import ml_dtypes
import numpy as np
import pytest

from passwright import formats
from passwright.dialects import build_module, tensor
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.errors import ExecutionError
from passwright.interp import Runner


def run(signature, body, *inputs):
    return Runner().compile(formats.parse(f"func.func @main{signature} {{\n{body}\n}}"))(*inputs)


@pytest.mark.parametrize("bits", [2, 4, 8, 16, 32, 64])
@pytest.mark.parametrize("sign", ["", "u"])
def test_integers_wrap(sign, bits):
    dtype, type = np.dtype(f"{sign}int{bits}"), f"tensor<{sign}i{bits}>"
    body = f"""%one = stablehlo.constant dense<1> : {type}
    %y = stablehlo.add %x, %one : {type}
    %n = stablehlo.popcnt %x : {type}
    return %y, %n : {type}, {type}"""
    limits = ml_dtypes.iinfo(dtype)
    wrapped, ones = run(f"(%x: {type}) -> ({type}, {type})", body, np.asarray(limits.max, dtype))
    assert (wrapped.dtype, int(wrapped), int(ones)) == (dtype, limits.min, bits - (not sign))


NARROW = (
    "f4E2M1FN f6E2M3FN f6E3M2FN f8E3M4 f8E4M3 f8E4M3FN f8E4M3FNUZ f8E4M3B11FNUZ f8E5M2 f8E5M2FNUZ f8E8M0FNU"
)


@pytest.mark.parametrize("element", NARROW.split())
def test_every_product_of_narrow_floats_is_rounded_once(element):
    dtype = np.dtype(f"float{element[1]}_{element[2:].lower()}")
    values = np.arange(count := 2 ** int(element[1]), dtype=np.uint8).view(dtype)
    x, y = np.meshgrid(values, values)
    type = f"tensor<{count}x{count}x{element}>"
    body = f"%z = stablehlo.multiply %x, %y : {type}\nreturn %z : {type}"
    (product,) = run(f"(%x: {type}, %y: {type}) -> {type}", body, x, y)
    with np.errstate(all="ignore"):
        want = (x.astype(np.float32) * y.astype(np.float32)).astype(dtype)
        np.testing.assert_array_equal(product.astype(float), want.astype(float))


def test_per_axis_quantization_rounds_to_even_and_saturates():
    real, stored = "tensor<2x2xf32>", "tensor<2x2x!quant.uniform<i8<-9:9>:f32:1, {0.5:1, 2.0:0}>>"
    body = f"""%q = stablehlo.uniform_quantize %x : ({real}) -> {stored}
    %y = stablehlo.uniform_dequantize %q : ({stored}) -> {real}
    return %q, %y : {stored}, {real}"""
    q, y = run(f"(%x: {real}) -> ({stored}, {real})", body, [[0.75, 3], [99, -99]])
    assert (q.tolist(), y.tolist()) == ([[2, 2], [9, -9]], [[0.5, 4], [4, -18]])


def test_tuples_cross_the_boundary():
    pair, nested = "tuple<tensor<i32>, tensor<f32>>", "tuple<tensor<f32>, tuple<tensor<i32>, tensor<f32>>>"
    body = f"""%b = stablehlo.get_tuple_element %x[1] : ({pair}) -> tensor<f32>
    %y = stablehlo.tuple %b, %x : {nested}
    return %y : {nested}"""
    assert run(f"(%x: {pair}) -> {nested}", body, (1, 2.5)) == ((2.5, (1, 2.5)),)


@pytest.mark.parametrize("config", ["ab,bc->ca", "ab,ab->b", "ab,cb->", "ba,ac->abc"])
def test_einsum(config):
    x, y = np.arange(18, dtype=np.int32).reshape(2, 3, 3)
    want, square = np.einsum(config, x, y), "tensor<3x3xi32>"
    type = f"tensor<{'3x' * want.ndim}i32>"
    body = f'%z = stablehlo.einsum %x, %y, config = "{config}" : ({square}, {square}) -> {type}\nreturn %z : {type}'
    np.testing.assert_array_equal(run(f"(%x: {square}, %y: {square}) -> {type}", body, x, y)[0], want)


ULP = 2.0**-23


@pytest.mark.parametrize(
    ("target", "element", "near", "far"),
    [
        ("check.expect_eq", "f32", 1, 1 + ULP),
        ("check.expect_close", "f32", 1 + 3 * ULP, 1 + 4 * ULP),
        ("check.expect_close", "f32", 1, np.nan),
        ("check.expect_almost_eq", "f32", 1.0009, 1.0011),
        ("check.expect_almost_eq", "complex<f32>", 1 + 0.0009j, 1 + 0.0011j),
        ("check.eq", "f32", 1.00009, 1.00011),
        ("check.eq", "i64", 1, 2),
    ],
)
def test_a_check_allows_its_tolerance_and_no_more(target, element, near, far):
    type, gives = f"tensor<{element}>", target == "check.eq"
    call = f"stablehlo.custom_call @{target}(%x, %y) : ({type}, {type}) -> ({'tensor<i1>' * gives})"
    program = f"(%x: {type}, %y: {type})", f"{'%ok = ' * gives}{call}\nreturn"
    run(*program, near, 1)
    with pytest.raises(ExecutionError, match="1 of 1 elements differ"):
        run(*program, far, 1)


@pytest.mark.parametrize(
    ("check", "near", "far"),
    [
        ("check.expect_eq %x, %one : tensor<f32>", 1, 1 + ULP),
        ("check.expect_eq_const %x, dense<1.0> : tensor<f32>", 1, 1 + ULP),
        ('"check.expect_almost_eq"(%x, %one) {tolerance = 0.5} : (tensor<f32>, tensor<f32>) -> ()', 1.4, 1.6),
        ("check.expect_almost_eq_const %x, dense<1.0> : tensor<f32> {tolerance = 0.5}", 1.4, 1.6),
        ("check.expect_close %x, %one, max_ulp_difference = 5 : tensor<f32>, tensor<f32>", 1 + 5 * ULP, 1 + 6 * ULP),
        ("check.expect_close %x, %one, max_ulp_difference = 5, min_ulp_difference = 2 : tensor<f32>, tensor<f32>", 1 + 2 * ULP, 1 + ULP),
    ],
)  # fmt: skip
def test_a_check_op_allows_what_its_attributes_say(check, near, far):
    program = "(%x: tensor<f32>)", f"%one = stablehlo.constant dense<1.0> : tensor<f32>\n{check}\nreturn"
    run(*program, near)
    with pytest.raises(ExecutionError):
        run(*program, far)


def test_probe_and_print_pass_a_value_on(capsys):
    body = """%y = interpreter.probe %x, probe_id = "p" : tensor<2xi32>
    interpreter.print %y : tensor<2xi32>
    return %y : tensor<2xi32>"""
    assert run("(%x: tensor<2xi32>) -> tensor<2xi32>", body, [17, 3])[0].tolist() == [17, 3]
    assert "17" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("distribution", "mean", "deviation"), [("NORMAL", 2, 5), ("UNIFORM", 3.5, 0.75**0.5)]
)
def test_rng_has_its_distribution(distribution, mean, deviation):
    type = "tensor<1000000xf64>"
    body = f"""%shape = stablehlo.constant dense<1000000> : tensor<1xi64>
    %y = stablehlo.rng %a, %b, %shape, distribution = {distribution} : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> {type}
    return %y : {type}"""
    (y,) = run(f"(%a: tensor<f64>, %b: tensor<f64>) -> {type}", body, 2, 5)
    assert np.allclose(
        [y.mean(), y.std()], [mean, deviation], 0, 8 * deviation / 1000
    )  # eight standard errors


def test_complex_logistic_does_not_overflow():
    type = "tensor<2xcomplex<f32>>"
    (y,) = run(
        f"(%x: {type}) -> {type}",
        f"%y = stablehlo.logistic %x : {type}\nreturn %y : {type}",
        [-999 + 1j, 999],
    )
    assert y.tolist() == [0, 1]


def test_index_select_with_an_empty_batch():
    types = "tensor<0x3xf32>", "tensor<0x2xi32>", "tensor<0x2xf32>"
    body = f'%y = "stablehlo.torch_index_select"(%x, %i) {{dim = 1, batch_dims = 1}} : ({types[0]}, {types[1]}) -> {types[2]}\nreturn %y : {types[2]}'
    (y,) = run("(%x: {}, %i: {}) -> {}".format(*types), body, np.zeros((0, 3), "f4"), np.zeros((0, 2), "i4"))
    assert y.shape == (0, 2)


def test_erf_reaches_one():
    type = "tensor<3xf32>"
    (y,) = run(
        f"(%x: {type}) -> {type}",
        f"%y = chlo.erf %x : {type} -> {type}\nreturn %y : {type}",
        [-1e6, 4.1, np.inf],
    )
    assert y.tolist() == [-1, 1, 1]


@pytest.mark.parametrize("count", [1, 5000])
def test_a_power_of_one_half_is_no_square_root(count):
    type = f"tensor<{count}x3xf32>"
    body = f"%h = stablehlo.constant dense<0.5> : {type}\n%y = stablehlo.power %x, %h : {type}\nreturn %y : {type}"
    (y,) = run(f"(%x: {type}) -> {type}", body, np.tile(np.float32([-np.inf, -0.0, 4]), (count, 1)))
    assert y[-1].tolist() == [np.inf, 0, 2] and not np.signbit(y).any()


@pytest.mark.parametrize(
    "name",
    [name for name, op in hlo.OPS.items() if "broadcast_dimensions" in op.attribute_names and "chlo" in name],
)
def test_broadcast_dimensions_place_an_operand(name):
    """XLA takes only trailing ones, so the sweep cannot show this."""
    op, settings = hlo.OPS[name], {"comparison_direction": "LT"} if "compare" in name else {}
    dtype = np.int32 if re.search("and|or$|shift", name) else np.float32
    x, y = np.array([[2, 7], [5, 3]], dtype), np.array([6, 1], dtype)

    def result(y, **placed):
        types = [tensor(each.shape, dtype) for each in (x, y)]
        return Runner().compile(build_module(types, partial(op, **settings, **placed), hlo.VOCABULARY))(x, y)[
            0
        ]

    np.testing.assert_array_equal(result(y, broadcast_dimensions=[0]), result(y[:, None]))
    assert not np.array_equal(result(y), result(y[:, None]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("op", [hlo.compare, hlo.chlo.broadcast_compare], ids=lambda op: op.name)
def test_the_total_order_of_floats(op, dtype):
    ordered = np.array([-np.nan, -np.inf, -1, -0.0, 0, 1, np.inf, np.nan], dtype)
    less = partial(op, comparison_direction="LT", compare_type="TOTALORDER")
    module = build_module([tensor((8, 8), dtype)] * 2, less, hlo.VOCABULARY)
    np.testing.assert_array_equal(
        Runner().compile(module)(*np.meshgrid(ordered, ordered))[0], np.tri(8, k=-1)
    )
