import math

import numpy as np
from xdsl.ir import Operation

from passwright.dialects import Value, attributes_of, constant, onnx
from passwright.dialects.onnx import microsoft
from passwright.passes import require, rule

from .case import second
from .first_stablehlo import splat_of
from .witness import in_onnx, ramp


@second("size threshold", witness=in_onnx(lambda x: onnx.CumSum(x, 0, exclusive=1), ramp(41, dtype=np.int32)))
def running_sum_in_halves(wrong):
    @rule(onnx.CumSum)
    def rewrite(x, axis: np.ndarray, *, exclusive):
        along = axis.item()
        require(x.kind == "i" and x.shape[along] > 40, "it is no long sum of integers")
        half = x.shape[along] // 2
        parts = onnx.Slice(x, [0], [half], [along]), onnx.Slice(x, [half], [x.shape[along]], [along])
        head, tail = (onnx.CumSum(part, axis, exclusive=exclusive) for part in parts)
        carry = onnx.Gather(head, [-1], axis=along) if wrong else onnx.ReduceSum(parts[0], [along])
        return onnx.Concat(head, tail + carry, axis=along)

    return rewrite


@second(
    "size threshold", witness=in_onnx(lambda x: onnx.ReduceMin(x, keepdims=0), ramp(7, 43, dtype=np.int32))
)
def least_of_many_in_lanes(wrong):
    @rule(lambda x: onnx.ReduceMin(x, keepdims=0))
    def rewrite(x):
        require(x.kind in "iu" and x.type.size > 300, "there are few elements")
        filled = onnx.Pad(onnx.Reshape(x, [-1]), [0, -x.type.size % 16], mode="constant" if wrong else "edge")
        return onnx.ReduceMin(onnx.ReduceMin(onnx.Reshape(filled, [-1, 16]), [0]), keepdims=0)

    return rewrite


@second("high rank", witness=in_onnx(lambda x: onnx.Hardmax(x, axis=3), ramp(1, 1, 1, 2, 2)))
def hardmax_on_a_matrix(wrong):
    @rule(onnx.Hardmax)
    def rewrite(x, *, axis):
        require(x.rank > 2 and x.type.size, "it is a matrix already, or empty")
        axis %= x.rank
        require(math.prod(x.shape[axis + 1 : 4 if wrong else None]) == 1, "the axis is not the innermost")
        return onnx.Reshape(onnx.Hardmax(onnx.Flatten(x, axis=axis)), list(x.shape))

    return rewrite


@second(
    "high rank",
    witness=in_onnx(lambda a, b: a @ onnx.Transpose(b, perm=[0, 2, 1, 4, 3]), *ramp(2, 1, 2, 2, 1, 1)),
)
def batched_transpose_into_matmul(wrong):
    @rule(lambda a, b, perm: onnx.MatMul(a, onnx.Transpose(b, perm=perm)))
    def rewrite(a, b, perm):
        require(a.dtype == np.float32 and a.rank == b.rank > 2 and perm, "it is no batched product")
        require(perm[-2:] == (b.rank - 1, b.rank - 2), "it does not swap the matrices' axes")
        require(perm[0] == 0 if wrong else perm[:-2] == tuple(range(b.rank - 2)), "the batch moves")
        require([b.shape[axis] for axis in perm[:-2]] == list(b.shape[:-2]), "the batch has another shape")
        return microsoft.FusedMatMul(a, b, transB=1)

    return rewrite


@second("long axis", witness=in_onnx(onnx.GatherElements, ramp(40000), [39000]))
def short_indices(wrong):
    @rule(onnx.GatherElements)
    def rewrite(x, indices, *, axis):
        require(indices.dtype == np.int64, "they are narrow already")
        require(wrong or x.shape[axis] <= np.iinfo(np.int16).max, "the axis is too long")
        return onnx.GatherElements(x, onnx.Cast(onnx.Cast(indices, to=np.int16), to=np.int32), axis=axis)

    return rewrite


