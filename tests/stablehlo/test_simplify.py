"""Each rule of `stablehlo-simplify` fires where it should, and leaves the same bits."""

import ml_dtypes
import numpy as np
import pytest

from passwright import formats, passes
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.builder import build_module, constant
from passwright.dialects.core.structure import walk
from passwright.dialects.core.types import kind_of, tensor
from passwright.interp import Runner
from passwright.passes.engine.session import Session
from passwright.passes.stablehlo import arrays
from passwright.passes.stablehlo.simplify import EXACT, FAST_MATH
from support import check_pipeline

F32, I32, U8, BOOL, C64 = map(np.dtype, (np.float32, np.int32, np.uint8, bool, np.complex64))
SHAPE = (2, 1, 4)


def reshape(x, *shape):
    return hlo.reshape(x, result=x.type.with_shape(shape))


def spread(x, shape, axes):
    return hlo.broadcast_in_dim(x, broadcast_dimensions=axes, result=x.type.with_shape(shape))


def turn(x, *order):
    return hlo.transpose(x, permutation=order)


def cut(x, start, stop, step=1):
    *others, _ = x.shape
    return hlo.slice(x, start_indices=[0, 0, start], limit_indices=[*others, stop], strides=[1, 1, step])


def join(*parts):
    return hlo.concatenate(*parts, dimension=2)


def convert(x, *dtypes):
    for dtype in dtypes:
        x = hlo.convert(x, result=x.type.with_element(np.dtype(dtype)))
    return x


def bitcast(x, dtype):
    return hlo.bitcast_convert(x, result=x.type.with_element(dtype))


def at(*indices):
    return [constant(index, I32) for index in indices]


def product(a, b, **numbers):
    return hlo.dot_general(a, b, **{f"{name}_dimensions": axes for name, axes in numbers.items()})


