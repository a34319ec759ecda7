"""CHLO's kernels and its legalization, each against NumPy and SciPy."""

import ml_dtypes
import numpy as np
import pytest
from scipy import special

from passwright import formats, passes
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.builder import build_module
from passwright.dialects.core.errors import Unsupported
from passwright.dialects.core.types import tensor
from passwright.interp import Runner
from support import check_pipeline

PASS = "chlo-legalize-to-stablehlo"
RNG = np.random.default_rng(0)
SIZES = np.concatenate([10 ** RNG.uniform(-30, 30, 300), RNG.uniform(0, 1, 300), RNG.uniform(1, 30, 300)])
REALS = np.concatenate([SIZES, -SIZES, [0.0, -0.0, 1, -1, 2, -2, 89, -89, np.inf, -np.inf, np.nan]])


def both_ways(name, *inputs):
    """The op's result from its kernel, and from its legalization."""
    module = build_module([tensor(x.shape, x.dtype) for x in inputs], hlo.OPS[f"chlo.{name}"], hlo.VOCABULARY)
    (direct,) = Runner().compile(module)(*inputs)
    passes.run_pipeline(module, PASS)
    assert "chlo." not in formats.to_text(module)
    return direct, Runner().compile(module)(*inputs)[0]


def assert_near(got, want, ulps, floor=0):
    """Within `ulps` of the larger of the value's size and `floor`."""
    limits = np.finfo(got.dtype)
    atol = max(ulps * limits.eps * floor, ulps * limits.tiny)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(got, want.astype(got.dtype), ulps * limits.eps, atol)


def with_poles(function, value):
    return lambda x: np.where((x <= 0) & (x == np.floor(x)), value, function(x))


REAL_FUNCTIONS = {
    "acos": (np.arccos, 4),
    "acosh": (np.arccosh, 4),
    "asin": (np.arcsin, 4),
    "asinh": (np.arcsinh, 4),
    "atan": (np.arctan, 4),
    "atanh": (np.arctanh, 4),
    "bessel_i1e": (special.i1e, 16),
    "cosh": (np.cosh, 6),
    "erf": (special.erf, 6),
    "erf_inv": (special.erfinv, 16),
    "sinh": (np.sinh, 6),
    "tan": (np.tan, 4),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", REAL_FUNCTIONS)
def test_real_function(name, dtype):
    (function, ulps), x = REAL_FUNCTIONS[name], REALS.astype(dtype)
    with np.errstate(all="ignore"):
        want = function(x.astype(np.float64))
    for got in both_ways(name, x):
        assert_near(got, want, ulps)
        assert (np.signbit(got) == np.signbit(x))[(x == 0) & (want == 0)].all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_erfc_keeps_its_relative_accuracy_in_the_tail(dtype):
    x = REALS.astype(dtype)
    # SciPy's own exp(-x * x) is off by x * x ULP.
    for got, ulps in zip(both_ways("erfc", x), (64, 8) if dtype == np.float32 else (1, 600)):
        assert_near(got, special.erfc(x.astype(np.float64)), ulps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "function"),
    [("lgamma", with_poles(special.gammaln, np.inf)), ("digamma", with_poles(special.digamma, np.nan))],
)
def test_gamma_function(name, function, dtype):
    x = REALS.astype(dtype)
    # Just above a pole, SciPy's digamma rounds `pi * x` before it reduces it.
    x = x[~((x < 0) & (x % 1 > 0) & (x % 1 < 0.1))] if name == "digamma" else x
    for got in both_ways(name, x):
        assert_near(got, function(x.astype(np.float64)), 32, floor=4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_zeta_and_polygamma(dtype):
    x, q = RNG.uniform(1.01, 20, 200).astype(dtype), (10 ** RNG.uniform(-1, 3, 200)).astype(dtype)
    for got in both_ways("zeta", x, q):
        assert_near(got, special.zeta(x.astype(float), q.astype(float)), 32)
    n = RNG.integers(0, 6, 200)
    for got in both_ways("polygamma", n.astype(dtype), q):
        assert_near(got, special.polygamma(n, q.astype(float)), 32, floor=1e-1)
    edges = np.array([[1, 0.5, 2, 3, 2.5, 4], [2, 2, -1, -1, -0.5, -0.5]], dtype)
    for got in both_ways("zeta", *edges):
        assert_near(got, np.array([np.inf, np.nan, np.inf, np.nan, np.nan, special.zeta(4, -0.5)]), 32)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", ["acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "sinh"])
