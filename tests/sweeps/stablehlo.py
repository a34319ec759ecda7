"""StableHLO and CHLO against StableHLO's reference interpreter and against XLA. Neither sees a lowering of ours."""

import re

import ml_dtypes
import numpy as np

from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.builder import constant_of
from passwright.dialects.core.types import kind_of, view
from passwright.interp import Runner
from passwright.proptest.draw.catalog import generators_of
from passwright.proptest.judge.contract import Comparison

from .engine import Form, Known, Sweep
from .stablehlo_libraries import FORMULAS, formula, made_static, reference, xla


def on(label, test=lambda case: True):
    return lambda case: case.label == label and test(case)


def is_complex(case):
    return case.kind == "c"


def is_special(x):
    return ~np.isfinite(x) | (abs(x) > 1e15)


def indices(case):
    return case.operands[{"dynamic_slice": 1, "dynamic_update_slice": 2}.get(case.op.name[10:], 1) :]


def has_a_window_partly_outside(case):
    (x, starts, updates), given = case.operands, case.attributes
    absent = (*given["inserted_window_dims"], *given["input_batching_dims"])
    sizes = dict(
        zip(
            (axis for axis in range(x.ndim) if axis not in absent),
            (updates.shape[axis] for axis in given["update_window_dims"]),
        )
    )
    vectors = np.moveaxis(
        starts[..., None] if given["index_vector_dim"] == starts.ndim else starts,
        given["index_vector_dim"],
        0,
    )
    return any(
        -size < start < 0 or x.shape[axis] - size < start < x.shape[axis]
        for axis, each in zip(given["scatter_dims_to_operand_dims"], vectors)
        for start in each.ravel().tolist()
        for size in [sizes.get(axis, 1)]
    )


def is_on_a_cut(case):
    """That of the square root or of the logarithm in `atan2`, for any pairing of the operands' elements."""
    y, x = np.ix_(*(each.ravel().astype(complex) for each in case.operands))
    with np.errstate(all="ignore"):
        arguments = x * x + y * y, (x + 1j * y) / np.sqrt(x * x + y * y)
    is_paired = np.eye(y.size, dtype=bool) if case.operands[0].shape == case.operands[1].shape else True
    return any((is_paired & (z.real <= 0) & (abs(z.imag) <= -1e-6 * z.real)).any() for z in arguments)


