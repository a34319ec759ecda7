"""Syntax and verifiers, held to the MLIR that jaxlib ships."""

import re
from random import Random

import pytest
from jax.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir

from passwright import formats
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.errors import PasswrightError
from passwright.proptest.draw.catalog import generators_of
from passwright.proptest.draw.drawing import draw_program
from passwright.proptest.draw.focus import Aim, Focus

CONTEXT = make_ir_context()
NEWER_THAN_JAXLIB = (hlo.exp2, hlo.fma, hlo.log2)
OPS = [each.definition for each in generators_of("stablehlo") if each.definition not in NEWER_THAN_JAXLIB]


def native(text, generic=False):
    return ir.Module.parse(text, CONTEXT).operation.get_asm(print_generic_op_form=generic)


def drawn(op, count):
    random, focus = Random(0), Focus(aim=Aim(op))
    modules = (draw_program(focus, lambda _, options: random.randrange(options)) for _ in range(50 * count))
    newer = {each.name for each in NEWER_THAN_JAXLIB}
    usable = (
        each.module for each in modules if each and newer.isdisjoint(x.name for x in each.module.walk())
    )
    return [next(usable) for _ in range(count)]


def assert_read_alike(text):
    """Both of MLIR's forms, through us and out in both of ours, are the same module to MLIR."""
    want = native(text)
    for given in (want, native(text, generic=True)):
        module = formats.parse(given)
        assert [native(formats.to_text(module, generic=form)) for form in (False, True)] == [want] * 2


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_drawn_op_round_trips_through_mlir(op):
    assert_read_alike(formats.to_text(*drawn(op, 1)))


def function(body):
    return f"""!m = tensor<2x3xf32>
    !s = tensor<f32>
    func.func @main(%m: !m, %s: !s, %i: tensor<i32>, %t: !stablehlo.token, %q: tensor<2x2xf32>) {{
      {body}
      return
    }}"""


GROUPS = "replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>"
BOUNDED = "tensor<?x3xf32, #stablehlo.bounds<2, ?>>"