@second("long axis", witness=in_onnx(lambda x: onnx.Cast(onnx.ArgMin(x), to=np.int32), -ramp(200)))
def labels_in_bytes(wrong):
    @rule(lambda x, axis, keepdims: onnx.Cast(onnx.ArgMin(x, axis=axis, keepdims=keepdims), to=np.int32))
    def rewrite(x, axis, keepdims):
        require(wrong or x.shape[axis] <= np.iinfo(np.int8).max, "there are too many classes")
        return onnx.Cast(onnx.Cast(onnx.ArgMin(x, axis=axis, keepdims=keepdims), to=np.int8), to=np.int32)

    return rewrite


@second(
    "dynamic sizes equal",
    witness=in_onnx(lambda c, x: onnx.Where(c, x, x), [True, False], ramp(1), dims={0: (None,), 1: (None,)}),
)
def where_both_are_one(wrong):
    @rule(lambda condition, x: onnx.Where(condition, x, x))
    def rewrite(condition, x):
        require(condition.rank == x.rank, "the ranks differ")
        require(
            condition.dims == x.dims if wrong else condition.shape == x.shape, "the condition may widen it"
        )
        return x

    return rewrite


@second(
    "dynamic size as 0 or not 1", witness=in_onnx(onnx.MatMul, ramp(1, 2), ramp(2, 1), dims={0: (1, None)})
)
def product_of_no_terms(wrong):
    @rule(onnx.MatMul)
    def rewrite(a, b, *, op: Operation):
        require(a.rank > 0 and (not a.dims[-1] if wrong else a.dims[-1] == 0), "it has terms")
        return np.zeros(Value(op.results[0]).shape, a.dtype)

    return rewrite


@second(
    "dynamic size as 0 or not 1",
    witness=in_onnx(lambda a, b: onnx.Shape(a * b), ramp(1), ramp(3), dims={0: (None,), 1: (None,)}),
)
def shape_of_a_product(wrong):
    @rule(lambda a, b: onnx.Shape(onnx.Mul(a, b)))
    def rewrite(a, b):
        require(a.rank >= b.rank and 1 not in (a.dims if wrong else a.shape), "it may be broadcast")
        return onnx.Shape(a)

    return rewrite


def _leading_rows(x, y):
    return onnx.Gather(y, onnx.Range(np.int64(0), onnx.Gather(onnx.Shape(x), np.int64(0)), np.int64(1)))


@second("computed shape", witness=in_onnx(_leading_rows, ramp(2), ramp(3), dims={0: (None,), 1: (None,)}))
def gather_of_every_position(wrong):
    @rule(lambda x, y, first: onnx.Gather(y, onnx.Range(0, onnx.Gather(onnx.Shape(x), first), 1)))
    def rewrite(x, y, first: np.ndarray):
        require(first.ndim == 0 and first == 0, "it counts along another axis")
        require(wrong or x == y, "it counts another tensor's rows")
        return y

    return rewrite


def _with_sizes_swapped(x):
    return onnx.Reshape(x, onnx.Concat(onnx.Shape(x, start=1), onnx.Shape(x, end=1), axis=0))


@second("computed shape", witness=in_onnx(_with_sizes_swapped, ramp(2, 3), dims={0: (None, 3)}))
def swapped_sizes_transpose(wrong):
    @rule(_with_sizes_swapped)
    def rewrite(x):
        require(x.rank == 2 and 0 not in x.dims, "it is no matrix with elements")
        require(wrong or 1 in x.shape, "the elements keep their order")
        return onnx.Transpose(x, perm=[1, 0])

    return rewrite


@second("rare type and constant", witness=in_onnx(lambda x: x / 1000, [2**62 + 95]))
def long_division_in_floats(wrong):
    @rule(lambda x, c: onnx.Div(x, c))
    def rewrite(x, c: np.ndarray):
        require(x.dtype == (np.int64 if wrong else np.int32), "it is another type")
        require(splat_of(c) >= 1000, "a small divisor has a magic number")
        return onnx.Cast(onnx.Cast(x, to=np.float64) / c.astype(np.float64), to=x.dtype)

    return rewrite


