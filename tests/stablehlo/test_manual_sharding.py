"""GSPMD's form of `shard_map`, against JAX on several host devices."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from passwright import formats
from passwright.dialects.core.errors import PasswrightError
from passwright.interp import Runner

X = np.arange(32, dtype=np.float32).reshape(4, 8)
EXPORT = """
import json, jax, numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec as P
jax.config.update("jax_use_shardy_partitioner", False)
x, mesh = np.arange(32, dtype=np.float32).reshape(4, 8), Mesh(np.array(jax.devices()).reshape(2, 2), ("a", "b"))
def mapped(f, ins, outs, **options):
    return jax.shard_map(f, mesh=mesh, in_specs=ins, out_specs=outs, check_vma=False, **options)
shift = mapped(lambda s: lax.ppermute(s, "b", [(0, 1), (1, 0)]).cumsum(1), P("a", "b"), P("a", "b"))
cases = [
    mapped(lambda s: s.cumsum(0) + 100 * lax.axis_index("a"), P("b", "a"), P("a", "b")),
    mapped(lambda s: (lax.psum(s, "a"), s[::-1]), P(None, "a"), (P(), P("a"))),
    mapped(lambda s: lax.all_gather(s, "b", tiled=True), P(("b", "a")), P(None, "a")),
    mapped(lambda s: lax.psum(s * lax.axis_index("b"), ("a", "b")), P(), P()),
    mapped(lambda s: lax.psum(s, "b") + s, P("b"), P("b"), axis_names={"b"}),
    lambda x: lax.fori_loop(0, 3, lambda _, y: shift(y) - y.max(), x),
]
symbolic = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2*n, 8"), x.dtype)
texts = [jax.jit(f).lower(x).as_text() for f in cases] + [jax.export.export(jax.jit(cases[1]))(symbolic).mlir_module()]
wants = [[y.tolist() for y in jax.tree.leaves(jax.jit(f)(x))] for f in (*cases, cases[1])]
print(json.dumps(list(zip(texts, wants))))
"""


@pytest.fixture(scope="module")
def exported():
    env = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=4", "JAX_PLATFORMS": "cpu"}
    return json.loads(subprocess.check_output([sys.executable, "-c", EXPORT], env=env))


def test_every_partition_gives_what_jax_does(exported):
    for text, want in exported:
        assert "@SPMDFullToShardShape" in text
        outcomes = Runner().compile(formats.parse(text)).replicated(X, partitions=4)
        assert [[y.tolist() for y in each.results] for each in outcomes] == [want] * 4
        assert [y.tolist() for y in Runner().compile(formats.parse(text))(X)] == want


def test_another_number_of_partitions_is_refused(exported):
    for text, _ in exported:
        with pytest.raises(PasswrightError, match="is for 4 partitions, not 2"):
            Runner().compile(formats.parse(text)).replicated(X, partitions=2)


def reversal(sharding, shard, whole="4x8"):
    W, S, given = f"tensor<{whole}xf32>", f"tensor<{shard}xf32>", f'{{mhlo.sharding = "{sharding}"}}'
    return formats.parse(f"""func.func @main(%x: {W}) -> {W} {{
      %a = mhlo.copy %x {given} : {W}
      %b = stablehlo.custom_call @SPMDFullToShardShape(%a) {{mhlo.sharding = "{{manual}}"}} : ({W}) -> {S}
      %c = stablehlo.reverse %b, dims = [0] : {S}
      %y = stablehlo.custom_call @SPMDShardToFullShape(%c) {given} : ({S}) -> {W}
      return %y : {W}
    }}""")


@pytest.mark.parametrize("backend", ["numpy", "xla"])
@pytest.mark.parametrize("sharding", ["{replicated}", "{devices=[1,1]<=[1]}", "{maximal device=0}", ""])
def test_one_device(backend, sharding):
    np.testing.assert_array_equal(Runner(backend).compile(reversal(sharding, "4x8"))(X)[0], X[::-1])


def test_listed_devices_and_dynamic_shapes():
    run = Runner().compile(reversal("{devices=[2,1]1,0}", "?x8", "?x8"))
    np.testing.assert_array_equal(run.replicated(X, partitions=2)[0].results[0], X[[1, 0, 3, 2]])


@pytest.mark.parametrize(
    ("sharding", "shard", "message"),
    [
        ("{replicated}", "2x8", "by whole tiles"),
        ("{devices=[3,1]<=[3]}", "2x8", "by whole tiles"),
        ("{devices=[2,1]0,0}", "2x8", "is not a sharding"),
        ("{devices=[2]<=[2]}", "2x8", "is not a sharding"),
        ("{devices=[99999,1]<=[99999]}", "2x8", "1 to 4096 devices"),
        ("{devices=[1,1,2]<=[2] last_tile_dims={manual}}", "4x8", "replicated or tiled"),
        (r"\08\03", "2x8", "replicated or tiled"),
    ],
)
def test_a_sharding_that_cannot_be_followed_is_refused(sharding, shard, message):
    with pytest.raises(PasswrightError, match=message):
        Runner().compile(reversal(sharding, shard))(X)