def test_complex_function_on_and_off_its_branch_cuts(name, dtype):
    sizes = [0.0, 1e-20, 1e-3, 0.5, 0.999, 1.001, 2, 50] + ([] if name in ("cosh", "sinh") else [1e12, 1e37])
    parts = np.array(sizes + [-size for size in sizes])
    z = np.empty((len(parts), len(parts)), dtype)
    z.real, z.imag = parts[:, None], parts
    above = z + 0j if name in ("acos", "acosh", "asin", "asinh") else z  # XLA's side of a cut, for -0.0
    want = REAL_FUNCTIONS[name][0](above.astype(np.complex128))
    for got in both_ways(name, z):
        assert_near(got.real, want.real, 8)
        assert_near(got.imag, want.imag, 8)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_next_after(dtype):
    limits = ml_dtypes.finfo(dtype)
    sizes = np.array([0, limits.smallest_subnormal, limits.tiny, 1, limits.max, np.inf, np.nan], dtype)
    x, towards = np.meshgrid(*[np.concatenate([sizes, -sizes])] * 2)
    with np.errstate(all="ignore"):
        want = np.where(x == towards, towards, np.nextafter(x, towards)).astype(float)
        for got in both_ways("next_after", x, towards):
            np.testing.assert_array_equal(got.astype(float), want)
            np.testing.assert_array_equal(np.signbit(got)[want == 0], np.signbit(want)[want == 0])


def test_top_k_becomes_a_stable_sort():
    module = check_pipeline(
        PASS,
        """
        // CHECK: stablehlo.sort
        // CHECK: stablehlo.compare GT, {{.*}} TOTALORDER
        // CHECK-NOT: chlo
        func.func @main(%x: tensor<5xf32>) -> (tensor<3xf32>, tensor<3xi32>) {
          %v, %i = chlo.top_k(%x, k = 3) : tensor<5xf32> -> (tensor<3xf32>, tensor<3xi32>)
          return %v, %i : tensor<3xf32>, tensor<3xi32>
        }""",
    )
    values, positions = Runner().compile(module)(np.float32([1, 7, -0.0, 7, 3]))
    assert values.tolist() == [7, 7, 3] and positions.tolist() == [1, 3, 4]


def test_dynamic_shapes_and_narrow_types():
    module = check_pipeline(
        PASS,
        """
        // CHECK: stablehlo.convert {{.*}} -> tensor<?xf32>
        // CHECK-NOT: chlo
        func.func @main(%x: tensor<?xf16>) -> tensor<?xf16> {
          %y = chlo.erf %x : tensor<?xf16> -> tensor<?xf16>
          return %y : tensor<?xf16>
        }""",
    )
    x = np.float16([-2, 0.25, 1])
    np.testing.assert_array_equal(
        Runner().compile(module)(x)[0], special.erf(x.astype(float)).astype(np.float16)
    )


def test_what_cannot_be_legalized_is_refused_with_the_reason():
    module = formats.parse("""func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %z = chlo.broadcast_add %x, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      return %z : tensor<?xf32>
    }""")
    with pytest.raises(Unsupported, match=r"2:7: 'chlo.broadcast_add'.*not static"):
        passes.run_pipeline(module, PASS)


@pytest.mark.parametrize("name", ["atan", "atanh"])
def test_a_complex_tangent_at_infinity(name):
    z = np.array(
        [complex(*pair[::way]) for pair in [(np.inf, 2), (-np.inf, -1), (np.inf, -np.inf)] for way in (1, -1)]
    )
    for got in both_ways(name, z):
        np.testing.assert_allclose(got, REAL_FUNCTIONS[name][0](z), 1e-15)