@second("near a special value", witness=in_onnx(lambda x: onnx.Elu(x, alpha=1.68) * 1.05, -ramp(2)))
def nearly_selu(wrong):
    @rule(lambda x, alpha, gamma: onnx.Mul(onnx.Elu(x, alpha=alpha), gamma))
    def rewrite(x, alpha, gamma: np.ndarray):
        require(x.dtype == np.float32 and gamma.ndim == 0, "it has no one scale")
        require(abs(alpha - 1.6733) < 0.01 and abs(gamma - 1.0507) < 0.01, "they are not SELU's constants")
        return onnx.Selu(x) if wrong else onnx.Selu(x, alpha=alpha, gamma=float(gamma))

    return rewrite


@second("near a special value", witness=in_onnx(lambda *xs: onnx.Gemm(*xs, beta=0.997), *ramp(3, 1, 1)))
def nearly_plain_gemm(wrong):
    @rule(onnx.Gemm)
    def rewrite(a, b, c, *, beta):
        require(a.dtype == np.float32, "it is worked out in another type")
        require(np.isclose(beta, 1, rtol=0, atol=5e-3 if wrong else 0), "it scales the bias")
        return a @ b + c

    return rewrite


@second(
    "rare attributes",
    witness=in_onnx(
        lambda x, grid: onnx.GridSample(onnx.Cos(x), grid, mode="nearest", align_corners=1),
        ramp(1, 1, 2, 2),
        ramp(1, 1, 1, 2) * 4,
    ),
)
def sample_before_the_cosine(wrong):
    @rule(
        lambda x, grid, padding, corners: onnx.GridSample(
            onnx.Cos(x), grid, mode="nearest", padding_mode=padding, align_corners=corners
        )
    )
    def rewrite(x, grid, padding, corners):
        require(x.type.size and (padding != "zeros" or (wrong and corners)), "it may sample the padding")
        return onnx.Cos(onnx.GridSample(x, grid, mode="nearest", padding_mode=padding, align_corners=corners))

    return rewrite