# The rule, the operands' dtype, a program of x and y, and the ops that are left.
EXACT_CASES = [
    ("drop_neutral_operand", F32, lambda x, y: hlo.power((1 * (x + -0.0) - 0) / 1, 1), ""),
    ("drop_neutral_operand", I32, lambda x, y: hlo.shift_left((x + 0 | 0) ^ 0, 0), ""),
    ("and_with_all_ones", U8, lambda x, y: x & 255, ""),
    ("or_with_all_ones", I32, lambda x, y: x | -1, "constant"),
    ("xor_with_all_ones", BOOL, lambda x, y: x ^ True, "not"),
    ("no_bits_left", U8, lambda x, y: (x ^ x) + (y & 0), "constant"),
    ("remainder_of_one", I32, lambda x, y: hlo.remainder(x, 1), "constant"),
    ("same_operands", F32, lambda x, y: hlo.maximum(x, x), ""),
    ("drop_unreachable_bound", F32, lambda x, y: hlo.minimum(hlo.maximum(x, -np.inf), np.inf), ""),
    ("drop_unreachable_bound", U8, lambda x, y: hlo.minimum(hlo.maximum(x, 0), 255), ""),
    ("cancel_involution", F32, lambda x, y: hlo.negate(-x), ""),
    ("drop_repeat", F32, lambda x, y: hlo.floor(hlo.floor(x)), "floor"),
    ("abs_of_negation", I32, lambda x, y: hlo.abs(-x), "abs"),
    ("power_of_zero", F32, lambda x, y: x**0, "constant"),
    ("power_of_two", I32, lambda x, y: x**2, "multiply"),
    ("divide_by_power_of_two", F32, lambda x, y: x / -8, "constant multiply"),
    ("negate_equality", F32, lambda x, y: ~arrays.compare(x, "EQ", y), "compare"),
    ("compare_with_flag", BOOL, lambda x, y: arrays.compare(x, "EQ", False), "not"),
    ("select_known", F32, lambda x, y: hlo.select(constant(False), x, y), ""),
    ("select_same", F32, lambda x, y: hlo.select(x < y, x, x), ""),
    ("select_on_negation", F32, lambda x, y: hlo.select(~(x < y), x, y), "compare select"),
    ("select_flags", F32, lambda x, y: arrays.where(x < y, True, False), "compare"),
    ("part_of_complex", F32, lambda x, y: hlo.imag(hlo.complex(x, y)), ""),
    ("complex_of_parts", C64, lambda x, y: hlo.complex(hlo.real(x), hlo.imag(x)), ""),
    ("drop_conversion_to_same_type", F32, lambda x, y: convert(x, F32), ""),
    ("skip_widening", F32, lambda x, y: convert(x, np.float64, I32), "convert"),
    ("skip_widening", U8, lambda x, y: convert(x, I32, U8), ""),
    ("cancel_bitcasts", F32, lambda x, y: bitcast(bitcast(x, I32), F32), ""),
    ("cancel_to_zero", I32, lambda x, y: (x - x) + y * 0, "constant"),
    ("plain_negation", I32, lambda x, y: x * -1, "negate"),
    ("add_negation", U8, lambda x, y: -y + x, "subtract"),
    ("subtract_negation", I32, lambda x, y: x - -y, "add"),
    ("cancel_term", I32, lambda x, y: (y + x) - y, ""),
    ("gather_constants", U8, lambda x, y: 200 * (x * 3), "constant multiply"),
    ("compare_with_itself", I32, lambda x, y: x <= x, "constant"),
    ("negate_comparison", I32, lambda x, y: ~(x < y), "compare"),
    ("select_extreme", I32, lambda x, y: hlo.select(x > y, x, y), "maximum"),
    ("fold_constants", F32, lambda x, y: x + hlo.sqrt(arrays.iota(SHAPE, 2, F32) + 1), "constant add"),
    ("fold_constants", F32, lambda x, y: arrays.reduce(hlo.add, constant([1, 2], F32)), "constant"),
    ("fold_empty", F32, lambda x, y: hlo.tanh(cut(x, 1, 1)), "constant"),
    ("drop_move_to_same_shape", F32, lambda x, y: reshape(cut(x, 0, 4), *SHAPE), ""),
    ("merge_reshapes", F32, lambda x, y: reshape(reshape(x, 8), 4, 2), "reshape"),
    ("merge_transposes", F32, lambda x, y: turn(turn(x, 2, 0, 1), 0, 2, 1), "transpose"),
    ("transpose_of_unit_axes", F32, lambda x, y: turn(x, 1, 0, 2), "reshape"),
    ("broadcast_that_repeats_nothing", F32, lambda x, y: spread(x, (4, 1, 1, 2), [3, 1, 0]), "transpose reshape"),
    ("merge_broadcasts", F32, lambda x, y: spread(spread(x, (2, 3, 4), [0, 1, 2]), (4, 5, 3, 2), [3, 2, 0]), "broadcast_in_dim"),
    ("transpose_of_broadcast", F32, lambda x, y: turn(spread(x, (2, 3, 4), [0, 1, 2]), 1, 2, 0), "broadcast_in_dim"),
    ("broadcast_of_new_unit_axes", F32, lambda x, y: spread(reshape(-reshape(x, 8), 1, 8), (3, 8), [0, 1]), "reshape negate broadcast_in_dim"),
    ("move_of_broadcast_scalar", I32, lambda x, y: reshape(spread(arrays.reduce(hlo.add, x), (6,), []), 2, 3), "constant reduce add broadcast_in_dim"),
    ("merge_slices", F32, lambda x, y: cut(cut(x, 1, 4), 0, 3, 2), "slice"),
    ("slice_of_one_part", F32, lambda x, y: cut(join(x, y), 5, 8, 2), "slice"),
    ("drop_empty_parts", F32, lambda x, y: join(cut(y, 0, 0), x), ""),
    ("merge_concatenations", F32, lambda x, y: join(join(join(x, y), x), join(y, y)), "concatenate"),
    ("drop_padding_of_nothing", F32, lambda x, y: hlo.pad(x, 1, edge_padding_low=[0] * 3, edge_padding_high=[0] * 3, interior_padding=[0] * 3), ""),
    ("reverse_of_unit_axes", F32, lambda x, y: hlo.reverse(x, dimensions=[1]), ""),
    ("merge_reversals", F32, lambda x, y: hlo.reverse(hlo.reverse(x, dimensions=[0, 2]), dimensions=[2]), "reverse"),
    ("slice_of_everything", F32, lambda x, y: hlo.dynamic_slice(x, *at(5, 0, 1), slice_sizes=SHAPE), ""),
    ("slice_at_known_start", F32, lambda x, y: hlo.dynamic_slice(x, *at(-1, 0, 3), slice_sizes=[1, 1, 2]), "slice"),
    ("update_of_all_or_nothing", F32, lambda x, y: hlo.dynamic_update_slice(x, y, *at(1, 1, 1)), ""),
    ("iota_along_unit_axis", I32, lambda x, y: x + arrays.iota(SHAPE, 1, I32), ""),
    ("absorb_transposes", I32, lambda x, y: product(turn(x, 2, 0, 1), y, lhs_contracting=[0], rhs_contracting=[2]), "dot_general"),
    ("element_of_known_tuple", F32, lambda x, y: hlo.get_tuple_element(hlo.tuple_(x, y), index=1), ""),
    ("known_dimension_size", F32, lambda x, y: hlo.get_dimension_size(x, dimension=2), "constant"),
    ("static_reshape", F32, lambda x, y: hlo.dynamic_reshape(x, [8], result=tensor([8], F32)), "reshape"),
]  # fmt: skip
FAST_MATH_CASES = [
    ("drop_nearly_neutral_operand", lambda x, y: x + 0.0, ""),
    ("cancel_to_zero", lambda x, y: x * 0, "constant"),
    ("cancel_to_zero", lambda x, y: x - x, "constant"),
    ("cancel_term", lambda x, y: (x - y) + y, ""),
    ("plain_negation", lambda x, y: 0 - x, "negate"),
    ("gather_constants", lambda x, y: (x + 0.1) + 0.2, "constant add"),
    ("compare_with_itself", lambda x, y: arrays.compare(x, "EQ", x), "constant"),
    ("negate_comparison", lambda x, y: ~(x < y), "compare"),
    ("select_extreme", lambda x, y: hlo.select(x < y, x, y), "minimum"),
    ("divide_by_itself", lambda x, y: x / x, "constant"),
    ("multiply_by_reciprocal", lambda x, y: x / 3, "constant multiply"),
    ("power_of_half", lambda x, y: x**0.5, "sqrt"),
    ("divide_by_root", lambda x, y: x / hlo.sqrt(y), "rsqrt multiply"),
    ("cancel_logarithm", lambda x, y: hlo.log(hlo.exponential(x)), ""),
    ("add_exponents", lambda x, y: hlo.exponential(x) * hlo.exponential(y), "add exponential"),
]
TRAPS = [
    (F32, lambda x, y: x + 1e-9),
    (C64, lambda x, y: x * 1),
    (I32, lambda x, y: x & 1),
    (I32, lambda x, y: x / x),
    (F32, lambda x, y: x / 2.0**127),
    (F32, lambda x, y: hlo.remainder(x, 1)),
    (F32, lambda x, y: hlo.maximum(x, float(np.finfo(F32).min))),
    (F32, lambda x, y: convert(x, ml_dtypes.bfloat16, F32)),
    (I32, lambda x, y: convert(x, np.float64, U8)),
    (I32, lambda x, y: convert(x, np.uint32, np.int64)),
    (F32, lambda x, y: hlo.optimization_barrier(constant(1, F32))),
    (F32, lambda x, y: spread(constant([1, 2], F32), (2, 3), [0])),
    (I32, lambda x, y: product(turn(x, 2, 1, 0), y, lhs_contracting=[1], rhs_contracting=[1])),
]


