"""Programs that the installed JAX exports now must open, print, simplify and give what JAX gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax, random
from jax.interpreters.mlir import make_ir_context
from jax.scipy import linalg, special
from jaxlib.mlir import ir

from passwright import formats, passes
from passwright.dialects.core.errors import ExecutionError
from passwright.interp import Runner

RNG = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return RNG.standard_normal(shape).astype(dtype)


X, V, SQUARE = normal(4, 6), normal(6), normal(5, 5)
POSITIVE = SQUARE @ SQUARE.T + 5 * np.eye(5, dtype=np.float32)
COMPLEX = SQUARE + 1j * normal(5, 5)
IMAGES, FILTERS = normal(2, 8, 8, 4), normal(3, 3, 2, 6)
INDICES, SEED = np.int32([3, 0, 0, -1, 9]), np.uint32(7)


def loss(w, x):
    return -jax.nn.log_softmax(jax.nn.gelu(x @ w, approximate=False) @ w.T)[:, 0].mean()


def convolve(x, w):
    numbers = "NHWC", "HWIO", "NHWC"
    y = lax.conv_general_dilated(x, w, (2, 1), "SAME", None, (1, 2), numbers, feature_group_count=2)
    return lax.reduce_window(y, -jnp.inf, lax.max, (1, 2, 3, 1), (1, 2, 2, 1), "SAME").sum()


def recurrent(w, xs):
    return lax.scan(lambda h, x: (jnp.tanh(w @ h + x), h.sum()), xs[0], xs)[1].sum()


def attention(x):
    heads = x.reshape(1, 4, 2, 3)
    return jax.nn.dot_product_attention(heads, heads, heads, is_causal=True)


def samples(seed):
    keys = random.split(random.key(seed), 4)
    return (
        *(random.normal(keys[0], (3, 5)), random.randint(keys[1], (7,), -3, 9)),
        *(random.permutation(keys[2], 9), random.categorical(keys[3], jnp.arange(5.0), shape=(6,))),
    )


def eigen(a):
    values, vectors = jnp.linalg.eigh(a)
    return values, (vectors * values) @ vectors.conj().T


def singular(a):
    u, s, vt = jnp.linalg.svd(a, full_matrices=False)
    return s, (u * s) @ vt


PROGRAMS = {
    "gradient": (jax.value_and_grad(loss), normal(6, 3), X),
    "convolution gradient": (jax.grad(convolve, (0, 1)), IMAGES, FILTERS),
    "scan gradient": (jax.grad(recurrent), normal(6, 6), X),
    "vmap": (jax.vmap(lambda x, i: (lax.dynamic_slice(x, (i,), (2,)), x.at[i].add(1))), X, INDICES[:4]),
    "vmap of while": (jax.vmap(lambda x: lax.while_loop(lambda v: v < 9, lambda v: v * 2 + 5, x)), V),
    "switch": (lambda i, x: lax.switch(i, [jnp.sin, jnp.exp, jnp.negative], x), np.int32(1), X),
    "attention": (attention, X),
    "indexing": (lambda x, i: (x[i], x.at[i, 1].max(2.0), jnp.take(x, i, 1), x[::-1, 1::2]), X, INDICES),
    "sorting": (lambda x: (jnp.argsort(x), lax.top_k(x, 2), jnp.median(x, 0), x.argmin(1)), X),
    "cumulative": (lambda x: (x.cumsum(1), lax.cummax(x, 0, True), lax.cumlogsumexp(x, 1)), X),
    "random": (samples, SEED),
    "rbg random": (lambda seed: random.bits(random.key(seed, impl="rbg"), (3, 5)), SEED),
    "fft": (lambda x: (jnp.fft.fft2(x), jnp.fft.irfft(jnp.fft.rfft(x)), jnp.fft.ifft(x, 8)), X),
    "cholesky": (jnp.linalg.cholesky, np.stack([POSITIVE, -POSITIVE])),
    "solve": (lambda a, b: (jnp.linalg.solve(a, b), jnp.linalg.slogdet(a)), POSITIVE, SQUARE),
    "qr": (lambda x, z: (jnp.linalg.qr(x.T, "complete"), jnp.linalg.qr(z)), X, COMPLEX),
    "eigh": (lambda a, z: (eigen(a), eigen(z)), POSITIVE, COMPLEX + COMPLEX.conj().T),
    "svd": (lambda x, z: (singular(x), singular(z), jnp.linalg.norm(x, 2)), X, COMPLEX),
    "special": (lambda x: (special.gammaln(x), special.digamma(x), special.i1e(x), jnp.arcsinh(x)), X),
    "narrow floats": (lambda x: (x.astype(jnp.bfloat16) * 3, x.astype(jnp.float8_e4m3fn)), X),
}
MORE_PROGRAMS = {
    "eig": (lambda a: jnp.sort(abs(jnp.linalg.eig(a)[0])), SQUARE),
    "lstsq": (lambda x, v: (jnp.linalg.lstsq(x.T, v)[0], jnp.linalg.pinv(x)), X, V),
    "expm": (linalg.expm, SQUARE),
    "pivoted qr": (lambda a: linalg.qr(a, pivoting=True), SQUARE),
    "schur": (lambda a, z: (linalg.schur(a), linalg.schur(z)), SQUARE, COMPLEX),
    "hessenberg": (lambda a: linalg.hessenberg(a, calc_q=True), SQUARE),
    "tridiagonal": (lambda a: lax.linalg.tridiagonal(a)[1:], POSITIVE),
    "tridiagonal solve": (lambda v, x: lax.linalg.tridiagonal_solve(v.at[0].set(0), v + 9, v.at[-1].set(0), x.T), V, X),
    "hessian": (jax.hessian(lambda v: jnp.linalg.norm(jnp.sin(v)) * special.logsumexp(v)), V),
    "gamma samples": (lambda seed: (random.gamma(random.key(seed), 2.0, (4,)), random.poisson(random.key(seed), 3.0, (4,))), SEED),
    "incomplete": (lambda x: (special.gammainc(2.0, abs(x)), special.betainc(2.0, 3.0, jax.nn.sigmoid(x))), X),
    "resize": (lambda x: jax.image.resize(x, (2, 5, 11, 4), "cubic"), IMAGES),
    "unique": (lambda i: (jnp.unique(i, size=5), jnp.searchsorted(jnp.sort(i), 2), jnp.bincount(i, length=4)), INDICES),
    "approximate top k": (lambda x: lax.approx_max_k(x, 2), X),
    "ragged dot": (lambda x, w: lax.ragged_dot(x, w, jnp.int32([1, 3])), X, normal(2, 6, 3)),
    "composite": (lax.composite(lambda x: x * x, "my.square"), X),
    "checkpoint": (jax.grad(jax.checkpoint(loss)), normal(6, 3), X),
    "small integers": (lambda i: (i.astype(jnp.int4) * jnp.int4(3), lax.population_count(i), lax.clz(i), i // 2, i % -2), INDICES),
}  # fmt: skip


def assert_same(got, want):
    want = [np.asarray(leaf) for leaf in jax.tree.leaves(want)]
    assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in want]
    for ours, theirs in zip(got, want):
        tolerance = 0 if theirs.dtype.kind in "biu" else 2e-4
        np.testing.assert_allclose(ours.astype(complex), theirs.astype(complex), tolerance, tolerance)


def as_mlir_reads(text):
    return str(ir.Module.parse(text, make_ir_context()))


@pytest.mark.parametrize(
    "name", [*PROGRAMS, *(pytest.param(name, marks=pytest.mark.slow) for name in MORE_PROGRAMS)]
)
def test_export_matches_jax(name):
    function, *inputs = (PROGRAMS | MORE_PROGRAMS)[name]
    lowered = jax.jit(function).lower(*inputs)
    text, want = lowered.as_text(debug_info=True), lowered.compile()(*inputs)
    module = formats.parse(text)
    assert as_mlir_reads(formats.to_text(module)) == as_mlir_reads(text)
    assert_same(Runner().compile(module)(*inputs), want)
    passes.run_pipeline(module, "chlo-legalize-to-stablehlo,optimize-stablehlo")
    assert_same(Runner().compile(module, optimize=False)(*inputs), want)


SYMBOLIC = {
    "gradient": lambda x: jax.grad(loss)(jnp.ones((6, 3)) / 3, x),
    "reshape": lambda x: jnp.concatenate([x, x[::-1]]).reshape(-1, 4)[1:] + jnp.arange(4),
    "scan": lambda x: lax.scan(lambda total, row: (total + row, total), x[0], x),
    "cumsum": lambda x: (x.cumsum(0), jnp.pad(x, ((x.shape[0], 1), (0, 0))), jnp.sort(x, 0)),
    "top k": lambda x: lax.top_k(x.T, x.shape[0]),
    "random": lambda x: x + random.uniform(random.key(0), x.shape),
    "indexing": lambda x: (x.at[x[:, 0].argmax()].set(0), lax.dynamic_slice(x, (0, 1), (x.shape[0], 2))),
    "linalg": lambda x: jnp.linalg.cholesky(x[:, :2, None] * x[:, None, :2] + jnp.eye(2)),
}


def symbolic(function, shape="b, 6"):
    exported = export.export(jax.jit(function))(
        jax.ShapeDtypeStruct(export.symbolic_shape(shape), np.float32)
    )
    return formats.parse(exported.mlir_module())


@pytest.mark.parametrize("name", SYMBOLIC)
def test_symbolic_batch_matches_jax(name):
    module, function = symbolic(SYMBOLIC[name]), jax.jit(SYMBOLIC[name])
    run, want = Runner().compile(module), function(X)
    assert_same(run(X[:1]), function(X[:1]))
    assert_same(run(X), want)
    passes.run_pipeline(module, 'stablehlo-refine-shapes{types="tensor<4x6xf32>"},stablehlo-simplify')
    assert "?" not in formats.to_text(module)
    assert_same(Runner().compile(module)(X), want)


def test_a_shape_assertion_gives_jaxs_own_message():
    run = Runner().compile(symbolic(lambda x: x.reshape(2, -1), "2 * b, 6"))
    assert run(X)[0].shape == (2, 12)
    with pytest.raises(ExecutionError, match="Division had remainder 1"):
        run(X[:3])


def test_sharded_exports_run_in_one_process():
    mesh = jax.sharding.AbstractMesh((2, 2), ("a", "b"))

    def local(x):
        return lax.psum(x, "a") + lax.ppermute(x, "b", [(0, 1), (1, 0)]) * lax.axis_index("a")

    def function(x):
        x = lax.with_sharding_constraint(x, jax.NamedSharding(mesh, jax.P("a")))
        return jax.shard_map(local, mesh=mesh, in_specs=jax.P("a", "b"), out_specs=jax.P("a", "b"))(x)

    module = formats.parse(export.export(jax.jit(function))(X).mlir_module())
    want = np.tile(X[:2] + X[2:], (2, 1)) + np.roll(X, 3, 1) * np.float32([[0], [0], [1], [1]])
    for backend in ("numpy", "xla"):
        assert_same(Runner(backend).compile(module)(X), want)
