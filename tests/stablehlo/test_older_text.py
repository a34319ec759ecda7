"""MHLO and the older spellings, against what jaxlib's own MHLO dialect prints."""

import numpy as np
import pytest

from passwright import formats
from passwright.dialects.core.errors import PasswrightError
from passwright.interp import Runner

T, M, F = "tensor<4xf32>", "tensor<2x2xf32>", "tensor<f32>"
X = np.float32([0.5, -2, 3, 1])
SQUARE = X.reshape(2, 2)


def program(body, result):
    return f"""func.func @main(%x: {T}) -> {result} {{
      %m = "mhlo.reshape"(%x) : ({T}) -> {M}
      %zero = mhlo.constant dense<0.0> : {F}
      %one = mhlo.constant dense<1> : tensor<i32>
      {body}
      return %y : {result}
    }}"""


def ints(values, count):
    return f"dense<{values}> : tensor<{count}xi64>"


ADD = f"({{ ^bb0(%a: {F}, %b: {F}): %s = mhlo.add %a, %b : {F}\n mhlo.return %s : {F} }})"
TODAY = {
    "transpose": (f'%y = "mhlo.transpose"(%m) {{permutation = {ints([1, 0], 2)}}} : ({M}) -> {M}', SQUARE.T),
    "splat": (
        f'%y = "mhlo.slice"(%m) {{start_indices = {ints(0, 2)}, limit_indices = {ints([1, 2], 2)}, strides = {ints(1, 2)}}} : ({M}) -> tensor<1x2xf32>',
        SQUARE[:1],
    ),
    "empty": (f'%y = "mhlo.broadcast_in_dim"(%zero) {{broadcast_dimensions = {ints("", 0)}}} : ({F}) -> {T}', X * 0),
    "applies": (f"%y = mhlo.reduce(%x init: %zero) applies mhlo.add across dimensions = [0] : ({T}, {F}) -> {F}", X.sum()),
    "window": (
        f'%y = "mhlo.reduce_window"(%x, %zero) {ADD} {{window_dimensions = {ints(2, 1)}, window_strides = {ints(2, 1)}}} : ({T}, {F}) -> tensor<2xf32>',
        SQUARE.sum(1),
    ),
    "dot": (
        f'%y = "mhlo.dot_general"(%m, %m) {{dot_dimension_numbers = #mhlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>, precision_config = [#mhlo<precision HIGH>, #mhlo<precision DEFAULT>]}} : ({M}, {M}) -> {M}',
        SQUARE @ SQUARE.T,
    ),
    "convolution": (
        f"""%i = mhlo.reshape %x : ({T}) -> tensor<1x4x1xf32>
        %k = mhlo.reshape %x : ({T}) -> tensor<4x1x1xf32>
        %y = "mhlo.convolution"(%i, %k) {{dimension_numbers = #mhlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, window_reversal = dense<true> : tensor<1xi1>, batch_group_count = 1, feature_group_count = 1}} : (tensor<1x4x1xf32>, tensor<4x1x1xf32>) -> tensor<1x1x1xf32>""",
        np.reshape(X @ X[::-1], (1, 1, 1)),
    ),
    "topk": (f"%y, %at = mhlo.topk(%x, k = 2, largest = true) : {T} -> (tensor<2xf32>, tensor<2xi32>)", [3, 1]),
    "sinh": (f"%y = mhlo.sinh %x : {T}", np.sinh(X)),
    "identities": (
        f"""%t = mhlo.create_token : !mhlo.token
        %p = mhlo.tuple %x : tuple<{T}>
        %q = mhlo.copy %p : tuple<{T}>
        %a = mhlo.get_tuple_element %q[0] : (tuple<{T}>) -> {T}
        %b = mhlo.add_dependency %a, %t : ({T}, !mhlo.token) -> {T}
        %c = "mhlo.domain"(%b) {{kind = #mhlo<kind sharding>, entry_metadata = "", exit_metadata = ""}} : ({T}) -> {T}
        %d = mhlo.custom_call @Sharding(%c) {{custom_call_schedule = #mhlo<custom_call_schedule LATEST>}} : ({T}) -> {T}
        %y = mhlo.copy %d {{cross_program_prefetch_index = 0 : i32}} : {T}""",
        X,
    ),
    "scan": (
        f"%y, %last = mhlo.scan(%x) inits (%zero) dimension=0 {{ ^bb0(%a: {F}, %b: {F}): %s = mhlo.add %a, %b : {F}\n mhlo.return %s, %s : {F}, {F} }} : ({T}, {F}) -> ({T}, {F})",
        X.cumsum(),
    ),
    "ragged_dot": (
        f"""%w = mhlo.reshape %x : ({T}) -> tensor<2x2x1xf32>
        %g = mhlo.constant dense<1> : tensor<2xi32>
        %y = "mhlo.ragged_dot"(%m, %w, %g) {{ragged_dot_dimension_numbers = #mhlo.ragged_dot<dot_dimension_numbers = #mhlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>, lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>, precision_config = [#mhlo<precision HIGH>, #mhlo<precision HIGH>]}} : ({M}, tensor<2x2x1xf32>, tensor<2xi32>) -> tensor<2x1xf32>""",
        (SQUARE * SQUARE).sum(1, keepdims=True),
    ),
}  # fmt: skip
# jaxlib no longer reads these.
EARLY = {
    "parentheses": (f"%y = mhlo.abs(%x) : {T}", abs(X)),
    "renamed": (f'%y = "mhlo.dynamic-slice"(%x, %one) {{slice_sizes = {ints(2, 1)}}} : ({T}, tensor<i32>) -> tensor<2xf32>', X[1:3]),
    "strings": (
        f"""%n = mhlo.negate %x : {T}
        %p = "mhlo.compare"(%x, %n) {{comparison_direction = "LT"}} : ({T}, {T}) -> tensor<4xi1>
        %y = mhlo.convert(%p) : (tensor<4xi1>) -> {T}""",
        X < 0,
    ),
    "dictionary": (
        f'%y = "mhlo.dot_general"(%m, %m) {{dot_dimension_numbers = {{lhs_batching_dimensions = {ints([], 0)}, lhs_contracting_dimensions = {ints(0, 1)}, rhs_contracting_dimensions = {ints(0, 1)}}}, precision_config = ["DEFAULT", "DEFAULT"]}} : ({M}, {M}) -> {M}',
        SQUARE.T @ SQUARE,
    ),
    "rng": (
        f"""%shape = mhlo.constant {ints(4, 1)}
        %two = mhlo.constant dense<2> : tensor<i32>
        %r = "mhlo.rng_uniform"(%one, %two, %shape) : (tensor<i32>, tensor<i32>, tensor<1xi64>) -> tensor<4xi32>
        %y = mhlo.convert %r : (tensor<4xi32>) -> {T}""",
        np.ones(4),
    ),
    "chlo": (
        f"""%r = stablehlo.slice %x [0:2] : ({T}) -> tensor<2xf32>
        %p = chlo.broadcast_compare %m, %r {{broadcast_dimensions = {ints(1, 1)}, comparison_direction = #mhlo<comparison_direction GT>}} : ({M}, tensor<2xf32>) -> tensor<2x2xi1>
        %y = stablehlo.convert %p : (tensor<2x2xi1>) -> {M}""",
        X[:2] < SQUARE,
    ),
    "stablehlo": (f"%y = stablehlo.reverse %x, dims = {ints(0, 1)} : {T}", X[::-1]),
}  # fmt: skip