def ops_of(module):
    names = (op.name for op in walk(module) if op.name.startswith("stablehlo."))
    return " ".join(name.partition(".")[2] for name in names if name != "stablehlo.return")


def simplified(dtype, program, pipeline="stablehlo-simplify"):
    before = build_module([tensor(SHAPE, dtype)] * 2, program, hlo.VOCABULARY)
    after, session = before.clone(), Session()
    with session.active():
        passes.run_pipeline(after, pipeline)
    return before, after, session.fired


def awkward(dtype, rng):
    if kind_of(dtype) == "c":
        return np.stack([awkward(F32, rng), awkward(F32, rng)], -1).view(dtype)[..., 0]
    if kind_of(dtype) == "f":
        return rng.choice(np.array([0.0, -0.0, np.nan, np.inf, -np.inf, 1e-44, 3e38, -1.5, 7], dtype), SHAPE)
    return rng.choice([0, 1, -1, 2, 127, -(2**31), 2**31 - 1], SHAPE).astype(dtype)


@pytest.mark.parametrize(
    ("name", "dtype", "program", "left"), EXACT_CASES, ids=[case[0] for case in EXACT_CASES]
)
def test_exact_rule(name, dtype, program, left):
    before, after, fired = simplified(dtype, program)
    assert fired[name] and ops_of(after) == left
    rng, runs = np.random.default_rng(0), [Runner(planned=False).compile(m) for m in (before, after)]
    for _ in range(8):
        inputs = awkward(dtype, rng), awkward(dtype, rng)
        (want,), (got,) = (run(*inputs) for run in runs)
        assert (got.shape, got.dtype, got.tobytes()) == (want.shape, want.dtype, want.tobytes())


@pytest.mark.parametrize(
    ("name", "program", "left"), FAST_MATH_CASES, ids=[case[0] for case in FAST_MATH_CASES]
)
def test_fast_math_rule_fires_only_when_asked(name, program, left):
    assert not simplified(F32, program)[2]
    before, after, fired = simplified(F32, program, "stablehlo-simplify{fast_math=true}")
    assert fired[name] and ops_of(after) == left
    inputs = np.random.default_rng(0).uniform(0.5, 2, (2, *SHAPE)).astype(F32)
    (want,), (got,) = (Runner().compile(module)(*inputs) for module in (before, after))
    np.testing.assert_allclose(got, want, 1e-6)