@pytest.mark.parametrize(
    "body",
    [
        "%0 = stablehlo.constant dense<[0x7FC00001, 0xFF800000, -0.0]> : tensor<3xf32>",
        "%0 = stablehlo.constant dense<(1.0, -0.0)> : tensor<2xcomplex<f64>>",
        "%0 = stablehlo.cholesky %q, lower = true : tensor<2x2xf32>",
        "%0 = stablehlo.compare LT, %m, %m, TOTALORDER : (!m, !m) -> tensor<2x3xi1>",
        "%0 = stablehlo.exponential %m {result_accuracy = #stablehlo.result_accuracy<atol = 1.0e-5, ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : !m",
        "%0 = stablehlo.dot_general %q, %m, contracting_dims = [1] x [0], precision = [HIGH, DEFAULT] : (tensor<2x2xf32>, !m) -> !m",
        "%0 = stablehlo.dot_general %q, %m, contracting_dims = [1] x [0], algorithm = <lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<2x2xf32>, !m) -> !m",
        f"%0 = stablehlo.set_dimension_size %m, %i, dim = 0 : (!m, tensor<i32>) -> {BOUNDED}",
        '%0 = stablehlo.custom_call @"a b"(%m) {backend_config = "\\00\\22", output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>]} : (!m) -> !m',
        f'%0 = "stablehlo.all_gather"(%m) {{all_gather_dim = 0 : i64, {GROUPS}, channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, use_global_device_ids}} : (!m) -> tensor<4x3xf32>',
        '%0:2 = "stablehlo.infeed"(%t) {infeed_config = "x", layout = [[1, 0]]} : (!stablehlo.token) -> (!m, !stablehlo.token)',
        "%0 = stablehlo.after_all %t, %t : !stablehlo.token",
        "%0 = stablehlo.tuple %m, %t : tuple<!m, !stablehlo.token>",
    ],
)  # fmt: skip
def test_written_op_round_trips_through_mlir(body):
    assert_read_alike(function(body))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%0 = stablehlo.add %m, %s : (!m, !s) -> !m", "add"),
        ("%0 = stablehlo.and %m, %m : !m", "cannot be tensor<2x3xf32>"),
        ("%0 = stablehlo.transpose %m, dims = [0, 0] : (!m) -> tensor<2x2xf32>", "transpose_c2"),
        ("%0 = stablehlo.transpose %m, dims = [1, 0] : (!m) -> !m", "tensor<3x2xf32>"),
        ("%0 = stablehlo.reshape %m : (!m) -> tensor<5xf32>", "reshape_c2"),
        ("%0 = stablehlo.broadcast_in_dim %m, dims = [1, 0] : (!m) -> !m", "broadcast_in_dim_c5"),
        ("%0 = stablehlo.slice %m [0:3, 0:3] : (!m) -> tensor<3x3xf32>", "slice_c3"),
        ("%0 = stablehlo.concatenate %m, %q, dim = 0 : (!m, tensor<2x2xf32>) -> tensor<4x3xf32>", "concatenate_c2"),
        ("%0 = stablehlo.pad %m, %s, low = [0, 0], high = [0, 0], interior = [-1, 0] : (!m, !s) -> tensor<1x3xf32>", "pad_c3"),
        ("%0 = stablehlo.dynamic_slice %m, %i, %i, sizes = [3, 1] : (!m, tensor<i32>, tensor<i32>) -> tensor<3x1xf32>", "dynamic_slice_c2"),
        ("%0 = stablehlo.dot_general %m, %m, contracting_dims = [1] x [0] : (!m, !m) -> !m", "dot_general_c9"),
        ("%0 = stablehlo.reduce(%m init: %s) applies stablehlo.add across dimensions = [2] : (!m, !s) -> !m", "reduce_c4"),
        ("%0 = stablehlo.iota dim = 2 : !m", "iota_c1"),
        ("%0 = stablehlo.cholesky %m : !m", "cholesky_c"),
        ("%0 = stablehlo.while(%a = %s) : !s cond { stablehlo.return %a : !s } do { stablehlo.return %a : !s }", "while_c1"),
        ('%0 = stablehlo.composite "my.op" %m {decomposition = @missing} : (!m) -> !m', "no function @missing"),
        ('%0 = "stablehlo.collective_permute"(%m) {source_target_pairs = dense<[[0, 1], [2, 1]]> : tensor<2x2xi64>} : (!m) -> !m', "each target must be distinct"),
        ('%0 = "stablehlo.reverse"(%m) : (!m) -> !m', "dimensions"),
        ("%0 = stablehlo.compare ABOUT, %m, %m : (!m, !m) -> tensor<2x3xi1>", "ABOUT|EQ"),
    ],
)  # fmt: skip
def test_what_mlir_refuses_is_refused_with_line_op_and_constraint(body, message):
    with pytest.raises(ir.MLIRError):
        native(function(body))
    name = re.search(r"(stablehlo|chlo)\.\w+", body)[0]
    with pytest.raises(PasswrightError, match=rf"^<text>:4:\d+: '{name}': .*({message})"):
        formats.parse(function(body))


def test_quantized_types():
    """jaxlib does not load the quant dialect."""
    text = function(
        "%0 = stablehlo.uniform_quantize %m : (!m) -> tensor<2x3x!quant.uniform<u4<1:9>:f32:0, {0.1:2, 3.0:4}>>"
    )
    module = formats.parse(text)
    assert formats.parse(formats.to_text(module)).is_structurally_equivalent(module)
    for old, new, message in (
        ("0.1:", "-0.1:", "scale"),
        ("<1:9>", "<1:16>", "storage"),
        ("f32:0", "f32:1", "scale"),
    ):
        with pytest.raises(PasswrightError, match=message):
            formats.parse(text.replace(old, new))