def written(body, want):
    return program(body, f"tensor<{''.join(f'{size}x' for size in np.shape(want))}f32>")


def assert_gives(text, want):
    printed = formats.to_text(formats.parse(text))
    assert "mhlo" not in printed
    np.testing.assert_allclose(Runner().compile(formats.parse(printed))(X)[0], want, 1e-6)


@pytest.mark.parametrize("name", TODAY | EARLY)
def test_it_prints_reads_back_and_runs(name):
    body, want = (TODAY | EARLY)[name]
    assert_gives(written(body, want), want)


@pytest.mark.parametrize("name", TODAY)
def test_what_jaxlib_prints_runs(name):
    from jax.interpreters.mlir import make_ir_context
    from jaxlib.mlir import ir
    from jaxlib.mlir.dialects import mhlo

    body, want = TODAY[name]
    with make_ir_context() as context:
        mhlo.register_mhlo_dialect(context)
        native = ir.Module.parse(written(body, want)).operation
        for generic in (False, True):
            assert_gives(native.get_asm(print_generic_op_form=generic), want)


def test_types_are_converted_and_discardable_attributes_stay():
    text = """module attributes {mhlo.num_replicas = 1 : i32} {
      func.func @main(%x: tensor<?xf32, #mhlo.type_extensions<bounds = [4]>>, %t: !mhlo.token) {
        %u = mhlo.after_all %t {mhlo.sharding = "{replicated}"} : !mhlo.token
        return
      } }"""
    printed = formats.to_text(formats.parse(text))
    for part in (
        "mhlo.num_replicas",
        "#stablehlo.bounds<4>",
        '{mhlo.sharding = "{replicated}"} : !stablehlo.token',
    ):
        assert part in printed


@pytest.mark.parametrize("name", ["stochastic_convert", "async_done", "no_such_op"])
def test_an_op_with_no_twin_is_unregistered(name):
    text = program(f'%y = "mhlo.{name}"(%x) : ({T}) -> {T}', T)
    with pytest.raises(PasswrightError, match=f"'mhlo.{name}': this op is not registered"):
        formats.parse(text)
    assert f'"mhlo.{name}"' in formats.to_text(formats.parse(text, allow_unregistered=True))


def reverse(dimensions):
    return f'%y = "stablehlo.reverse"(%x) {{dimensions = {dimensions}}} : ({T}) -> {T}'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"%y, %at = mhlo.topk(%x, k = 4, largest = false) : {T} -> ({T}, tensor<4xi32>)", "largest = false"),
        (f"%y = mhlo.copy %m : ({M}) -> {T}", "its operand's type"),
        (f'%y = "mhlo.copy"() : () -> {T}', "number of operands"),
        (f"%y = mhlo.sort %x : {T}", "only the generic form"),
        (reverse(ints(1, 1)), "reverse_c"),
        (reverse(ints(0, "1x1")), "must be an array<i64>"),
        (reverse(ints(0, 10**6)), "must be an array<i64>"),
        (reverse("dense<0.0> : tensor<1xf32>"), "must be an array<i64>"),
    ],
)
def test_what_is_invalid_is_refused(body, message):
    with pytest.raises(PasswrightError, match=message):
        formats.parse(program(body, T))
