"""HLO text and protos, portable bytecode, and weights kept as resources."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxlib import xla_client

from passwright import formats
from passwright.cli.main import main
from passwright.dialects.core.errors import InvalidInput, PasswrightError, Unsupported
from passwright.formats import hlo
from passwright.interp import Runner

HLO = """HloModule rows
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}
ENTRY main {
  x = f32[2,3] parameter(0)
  zero = f32[] constant(0)
  rows = f32[2] reduce(x, zero), dimensions={1}, to_apply=sum
  same = f32[2,3] copy(x)
  ROOT both = (f32[2], f32[2,3]) tuple(rows, same)
}"""
X = np.arange(6, dtype=np.float32).reshape(2, 3)


def results(module, backend="numpy"):
    return [result.tolist() for result in Runner(backend).compile(module)(X)]


def module_proto():
    return xla_client.hlo.hlo_module_from_text(HLO).as_serialized_hlo_module_proto()


def as_first_field(message):
    assert 1 << 7 <= len(message) < 1 << 14
    return bytes([0x0A, len(message) & 0x7F | 0x80, len(message) >> 7]) + message


@pytest.mark.parametrize("backend", ["numpy", "xla"])
def test_hlo_text(backend, tmp_path):
    (tmp_path / "rows.HLO").write_bytes(("\ufeff" + HLO).replace("\n", "\r\n").encode())
    for module in (hlo.parse(HLO), formats.load(tmp_path / "rows.HLO")):
        assert results(module, backend) == [[3, 12], X.tolist()]


@pytest.mark.parametrize("name", ["rows.hlo.txt", "module_0000.jit_rows.before_optimizations.txt"])
def test_hlo_text_as_it_is_dumped(name, tmp_path):
    (tmp_path / name).write_text(HLO)
    assert results(formats.load(tmp_path / name))[0] == [3, 12]
    assert main(["opt", str(tmp_path / name)]) == 0


@pytest.mark.parametrize("platforms", [["cpu"], ["tpu", "cpu"]])
def test_a_serialized_export_takes_the_inputs_that_jax_does(platforms, tmp_path):
    def f(unused, x, extra):
        return jax.lax.platform_dependent(x, cpu=jnp.sin, default=jnp.cos).sum(0) + extra["b"]

    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), np.float32)
    extra = {"a": np.int32([1, 2]), "b": np.float32(2)}
    exported = jax.export.export(jax.jit(f), platforms=platforms)(X, rows, extra)
    (path := tmp_path / "f.bin").write_bytes(exported.serialize())
    [got] = Runner().compile(formats.load(path))(-X, X, *extra.values())
    np.testing.assert_allclose(got, exported.call(-X, X, extra), rtol=1e-6)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InvalidInput, match=r"f\.bin"):
        formats.load(path)


@pytest.mark.parametrize("wrappers", range(3), ids=["HloModuleProto", "HloProto", "HloSnapshot"])
def test_binary_proto(wrappers, tmp_path):
    content = module_proto()
    for _ in range(wrappers):
        content = as_first_field(content)
    (tmp_path / "rows.pb").write_bytes(content)
    assert results(formats.load(tmp_path / "rows.pb"))[0] == [3, 12]


@pytest.mark.tensorflow
@pytest.mark.parametrize("form", ["{}", "hlo_module {{\n{}}}", "# a dump\nhlo {{ hlo_module {{\n{}}} }}"])
def test_text_proto(form, tmp_path):
    from tensorflow.compiler.xla.service import hlo_pb2

    message = hlo_pb2.HloModuleProto.FromString(module_proto())
    message.DiscardUnknownFields()
    (tmp_path / "rows.pbtxt").write_text(form.format(message))
    assert results(formats.load(tmp_path / "rows.pbtxt"))[0] == [3, 12]


def network(x):
    def step(total, row):
        return total + jax.nn.softmax(row), jax.scipy.special.erf(total)

    return *jax.lax.scan(step, jnp.ones(3), x), *jax.lax.top_k(jnp.sinh(x) @ x.T, 1)


@pytest.mark.parametrize("stage", ["lowered", "optimised"])
def test_hlo_that_jax_prints(stage):
    function = network if stage == "lowered" else lambda x: network(x)[:2]
    lowered = jax.jit(function).lower(X)
    compiled = lowered.compile()
    text = lowered.as_text("hlo") if stage == "lowered" else compiled.as_text()
    for got, want in zip(results(hlo.parse(text)), compiled(X), strict=True):
        np.testing.assert_allclose(got, want, 1e-5)


def test_hlo_with_replicas_and_feeds():
    body = """ENTRY main {
      start = token[] after-all()
      fed = (f32[2,3], token[]) infeed(start)
      x = f32[2,3] get-tuple-element(fed), index=0
      after = token[] get-tuple-element(fed), index=1
      total = f32[2,3] all-reduce(x), replica_groups={}, to_apply=sum
      ROOT out = token[] outfeed(total, after), outfeed_shape=f32[2,3]
    }"""
    module = hlo.parse(HLO.partition("ENTRY")[0].replace("rows", "rows, replica_count=3") + body)
    outcomes = Runner().compile(module).replicated(infeed=X)
    assert [each.outfeed[0][0].tolist() for each in outcomes] == [(3 * X).tolist()] * 3


def test_a_bitcast_follows_the_layouts():
    module = hlo.parse("""HloModule layouts
    ENTRY main {
      x = f32[2,3]{1,0} parameter(0)
      by_column = f32[2,3]{0,1} copy(x)
      flat = f32[6]{0} bitcast(by_column)
      turned = f32[3,1,2]{0,2,1} bitcast(x)
      ROOT both = (f32[6]{0}, f32[3,1,2]{0,2,1}) tuple(flat, turned)
    }""")
    assert results(module) == [X.T.ravel().tolist(), X.T[:, None].tolist()]


def test_bytecode_from_jax_and_back(tmp_path):
    exported = jax.export.export(jax.jit(network))(X)
    (tmp_path / "in.mlirbc").write_bytes(exported.mlir_module_serialized)
    formats.save(module := formats.load(tmp_path / "in.mlirbc"), tmp_path / "out.mlirbc")
    assert results(formats.load(tmp_path / "out.mlirbc")) == results(module)
    for got, want in zip(results(module), exported.call(X), strict=True):
        np.testing.assert_allclose(got, want, 1e-5)


def test_bytecode_holds_only_stablehlo(tmp_path):
    module = formats.parse("func.func @main() { %c = arith.constant 1 : i32\nreturn }")
    with pytest.raises(Unsupported, match=r"'arith.constant': portable bytecode holds only StableHLO"):
        formats.save(module, tmp_path / "out.mlirbc")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.hlo", HLO.replace("f32[2] reduce", "f32[2] reduse").encode(), "cannot read this HLO.*reduse"),
        ("a.hlo", HLO.replace("dimensions={1}", "dimensions={0}").encode(), "a.hlo"),
        ("a.hlo", b"", "cannot read this HLO"),
        ("a.pb", b"", "no valid HloModuleProto"),
        ("a.pb", module_proto()[:-9], "no valid HloModuleProto"),
        ("a.mlirbc", b"module {}", "not MLIR bytecode"),
        ("a.mlirbc", b"ML\xefR\x0d", "cannot read this bytecode"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_refused(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInput, match=message):
        formats.load(tmp_path / name)


WEIGHTED = """func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %w = stablehlo.constant dense_resource<weights> : tensor<2x3xf32>
  %y = stablehlo.multiply %x, %w : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}"""


@pytest.mark.parametrize("suffix", [".mlir", ".mlirbc"])
def test_dense_resource_weights_survive_saving(suffix, tmp_path):
    blob = f'{{-# dialect_resources: {{ builtin: {{ weights: "0x04000000{X.tobytes().hex()}" }} }} #-}}'
    formats.save(module := formats.parse(f"{WEIGHTED}\n{blob}"), tmp_path / f"saved{suffix}")
    assert results(module) == results(formats.load(tmp_path / f"saved{suffix}"), "xla") == [(X * X).tolist()]


@pytest.mark.parametrize("backend", ["numpy", "xla"])
def test_elided_weights_open_but_do_not_run(backend):
    module = formats.parse(WEIGHTED)
    assert "dense_resource<weights" in formats.to_text(module)
    with pytest.raises(PasswrightError, match=r":2:3: 'stablehlo.constant'"):
        results(module, backend)
