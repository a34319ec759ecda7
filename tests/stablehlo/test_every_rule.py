"""Every rule under passes/stablehlo is found by discovery, and must fire and hold under `check_pass`."""

import importlib
import pkgutil

import numpy as np
import pytest

import passwright.passes.stablehlo as package
from passwright import formats
from passwright.dialects.core.structure import functions_of
from passwright.dialects.core.verifier import verify
from passwright.interp import Runner
from passwright.passes.engine.driver import RuleSet
from passwright.passes.engine.rules import Rule
from passwright.passes.engine.session import Session
from passwright.passes.stablehlo.lowering import LOWERING
from passwright.passes.stablehlo.simplify import EXACT, FAST_MATH
from passwright.proptest import check_pass


def discover():
    for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        for value in vars(importlib.import_module(found.name)).values():
            members = value if isinstance(value, RuleSet | list | tuple) else [value]
            yield from (member for member in members if isinstance(member, Rule))


RULES = list(dict.fromkeys(discover()))
NEED_FAST_MATH = set(FAST_MATH) - set(EXACT)
# These look at where an operand comes from, which their patterns do not say.
FAVOURED = {
    "absorb_transposes": ["dot_general", "transpose"],
    "merge_concatenations": ["concatenate"],
}

T, INDEX = "tensor<2xf32>", "tensor<1xi32>"
QUANTIZED = "tensor<2x!quant.uniform<i8:f32, 0.5:-3>>"
X = np.float32([1.3, -2])
# For what cannot be drawn, or needs a lowering around it: the rules, @main's body, and its result for X.
WRITTEN = {
    ("inline_composite",): (f'%y = stablehlo.composite "my.op" %x {{decomposition = @negate}} : ({T}) -> {T}', -X),
    ("start_at_once", "already_done"): (
        f"""%f = "stablehlo.async_start"(%x) ({{ ^bb0(%a: {T}):
          %b = stablehlo.reverse %a, dims = [0] : {T}
          stablehlo.return %b : {T} }}) : ({T}) -> !stablehlo.future<{T}>
        %y = "stablehlo.async_done"(%f) : (!stablehlo.future<{T}>) -> {T}""",
        X[::-1],
    ),
    ("drop_sharding", "drop_sharding_group", "token_after_nothing"): (
        f"""%t = stablehlo.create_token : !stablehlo.token
        sdy.sharding_group %x group_id=0 : {T}
        %c = sdy.constant dense<[1.0, 2.0]> : {T}
        %d = chlo.constant dense<[4.0, 8.0]> : {T}
        %e = stablehlo.add %c, %d : {T}
        %s = stablehlo.add %x, %e : {T}
        %r = sdy.reshard %s <@mesh, [{{}}]> : {T}
        %y = sdy.sharding_constraint %r <@mesh, [{{"a"}}]> : {T}""",
        X + np.float32([5, 10]),
    ),
    ("spell_out_meshes",): (
        f"""%y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{{"a"}}]>] out_shardings=[<@mesh, [{{"a"}}]>] manual_axes={{"a"}} (%a: tensor<1xf32>) {{
          %b = stablehlo.abs %a : tensor<1xf32>
          sdy.return %b : tensor<1xf32> }} : ({T}) -> {T}""",
        abs(X),
    ),
    ("spell_out_tiles",): (f"%y = stablehlo.custom_call @SPMDFullToShardShape(%x) : ({T}) -> {T}", X),
    ("all_reduce_sum",): (f'%y = "stablehlo.cross-replica-sum"(%x) {{replica_groups = dense<0> : tensor<1x1xi64>}} : ({T}) -> {T}', X),
    ("dequantize_op_quantize",): (
        f"""%q = stablehlo.uniform_quantize %x : ({T}) -> {QUANTIZED}
        %r = stablehlo.multiply %q, %q : {QUANTIZED}
        %y = stablehlo.uniform_dequantize %r : ({QUANTIZED}) -> {T}""",
        [2.5, 4],  # 1.3 becomes 1.5, and its square, stored as 1.5, rounds to 2
    ),
    ("known_bounded_size",): (
        f"""%n = stablehlo.constant dense<1> : tensor<i32>
        %b = stablehlo.set_dimension_size %x, %n, dim = 0 : ({T}, tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<2>>
        %y = stablehlo.concatenate %b, %b, dim = 0 : (tensor<?xf32, #stablehlo.bounds<2>>, tensor<?xf32, #stablehlo.bounds<2>>) -> {T}""",
        X[[0, 0]],
    ),
    ("slice_of_static_size",): (
        f"""%one = stablehlo.constant dense<1> : {INDEX}
        %head = stablehlo.slice %x [0:1] : ({T}) -> tensor<1xf32>
        %start = stablehlo.convert %head : (tensor<1xf32>) -> {INDEX}
        %end = stablehlo.add %start, %one : {INDEX}
        %s = stablehlo.real_dynamic_slice %x, %start, %end, %one : ({T}, {INDEX}, {INDEX}, {INDEX}) -> tensor<?xf32>
        %y = stablehlo.concatenate %s, %s, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> {T}""",
        X[[1, 1]],
    ),
    ("static_convolution",): (
        f"""%i = stablehlo.reshape %x : ({T}) -> tensor<1x2x1xf32>
        %p = stablehlo.constant dense<[[1, 0]]> : tensor<1x2xi64>
        %c = "stablehlo.dynamic_conv"(%i, %i, %p) {{dimension_numbers = #stablehlo.conv<[b, 0, f]x[o, 0, i]->[b, 0, f]>, feature_group_count = 1 : i64, batch_group_count = 1 : i64}} : (tensor<1x2x1xf32>, tensor<1x2x1xf32>, tensor<1x2xi64>) -> tensor<1x2x1xf32>
        %y = stablehlo.reshape %c : (tensor<1x2x1xf32>) -> {T}""",
        [X[0] * X[1], X @ X],
    ),
    ("static_custom_call",): (
        f"""%k = stablehlo.constant dense<2> : tensor<i32>
        %n = func.call @negate(%x) : ({T}) -> {T}
        %y, %at = stablehlo.custom_call @stablehlo.dynamic_top_k(%n, %k) : ({T}, tensor<i32>) -> ({T}, tensor<2xi32>)""",
        -X[::-1],
    ),
    ("refine_while", "refine_branches"): (
        f"""%yes = stablehlo.constant dense<true> : tensor<i1>
        %w:2 = stablehlo.while(%v = %x, %go = %yes) : {T}, tensor<i1> cond {{ stablehlo.return %go : tensor<i1> }} do {{
          %n = func.call @negate(%v) : ({T}) -> {T}
          %no = stablehlo.not %go : tensor<i1>
          stablehlo.return %n, %no : {T}, tensor<i1> }}
        %z = "stablehlo.if"(%w#1) ({{ stablehlo.return %x : {T} }}, {{ stablehlo.return %w#0 : {T} }}) : (tensor<i1>) -> {T}
        %i = stablehlo.convert %w#1 : (tensor<i1>) -> tensor<i32>
        %y = "stablehlo.case"(%i) ({{ stablehlo.return %z : {T} }}, {{ stablehlo.return %x : {T} }}) : (tensor<i32>) -> {T}""",
        -X,
    ),
}  # fmt: skip
NOT_ON_XLA = ("masked_dot", "sum_and_transpose")
"""Only these rules run their ops, so `check_pass` cannot judge them. The sweep holds them to formulas."""
DRAWN = [rule for rule in RULES if not any(rule.name in names for names in (*WRITTEN, NOT_ON_XLA))]