COMPLEX_FUNCTIONS = "power broadcast_power cbrt rsqrt exp2 sign maximum minimum clamp atan2 broadcast_atan2 logistic atan atanh"
KNOWN = [
    Known("xla_folds_a_division_that_traps", "divide remainder broadcast_divide broadcast_remainder",
        on("xla", lambda c: c.kind in "iu" and constant_of(c.op.operands[1]) is not None and np.isin(c.operands[1], (0, -1)).any()),
        "The result is implementation-defined. XLA's folder ends the process."),
    Known("complex_order_in_the_reference", "compare",
        on("reference", lambda c: is_complex(c) and c.attributes["comparison_direction"] not in ("EQ", "NE")),
        "Complex numbers compare lexicographically. The reference ends the process."),
    Known("complex_extremes_in_xla", "maximum minimum clamp broadcast_maximum broadcast_minimum", on("xla", is_complex),
        "Complex numbers compare lexicographically. XLA compares their real parts alone."),
    Known("booleans_in_xla", "add broadcast_add dot dot_general", on("xla", lambda c: c.kind == "b"),
        "The sum of booleans is their `or`. XLA takes `xor`, or ends the process."),
    Known("division_by_zero_in_the_reference", "divide remainder",
        on("reference", lambda c: c.kind in "iu" and not c.operands[1].all()),
        "The result is implementation-defined. The reference ends the process."),
    Known("unsigned_indices_in_the_reference", "dynamic_slice dynamic_update_slice gather dynamic_gather scatter",
        on("reference", lambda c: any(x.dtype.kind == "u" and (x >> 8 * x.itemsize - 1).any() for x in indices(c))),
        "An index is clamped as the number that it is. The reference takes its top bit for a sign."),
    Known("complex_infinities", COMPLEX_FUNCTIONS, lambda c: is_complex(c) and c.has(is_special),
        "The spec says nothing of a complex operand with a NaN, an infinity, or a square that overflows."),
    Known("zeta_outside_its_domain", "zeta broadcast_zeta", lambda c: c.has(is_special) or (c.operands[0] < 1).any(),
        "It is defined for x > 1. Towards infinity, XLA's series gives NaN in place of the limit."),
    Known("polygamma_towards_infinity", "polygamma broadcast_polygamma", lambda c: c.has(is_special),
        "The limit is 0. XLA's series gives NaN."),
    Known("series_far_below_zero", "zeta broadcast_zeta polygamma broadcast_polygamma", lambda c: (c.operands[1].astype(float) < -4).any(),
        "XLA sums ten terms and estimates the rest, which is right only once the terms are past the poles."),
    Known("integer_power_that_overflows", "power broadcast_power",
        on("xla", lambda c: c.kind in "iu" and (c.operands[1] >= 64).any()),
        "Overflow is implementation-defined. XLA reads six bits of the exponent."),
    Known("infinity_in_a_rearranged_formula", "batch_norm_inference batch_norm_training batch_norm_grad ragged_dot triangular_solve",
        lambda c: c.has(is_special),
        "XLA regroups the spec's formula, or masks by multiplying, and so makes other NaNs."),
    Known("statistics_in_16_bits", "batch_norm_inference batch_norm_training batch_norm_grad", lambda c: c.dtype.itemsize == 2 and c.has(lambda x: abs(x) > 8),
        "The spec centres the values first. XLA subtracts two sums or products, which cancel or overflow."),
    Known("empty_factor", "dot dot_general convolution dynamic_conv einsum",
        lambda c: not all(x.size for x in c.operands[:2]) and (c.label == "reference" or c.kind != "f" or "einsum" in c.op.name),
        "An empty sum is 0. Both libraries may end the process."),
    Known("padding_times_infinity", "convolution dynamic_conv", on("xla", lambda c: c.has(is_special)),
        "Padding is zeros, and 0 * inf is NaN. XLA skips it."),
    Known("window_partly_outside", "scatter", on("reference", has_a_window_partly_outside),
        "The spec and the reference update the part inside. XLA skips the whole window, JAX relies on that, and so do we."),
    Known("complex_power_of_zero", "power broadcast_power", lambda c: is_complex(c) and not c.operands[0].all(),
        "The spec is silent. NumPy gives 0 or 1 where one library or the other gives NaN."),
    Known("complex_angle_on_a_branch_cut", "atan2 broadcast_atan2", lambda c: is_complex(c) and is_on_a_cut(c),
        "The spec names no side of the cut, and a zero's sign in an intermediate picks it."),
    Known("ties_in_xla", "select_and_scatter", on("xla", lambda c: np.unique(c.operands[0].astype(float)).size < c.operands[0].size or c.has(np.isnan)),
        "The order in which a window is searched is implementation-defined. Ours is the reference's."),
    Known("batching_in_the_reference", "scatter", on("reference", lambda c: c.attributes["input_batching_dims"]),
        "The spec pairs the batching axes as XLA does. The reference may pair others."),
    Known("padding_that_crops_more_than_there_is", "reduce_window convolution dynamic_conv", lambda c: not view(c.op.result_types[0]).size,
        "There are no windows. The reference may end the process."),
]  # fmt: skip
NOT_IN_THE_REFERENCE = (
    "batch_norm_grad batch_norm_inference batch_norm_training broadcast cholesky convolution dot dynamic_conv einsum fft real_dynamic_slice"
    " rng_bit_generator torch_index_select triangular_solve unary_einsum"
)