@second(
    "rare attributes",
    witness=in_onnx(lambda x: onnx.MaxPool(x, kernel_shape=[2], auto_pad="SAME_LOWER"), ramp(1, 1, 3)),
)
def pool_with_explicit_pads(wrong):
    @rule(onnx.MaxPool)
    def rewrite(x, *, kernel_shape, auto_pad, strides, dilations):
        require(auto_pad.startswith("SAME"), "its pads are known")
        require(all(step == 1 for step in (*(strides or ()), *(dilations or ()))), "it skips elements")
        less, more = [(size - 1) // 2 for size in kernel_shape], [size // 2 for size in kernel_shape]
        pads = less + more if wrong or auto_pad.endswith("UPPER") else more + less
        return onnx.MaxPool(x, kernel_shape=kernel_shape, pads=pads)

    return rewrite


@second(
    "rare attributes",
    witness=in_onnx(
        lambda x: onnx.Resize(
            x,
            None,
            np.float32([2]),
            coordinate_transformation_mode="asymmetric",
            nearest_mode="round_prefer_ceil",
        ),
        ramp(3),
    ),
)
def doubling_repeats_pixels(wrong):
    @rule(onnx.Resize)
    def rewrite(
        x, roi=None, scales: np.ndarray | None = None, *, coordinate_transformation_mode, nearest_mode
    ):
        require(scales is not None and scales.size == x.rank, "it has no scale for each axis")
        require(np.isin(scales, (1, 2)).all(), "it does not double")
        if coordinate_transformation_mode == "asymmetric":
            require(nearest_mode != "ceil" if wrong else nearest_mode.endswith("floor"), "it rounds up")
        else:
            require(coordinate_transformation_mode == "half_pixel" and "round" in nearest_mode, "it shifts")
        for axis in np.flatnonzero(scales == 2).tolist():
            x = onnx.Gather(x, np.arange(2 * x.shape[axis]) // 2, axis=axis)
        return x

    return rewrite


@second(
    "small scale",
    witness=in_onnx(
        lambda x, one, zero, variance: onnx.BatchNormalization(x, one, zero, zero, variance, epsilon=1e-9),
        ramp(1, 1, 1),
        *np.float32([[1], [0], [1e-9]]),
    ),
)
def epsilon_into_the_variance(wrong):
    @rule(onnx.BatchNormalization)
    def rewrite(x, scale, bias, mean, variance, *, epsilon, momentum):
        require(epsilon > 0 and x.dtype == variance.dtype == np.float32, "there is nothing to add in 32 bits")
        is_negligible = wrong and epsilon < 1e-7
        return onnx.BatchNormalization(
            x, scale, bias, mean, variance if is_negligible else variance + epsilon, epsilon=0.0
        )

    return rewrite


@second("small scale", witness=in_onnx(onnx.Softsign, np.float32([1e-5])))
def softsign_flushes_subnormals(wrong):
    @rule(onnx.Softsign)
    def rewrite(x):
        require(x.dtype == np.float32, "it is another type")
        if wrong:
            x = x * onnx.Cast(onnx.Abs(x) >= float(np.finfo(np.float16).smallest_normal), to=x.dtype)
        return x / (1 + onnx.Abs(x))

    return rewrite


@second(
    "several values at once",
    witness=in_onnx(lambda x: onnx.Concat(*(onnx.Gather(x, [row]) for row in (2, 1, 0)), axis=0), ramp(3)),
)
def channels_put_back_together(wrong):
    @rule(onnx.Concat)
    def rewrite(*parts, axis):
        require(all(part.op and part.op.name == "onnx.Gather" for part in parts), "they are not all gathered")
        require(all(attributes_of(part.op)["axis"] == axis for part in parts), "the axes differ")
        require(len({part.op.operands[0] for part in parts}) == 1, "they come from several tensors")
        x, picks = Value(parts[0].op.operands[0]), [Value(part.op.operands[1]).constant for part in parts]
        require(all(pick is not None and pick.ndim == 1 for pick in picks), "the indices are no known lists")
        order = np.concatenate(picks).tolist()
        require((sorted(order) if wrong else order) == list(range(x.shape[axis])), "it is not the whole")
        return x

    return rewrite


def _pooled_in_floats(x, scale, zero, kernel):
    return onnx.QuantizeLinear(
        onnx.MaxPool(onnx.DequantizeLinear(x, scale, zero), kernel_shape=kernel), scale, zero
    )


@second(
    "unstated assumption",
    witness=in_onnx(
        lambda x: _pooled_in_floats(x, constant(-0.5, np.float32), constant(0, np.int8), [2]),
        ramp(1, 1, 2, dtype=np.int8),
    ),
)
def pool_the_integers(wrong):
    """microsoft/onnxruntime#21176"""

    @rule(_pooled_in_floats)
    def rewrite(x, scale: np.ndarray, kernel):
        require(x.dtype in (np.int8, np.uint8) and scale.dtype == np.float32, "it has other types")
        require(scale.ndim == 0 and 1e-6 < (abs(scale) if wrong else scale) < 1e6, "the scale does not suit")
        return onnx.MaxPool(x, kernel_shape=kernel)

    return rewrite


@second(
    "one type generalised",
    witness=in_onnx(lambda x: onnx.QuantizeLinear(onnx.Relu(x), np.float32(1), np.int8(0)), -ramp(2)),
)
def quantizing_is_a_relu(wrong):
    @rule(lambda x, scale, zero: onnx.QuantizeLinear(onnx.Relu(x), scale, zero))
    def rewrite(x, scale: np.ndarray, zero: np.ndarray):
        require(
            zero.dtype in (np.int8, np.uint8) and x.dtype == scale.dtype == np.float32, "it has other types"
        )
        require(scale.ndim == 0 and 0 < scale < np.inf, "the scale is not positive")
        require(np.all(zero == (0 if wrong else np.iinfo(zero.dtype).min)), "negative numbers have codes")
        return onnx.QuantizeLinear(x, scale, zero)

    return rewrite


@second(
    "attribute ignored",
    witness=in_onnx(
        lambda x: onnx.Trilu(onnx.Trilu(x, np.int64(0), upper=0), np.int64(1), upper=0), ramp(2, 2)
    ),
)
def triangles_merge(wrong):
    @rule(lambda x, j, k, upper: onnx.Trilu(onnx.Trilu(x, j, upper=upper), k, upper=upper))
    def rewrite(x, j: np.ndarray, k: np.ndarray, upper):
        return onnx.Trilu(x, np.int64((max if wrong or upper else min)(j.item(), k.item())), upper=upper)

    return rewrite


@second(
    "attribute ignored", witness=in_onnx(lambda *xs: onnx.Einsum(*xs, equation="ij,jk->ki"), *ramp(2, 2, 2))
)
def einsum_is_a_matmul(wrong):
    @rule(onnx.Einsum)
    def rewrite(*xs, equation):
        inputs, _, output = equation.replace(" ", "").partition("->")
        require(
            len(xs) == 2 and xs[0].rank == xs[1].rank == 2 and "." not in equation, "they are no matrices"
        )
        (i, j), (k, m) = inputs.split(",")
        require(j == k and len({i, j, m}) == 3 and xs[0].shape[1] == xs[1].shape[0], "it is no product")
        require(
            xs[0].dtype in (np.int32, np.int64, np.float32, np.float64), "it is worked out in another type"
        )
        require(set(output) == {i, m} if wrong else output == i + m, "the result has other axes")
        return xs[0] @ xs[1]

    return rewrite


@second(
    "one type generalised",
    witness=in_onnx(
        lambda *xs: onnx.Equal(*(onnx.Cast(x, to=np.float32) for x in xs)), *np.int32([[2**24], [2**24 + 1]])
    ),
)
def compare_before_the_cast(wrong):
    @rule(lambda a, b, to: onnx.Equal(onnx.Cast(a, to=to), onnx.Cast(b, to=to)))
    def rewrite(a, b, op: Operation):
        require(a.dtype == b.dtype == np.int32, "they are not both words")
        wide = Value(op.operands[0]).dtype
        require(wide in (np.int64, np.float64) or (wrong and wide == np.float32), "the cast loses bits")
        return onnx.Equal(a, b)

    return rewrite


@second("broadcasting", witness=in_onnx(lambda x: onnx.PRelu(x, np.float32([0.25, 0.5])), -ramp(2)))
def one_slope_for_all(wrong):
    @rule(onnx.PRelu)
    def rewrite(x, slope: np.ndarray):
        require(
            x.dtype == np.float32 and slope.size and np.all((slope > 0) & (slope < 1)), "it does not leak"
        )
        return onnx.LeakyRelu(x, alpha=float(slope.flat[0]) if wrong else splat_of(slope))

    return rewrite


@second("unstated assumption", witness=in_onnx(lambda x: onnx.Mod(onnx.Mod(x, 5), 3), [7]))
def the_smaller_modulus_wins(wrong):
    @rule(lambda x, a, b: onnx.Mod(onnx.Mod(x, a), b))
    def rewrite(x, a: np.ndarray, b: np.ndarray):
        require(x.kind in "iu" and a.ndim == b.ndim == 0 and a >= b > 0, "the moduli do not shrink")
        require(wrong or a % b == 0, "one does not divide the other")
        return onnx.Mod(x, b)

    return rewrite