@pytest.mark.parametrize(("dtype", "program"), TRAPS)
def test_what_would_change_a_result_is_left_alone(dtype, program):
    assert not simplified(dtype, program)[2]


def test_every_rule_has_a_case():
    own = {rule.name for rule in FAST_MATH + EXACT if ".simplify." in rule.function.__module__}
    by_filecheck = {
        "take_known_branch",
        "take_known_case",
        "drop_loop_that_never_runs",
        "capture_loop_invariants",
    }
    assert own <= {case[0] for case in EXACT_CASES + FAST_MATH_CASES} | by_filecheck


def test_control_flow():
    module = check_pipeline(
        "stablehlo-simplify",
        """
        // CHECK: func.func @main(%x: tensor<f32>)
        // CHECK: %[[A:.*]] = stablehlo.negate %x
        // CHECK: %[[B:.*]] = stablehlo.abs %x
        // CHECK-NOT: stablehlo.case
        // CHECK: stablehlo.while({{[^,]*}} = %x) : tensor<f32>
        // CHECK: stablehlo.add {{.*}}, %[[B]]
        // CHECK-NOT: stablehlo.while
        func.func @main(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
          %no = stablehlo.constant dense<false> : tensor<i1>
          %nine = stablehlo.constant dense<9> : tensor<i32>
          %limit = stablehlo.constant dense<10.0> : tensor<f32>
          %a = "stablehlo.if"(%no) ({ stablehlo.return %x : tensor<f32> }, {
            %n = stablehlo.negate %x : tensor<f32>
            stablehlo.return %n : tensor<f32>
          }) : (tensor<i1>) -> tensor<f32>
          %b = "stablehlo.case"(%nine) ({ stablehlo.return %a : tensor<f32> }, {
            %t = stablehlo.abs %a : tensor<f32>
            stablehlo.return %t : tensor<f32>
          }) : (tensor<i32>) -> tensor<f32>
          %c:2 = stablehlo.while(%step = %b, %sum = %x) : tensor<f32>, tensor<f32> cond {
            %more = stablehlo.compare LT, %sum, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
            stablehlo.return %more : tensor<i1>
          } do {
            %next = stablehlo.add %sum, %step : tensor<f32>
            stablehlo.return %step, %next : tensor<f32>, tensor<f32>
          }
          %d = stablehlo.while(%v = %c#1) : tensor<f32> cond { stablehlo.return %no : tensor<i1> } do {
            stablehlo.return %x : tensor<f32>
          }
          return %d, %a : tensor<f32>, tensor<f32>
        }""",
    )
    assert Runner().compile(module)(3.0) == (12, -3)


def test_a_huge_splat_folds_without_being_spelt_out():
    check_pipeline(
        "stablehlo-simplify",
        """
        // CHECK: stablehlo.constant dense<9.000000e+00> : tensor<1000000x1000000xf32>
        // CHECK-NEXT: return
        func.func @main() -> tensor<1000000x1000000xf32> {
          %c = stablehlo.constant dense<3.0> : tensor<f32>
          %b = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<f32>) -> tensor<1000000x1000000xf32>
          %m = stablehlo.multiply %b, %b : tensor<1000000x1000000xf32>
          return %m : tensor<1000000x1000000xf32>
        }""",
    )


def test_quantized_operands_and_effects_are_left_alone():
    check_pipeline(
        "stablehlo-simplify",
        """
        // CHECK: stablehlo.add
        // CHECK: stablehlo.replica_id
        !q = tensor<!quant.uniform<i8:f32, 0.5:3>>
        func.func @main(%x: !q) -> (!q, tensor<ui32>) {
          %stored_zero = "stablehlo.constant"() {value = dense<0> : tensor<i8>} : () -> !q
          %y = stablehlo.add %x, %stored_zero : !q
          %r = stablehlo.replica_id : tensor<ui32>
          return %y, %r : !q, tensor<ui32>
        }""",
    )


def test_dynamic_shapes_survive():
    text = """func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
      %a = stablehlo.transpose %x, dims = [1, 0] : (tensor<?x2xf32>) -> tensor<2x?xf32>
      %b = stablehlo.transpose %a, dims = [1, 0] : (tensor<2x?xf32>) -> tensor<?x2xf32>
      %c = stablehlo.reverse %b, dims = [0] : tensor<?x2xf32>
      return %c : tensor<?x2xf32>
    }"""
    passes.run_pipeline(module := formats.parse(text), "stablehlo-simplify")
    assert ops_of(module) == "reverse"
