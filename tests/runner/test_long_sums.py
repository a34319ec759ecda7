"""Long sums stay near the exact one, whatever the axes, the layout and the op."""

import ml_dtypes
import numpy as np
import pytest

from passwright import formats
from passwright.dialects import build_module, tensor
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.builder import region
from passwright.interp import Runner
from passwright.passes.stablehlo import arrays

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "broadcast": lambda x: np.broadcast_to(x[..., :1], x.shape),
    "reversed": lambda x: x[::-1],
}


def computed(function, x, planned=True):
    module = build_module([tensor(x.shape, x.dtype)], function, hlo.VOCABULARY)
    return Runner(planned=planned).compile(module)(x)[0]


def tenths(shape, dtype=np.float32):
    """Equal terms round the same way at each step, which is the worst case."""
    return np.full(shape, 0.1 + 0.3j if dtype == np.complex64 else 0.1, dtype)


def assert_near(found, exact):
    rtol = max(3e-6, float(ml_dtypes.finfo(found.dtype).eps))
    np.testing.assert_allclose(found.astype(np.complex128), exact, rtol=rtol)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((300_007, 3), (0,)),
        ((3, 300_007), (1,)),
        ((4001, 8), (0,)),
        ((2, 100_003, 2), (1,)),
        ((61, 67, 71, 2), (0, 1, 2)),
        ((50_021, 2, 3), (0, 2)),
        ((601, 701), (0, 1)),
    ],
)
def test_reduce_in_any_layout(shape, axes, layout):
    for x in (tenths(shape), np.random.default_rng(0).random(shape, np.float32)):
        x = LAYOUTS[layout](x)
        assert_near(computed(lambda v: arrays.reduce(hlo.add, v, axes), x), x.sum(axes, np.float64))


@pytest.mark.parametrize("planned", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.complex64])
def test_means_of_any_type(dtype, planned):
    x = tenths((1_000_003, 2), dtype)
    assert_near(computed(lambda v: arrays.mean(v, 0), x, planned), x[0].astype(np.complex128))


def test_a_count_goes_past_two_to_the_24():
    ones = np.broadcast_to(np.float32(1), (17_000_000, 2))
    assert computed(lambda v: arrays.reduce(hlo.add, v, 0), ones).tolist() == [17_000_000] * 2


@pytest.mark.parametrize(("init", "sign"), [(-0.0, True), (0.0, False)])
@pytest.mark.parametrize("axis", [0, 1])
def test_negative_zeros_keep_their_sign(init, sign, axis):
    def total(x):
        body = region([tensor((), np.float32)] * 2, hlo.add, hlo.VOCABULARY)
        return hlo.reduce(x, arrays.full((), init, np.float32), dimensions=[axis], regions=[body])

    assert (np.signbit(computed(total, np.full((301, 301), -0.0, np.float32))) == sign).all()


def test_a_product_with_broadcast_ones_is_as_good_as_one_with_stored_ones():
    def product(x):
        ones = arrays.full(x.shape, 1, x.dtype)
        return hlo.dot_general(x, ones, lhs_contracting_dimensions=[0], rhs_contracting_dimensions=[0])

    x = tenths(1_000_000)
    assert_near(computed(product, x), x @ np.ones_like(x))


def windows(size, padding, combine=hlo.add):
    def function(x):
        return hlo.reduce_window(
            x,
            arrays.full((), 0, x.dtype),
            window_dimensions=[size, 1],
            padding=np.array([padding, (0, 0)]),
            regions=[region([x.type.with_shape([])] * 2, combine, hlo.VOCABULARY)],
        )

    return function


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.complex64])
def test_cumulative_sums(dtype, order):
    x = tenths((400_000, 2), dtype)
    found = computed(windows(len(x), (len(x) - 1, 0)[::order]), x)
    assert_near(found, x.astype(np.complex128).cumsum(0)[::order])


@pytest.mark.parametrize("combine", [hlo.add, lambda a, b: hlo.subtract(a, hlo.negate(b))])
def test_long_windows(combine):
    x = tenths((20_002, 40))
    assert_near(
        computed(windows(20_000, (0, 0), combine), x), x[:20_000].sum(0, np.float64)[None].repeat(3, 0)
    )


@pytest.mark.parametrize("op", ["SegmentSum", "SparseSegmentSum", "SparseSegmentMean"])
def test_sorted_segments(op):
    x, segments = tenths((200_000, 2)), np.repeat(np.int32([0, 2]), [199_997, 3])
    operands, types = ("%x, %rows, %ids", "!x, !i, !i") if "Sparse" in op else ("%x, %ids", "!x, !i")
    module = formats.parse(f"""!x = tensor<?x2xf32>
    !i = tensor<?xi32>
    func.func @main(%x: !x, %rows: !i, %ids: !i) -> !x {{
      %y = "tf.{op}"({operands}) : ({types}) -> !x
      return %y : !x
    }}""")
    (found,) = Runner().compile(module)(x, np.arange(len(x), dtype=np.int32), segments)
    assert_near(found, np.outer([1, 0, 1] if "Mean" in op else [199_997, 0, 3], x[0].astype(np.float64)))


def test_sparse_segments_of_integers_are_exact():
    module = formats.parse("""!x = tensor<?xi64>
    func.func @main(%x: !x, %rows: !x, %ids: !x) -> !x {
      %y = "tf.SparseSegmentSum"(%x, %rows, %ids) : (!x, !x, !x) -> !x
      return %y : !x
    }""")
    assert Runner().compile(module)([1 << 60, 3], [0, 1], [0, 0])[0].tolist() == [(1 << 60) + 3]