_HELD_BY = {
    "test_a_collective_agrees_with_xla: it needs a grid": "all_gather all_reduce all_to_all collective_permute reduce_scatter"
    " interpreter.run_parallel",
    "test_a_process_knows_its_place: it needs a grid": "replica_id partition_id",
    "test_collective: XLA lacks it on a CPU": "collective_broadcast",
    "test_collective_reduce_leaves_the_total_with_the_root: neither library has it": "collective_reduce",
    "test_infeed_and_outfeed: it needs feeds": "infeed outfeed after_all",
    "test_send_and_recv_between_replicas, test_send_and_recv_with_the_host: it needs a peer": "send recv",
    "test_rule_holds_on_a_written_program: it needs a function, a mesh or a type that is not drawn": "async_done async_start"
    " composite create_token cross-replica-sum set_dimension_size sdy.constant sdy.manual_computation sdy.mesh sdy.reshard"
    " sdy.return sdy.sharding_constraint sdy.sharding_group",
    "test_per_axis_quantization_rounds_to_even_and_saturates: jaxlib has no quantized types": "uniform_quantize uniform_dequantize",
    "test_a_check_op_allows_what_its_attributes_say: it has no result": "check.expect_eq check.expect_eq_const"
    " check.expect_almost_eq check.expect_almost_eq_const check.expect_close",
    "test_probe_and_print_pass_a_value_on: it computes nothing": "interpreter.probe interpreter.print",
    "test_rng_has_its_distribution: its numbers are random": "rng",
    "test_jax_exports, test_a_check_allows_its_tolerance_and_no_more: its target decides what it is": "custom_call",
    "test_tuples_cross_the_boundary: it comes with other ops": "constant return tuple",
}  # fmt: skip
UNSWEPT = {
    name if "." in name else f"stablehlo.{name}": reason
    for reason, names in _HELD_BY.items()
    for name in names.split()
}
_HINTS = "result_accuracy algorithm indices_are_sorted unique_indices is_associative is_stable scan_dim_size precision_config known_expanding_dimensions known_nonexpanding_dimensions"
"""These promise something or allow something, and a kernel need not read them."""


def forms(module, op, random):
    if op.name in FORMULAS:
        yield Form("formula", lambda: module, formula(module))
        return
    dialect, name = op.name.split(".")
    has_reference = dialect == "stablehlo" and name not in NOT_IN_THE_REFERENCE.split()
    if has_reference:
        yield Form("reference", lambda: module, reference(module))
    if not has_reference or random.random() < (
        0.6 if name == "scatter" else 0.15
    ):  # it takes far longer to compile
        yield Form("xla", lambda: module, xla(made_static(module) if name == "dynamic_conv" else module))


def signs_of_zeros(case, theirs, ours):
    """The spec fixes them, except in a sum, whose order and starting value are open."""
    if case.label != "reference" or case.op.regions or re.search("dot|conv(?!ert)", case.op.name):
        return ""
    pairs = [(a, b) for a, b in zip(theirs, ours) if kind_of(a.dtype) == "f"]
    with np.errstate(invalid="ignore"):
        differs = any(((a == 0) & (b == 0) & (np.signbit(a) != np.signbit(b))).any() for a, b in pairs)
    return "a zero has the other sign" * differs


def op_by_op(case, ours):
    """The planner has its own way with these, so only xDSL's interpreter reaches their kernels."""
    if case.definition not in (hlo.broadcast_in_dim, hlo.reshape, hlo.while_):
        return ""
    found = Comparison(ours, Runner(planned=False).compile(case.drawn)(*case.inputs), "exact")
    return found.describe("when planned", "op by op") if found else ""


SWEEP = Sweep(
    "stablehlo",
    [each.definition for each in generators_of("stablehlo")],
    [
        *["f4", "f4", "f8", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", "c8", "c16"],
        ml_dtypes.bfloat16,
    ],
    forms,
    KNOWN,
    shares={
        "polygamma": 0.3,
        "zeta": 1,
        "chlo|triangular_solve|rng_bit|cholesky|batch_norm": 0.5,
        "compare|dot_general": 5,
    },
    difference=lambda case, theirs, ours: signs_of_zeros(case, theirs, ours) or op_by_op(case, ours),
    unswept=UNSWEPT,
    unset=dict.fromkeys(hlo.OPS, _HINTS),
)