def test_discovery_finds_the_rules_of_the_passes():
    assert {*EXACT, *FAST_MATH, *LOWERING} <= set(RULES)
    assert {name for names in WRITTEN for name in names} <= {rule.name for rule in RULES}


@pytest.mark.slow
@pytest.mark.parametrize("rule", DRAWN, ids=lambda rule: rule.name)
def test_rule_holds_on_drawn_programs(rule):
    contract = "fast-math" if rule in NEED_FAST_MATH else "rounding"
    examples = (12 if rule in set(LOWERING) else 24) + 2 * len(rule.patterns)
    report = check_pass(rule, FAVOURED.get(rule.name), examples, seed=0, contract=contract)
    assert report.fired[rule.name] >= examples


@pytest.mark.parametrize("names", WRITTEN, ids="+".join)
def test_rule_holds_on_a_written_program(names):
    body, want = WRITTEN[names]
    module = formats.parse(f"""sdy.mesh @mesh = <["a"=2]>
    func.func @main(%x: {T}) -> {T} {{
      {body}
      return %y : {T}
    }}
    func.func private @negate(%x: {T}) -> {T} {{
      %y = stablehlo.negate %x : {T}
      return %y : {T}
    }}""")
    lowered = module.clone()
    with (session := Session()).active():
        LOWERING.lower_function(lowered, functions_of(lowered)["main"])
    verify(lowered)
    assert all(session.fired[name] for name in names)
    np.testing.assert_allclose(Runner().compile(lowered)(X)[0], want, 1e-6)
    for backend in ("numpy", "xla"):
        np.testing.assert_allclose(Runner(backend).compile(module)(X)[0], want, 1e-6)
