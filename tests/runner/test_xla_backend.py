"""The XLA back end runs what the NumPy one runs: ONNX, TensorFlow, and ops that stay on the host."""

import numpy as np
import pytest
from onnx_support import floats, model, onnxruntime

from passwright import formats
from passwright.formats.onnx import from_proto
from passwright.interp import Runner

# NonZero's shape depends on data, so it runs on the host, between two stretches of XLA.
NETWORK = """net (float[N, 4] x, float[4, 3] w) => (float[N, 3] y, float[2, M] at) {
  product = MatMul(x, w)
  y = Softmax(product)
  positive = Relu(product)
  found = NonZero(positive)
  at = Cast <to = 1> (found)
}"""
COUNTER = """
!ids = tensor<2xi64>
!table = tensor<!tf_type.resource>
!variable = tensor<!tf_type.resource<!ids>>
"tf_saved_model.session_initializer"() {initializers = [@init]} : () -> ()
func.func @init() {
  %t = "tf.HashTableV2"() {shared_name = "ids", key_dtype = i64, value_dtype = i64} : () -> !table
  %k = "tf.Const"() {value = dense<[7, 8]> : !ids} : () -> !ids
  %v = "tf.Const"() {value = dense<[1, 5000000000]> : !ids} : () -> !ids
  "tf.LookupTableImportV2"(%t, %k, %v) : (!table, !ids, !ids) -> ()
  %total = "tf.VarHandleOp"() {container = "", shared_name = "total"} : () -> !variable
  "tf.AssignVariableOp"(%total, %k) : (!variable, !ids) -> ()
  return
}
func.func @main(%x: !ids) -> !ids {
  %t = "tf.HashTableV2"() {shared_name = "ids", key_dtype = i64, value_dtype = i64} : () -> !table
  %d = "tf.Const"() {value = dense<-1> : tensor<i64>} : () -> tensor<i64>
  %found = "tf.LookupTableFindV2"(%t, %x, %d) : (!table, !ids, tensor<i64>) -> !ids
  %total = "tf.VarHandleOp"() {container = "", shared_name = "total"} : () -> !variable
  %old = "tf.ReadVariableOp"(%total) : (!variable) -> !ids
  %new = "tf.AddV2"(%old, %found) : (!ids, !ids) -> !ids
  "tf.AssignVariableOp"(%total, %new) : (!variable, !ids) -> ()
  return %new : !ids
}"""


def test_onnx_with_a_dynamic_batch_matches_onnxruntime():
    run = Runner("xla").compile(from_proto(proto := model(NETWORK)))
    for batch in (2, 5):
        inputs = floats((batch, 4), (4, 3))
        for got, want in zip(run(*inputs), onnxruntime(proto, *inputs), strict=True):
            np.testing.assert_allclose(got, want, 1e-5, strict=True)


def test_tensorflow_keeps_its_state_and_its_64_bits():
    run = Runner("xla").compile(formats.parse(COUNTER))
    assert [run([8, 0])[0].tolist() for _ in range(2)] == [[5000000007, 7], [10000000007, 6]]


@pytest.mark.parametrize("backend", ["numpy", "xla"])
def test_constants_that_xla_cannot_fold(backend):
    module = formats.parse("""func.func @main() -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) {
      %a = stablehlo.constant dense<[7, -2147483648]> : tensor<2xi32>
      %b = stablehlo.constant dense<[0, -1]> : tensor<2xi32>
      %i = stablehlo.iota dim = 0 : tensor<2xi32>
      %q = stablehlo.divide %a, %b : tensor<2xi32>
      %r = stablehlo.remainder %a, %b : tensor<2xi32>
      %s = stablehlo.remainder %a, %i : tensor<2xi32>
      %z = stablehlo.count_leading_zeros %a : tensor<2xi32>
      return %q, %r, %s, %z : tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>
    }""")
    assert [x.tolist() for x in Runner(backend).compile(module)()] == [
        [-1, -(2**31)],
        [7, 0],
        [7, 0],
        [29, 0],
    ]


def test_minus_one_to_a_constant_negative_power():
    module = formats.parse("""func.func @main() -> tensor<3xi64> {
      %a = stablehlo.constant dense<[-1, -2, 2]> : tensor<3xi64>
      %p = stablehlo.power %a, %a : tensor<3xi64>
      return %p : tensor<3xi64>
    }""")
    assert Runner("xla").compile(module)()[0].tolist() == Runner().compile(module)()[0].tolist() == [-1, 0, 4]


def test_a_chain_of_high_products():
    module = formats.parse("""!t = tensor<3xi32>
    func.func @main(%x: !t) -> !t {
      %y = chlo.mulhi %x, %x : !t, !t -> !t
      %z = chlo.mulhi %y, %x : !t, !t -> !t
      return %z : !t
    }""")
    x = [2**31 - 1, -(2**30), 7]
    assert Runner("xla").compile(module)(x)[0].tolist() == [(n * n >> 32) * n >> 32 for n in x]


def test_the_parts_of_a_float_make_a_complex_number():
    module = formats.parse("""func.func @main(%x: tensor<f32>) -> tensor<complex<f32>> {
      %a = stablehlo.real %x : tensor<f32>
      %b = stablehlo.imag %x : tensor<f32>
      %z = stablehlo.complex %a, %b : tensor<complex<f32>>
      return %z : tensor<complex<f32>>
    }""")
    np.testing.assert_array_equal(Runner("xla").compile(module)(2)[0], np.complex64(2), strict=True)


@pytest.mark.parametrize(
    ("line", "types", "inputs", "expected"),
    [
        ("chlo.broadcast_maximum %a, %b", ["complex<f32>"] * 2, np.complex64([0, 1j]), 1j),
        ("chlo.broadcast_add %a, %b", ["i1"] * 2, [True, True], True),
        ("stablehlo.dot %a, %b", ["2xi1", "i1"], np.ones((2, 2), bool), True),
    ],
)
def test_it_follows_the_spec_where_xla_does_not(line, types, inputs, expected):
    given, result = (f"tensor<{each}>" for each in types)
    module = formats.parse(f"""func.func @main(%a: {given}, %b: {given}) -> {result} {{
      %y = {line} : ({given}, {given}) -> {result}
      return %y : {result} }}""")
    assert Runner("xla").compile(module)(*inputs)[0] == expected
