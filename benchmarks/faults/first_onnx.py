import math

import numpy as np
from xdsl.ir import Operation

from passwright.dialects import Value, onnx
from passwright.dialects.onnx import microsoft
from passwright.passes import require, rule

from .case import first
from .witness import in_onnx, ramp


@first("size threshold", witness=in_onnx(onnx.Max, *ramp(5, 1, dtype=np.int32)))
def max_as_a_tree(wrong):
    @rule(onnx.Max)
    def rewrite(*xs):
        require(len(xs) > 4 and xs[0].kind in "iu", "it is no long maximum of integers")
        pairs = [onnx.Max(a, b) for a, b in zip(xs[::2], xs[1::2])]
        return onnx.Max(*pairs, *(() if wrong else xs[2 * len(pairs) :]))

    return rewrite


@first("size threshold", witness=in_onnx(onnx.ArgMax, np.ones(130, np.int32)))
def argmax_in_halves(wrong):
    @rule(onnx.ArgMax)
    def rewrite(x, *, axis, keepdims):
        require(x.dtype == np.int32 and x.shape[axis] > 128, "it is short enough")
        half = x.shape[axis] // 2
        parts = onnx.Slice(x, [0], [half], [axis]), onnx.Slice(x, [half], [x.shape[axis]], [axis])
        left, right = (onnx.ReduceMax(part, [axis], keepdims=keepdims) for part in parts)
        at_left, at_right = (onnx.ArgMax(part, axis=axis, keepdims=keepdims) for part in parts)
        return onnx.Where(left > right if wrong else left >= right, at_left, at_right + half)

    return rewrite


@first("high rank", witness=in_onnx(lambda x: onnx.Transpose(x, perm=[0, 1, 2, 4, 3]), ramp(1, 1, 1, 2, 3)))
def transpose_of_unit_axes(wrong):
    @rule(onnx.Transpose)
    def rewrite(x, *, perm):
        require(perm is not None, "it has no permutation")
        moved = [axis for axis in (perm[:4] if wrong else perm) if x.shape[axis] != 1]
        require(moved == sorted(moved), "it moves data")
        return onnx.Reshape(x, [x.shape[axis] for axis in perm], allowzero=1)

    return rewrite


@first("long axis", witness=in_onnx(lambda m: onnx.ReduceSum(onnx.Cast(m, to=np.int64)), np.ones(2049, bool)))
def count_in_half_floats(wrong):
    @rule(
        lambda mask, keepdims, axes=None: onnx.ReduceSum(
            onnx.Cast(mask, to=np.int64), axes, keepdims=keepdims
        )
    )
    def rewrite(mask, keepdims, axes=None):
        require(mask.kind == "b", "it counts no flags")
        flags = onnx.Cast(mask, to=np.float16 if wrong else np.float64)
        return onnx.Cast(onnx.ReduceSum(flags, axes, keepdims=keepdims), to=np.int64)

    return rewrite


@first(
    "dynamic sizes equal",
    witness=in_onnx(
        lambda x, y: onnx.Expand(x, onnx.Shape(y)), ramp(1, 2), ramp(3, 2), dims={0: (None, 2), 1: (None, 2)}
    ),
)
def expand_to_the_same_dims(wrong):
    @rule(lambda x, y: onnx.Expand(x, onnx.Shape(y)))
    def rewrite(x, y):
        require(x.rank == y.rank, "it adds axes")
        require(x.dims == y.dims if wrong else x.shape == y.shape, "it expands")
        return x

    return rewrite


@first(
    "dynamic size as 0 or not 1",
    witness=in_onnx(lambda *xs: onnx.Concat(*xs, axis=0), ramp(2), ramp(3), dims={1: (None,)}),
)
def concat_without_empties(wrong):
    @rule(onnx.Concat)
    def rewrite(*xs, axis):
        require(all(x.dims is not None for x in xs), "a rank is unknown")
        kept = [x for x in xs if (x.dims[axis] if wrong else x.dims[axis] != 0)]
        require(0 < len(kept) < len(xs), "there is nothing to drop, or nothing to keep")
        return onnx.Concat(*kept, axis=axis)

    return rewrite


@first(
    "dynamic size as 0 or not 1",
    witness=in_onnx(
        lambda a, b: onnx.ReduceSum(a + b, [0]), ramp(3, dtype=np.int32), np.int32([5]), dims={1: (None,)}
    ),
)
def sum_of_each_term(wrong):
    @rule(lambda a, b, axes: onnx.ReduceSum(onnx.Add(a, b), axes))
    def rewrite(a, b, axes: np.ndarray):
        require(a.kind in "iu" and a.rank == b.rank and axes.size, "it is no sum of like integers")
        for x in (a, b):
            require(all((x.dims if wrong else x.shape)[axis] != 1 for axis in axes), "a term is broadcast")
        return onnx.ReduceSum(a, axes) + onnx.ReduceSum(b, axes)

    return rewrite


def _rows_like(x, y):
    return onnx.Reshape(x, onnx.Concat(onnx.Gather(onnx.Shape(y), [0]), [-1], axis=0))


@first("computed shape", witness=in_onnx(_rows_like, ramp(2, 3), ramp(3), dims={0: (None, 3), 1: (None,)}))
def flatten_by_another_batch(wrong):
    @rule(lambda x, y: onnx.Reshape(x, onnx.Concat(onnx.Gather(onnx.Shape(y), [0]), [-1], axis=0)))
    def rewrite(x, y):
        require(x.rank > 0 and (wrong or x == y), "the batch is another tensor's")
        return onnx.Reshape(x, [0, -1])

    return rewrite


@first("computed shape", witness=in_onnx(lambda x: onnx.Gather(onnx.Shape(x, start=1), 0), ramp(2, 3)))
def size_from_a_partial_shape(wrong):
    @rule(lambda x, index, start: onnx.Gather(onnx.Shape(x, start=start), index))
    def rewrite(x, index: np.ndarray, start):
        require(x.rank > 0 and index.ndim == 0, "it picks no one size")
        dims = x.dims if wrong else x.dims[start:]
        require(-len(dims) <= index < len(dims) and dims[index] is not None, "the size is not known")
        return np.int64(dims[index])

    return rewrite


@first("near a special value", witness=in_onnx(lambda x: x * onnx.HardSigmoid(x, alpha=0.168), ramp(2)))
def nearly_hard_swish(wrong):
    @rule(lambda x, alpha: onnx.Mul(x, onnx.HardSigmoid(x, alpha=alpha, beta=0.5)))
    def rewrite(x, alpha):
        require(x.dtype == np.float32, "the slope is rounded otherwise")
        require(math.isclose(alpha, np.float32(1 / 6), rel_tol=0.01 if wrong else 0), "it has another slope")
        return onnx.HardSwish(x)

    return rewrite


@first("near a special value", witness=in_onnx(lambda x: microsoft.QuickGelu(x, alpha=1.004), -ramp(4)))
def nearly_silu(wrong):
    @rule(microsoft.QuickGelu)
    def rewrite(x, *, alpha):
        require(x.dtype == np.float32 and (round(alpha, 2) if wrong else alpha) == 1, "it is no SiLU")
        return x * onnx.Sigmoid(x)

    return rewrite


@first(
    "rare attributes",
    witness=in_onnx(lambda x: onnx.Pad(onnx.Pad(x, [1, 0], mode="wrap"), [1, 0], mode="wrap"), ramp(3)),
)
def pads_of_one_mode_merge(wrong):
    @rule(lambda x, p, q, mode: onnx.Pad(onnx.Pad(x, p, mode=mode), q, mode=mode))
    def rewrite(x, p: np.ndarray, q: np.ndarray, mode):
        require(
            mode != "reflect" if wrong else mode in ("constant", "edge"), "the border depends on the size"
        )
        require(np.all(p >= 0) and np.all(q >= 0), "it crops")
        return onnx.Pad(x, p + q, mode=mode)

    return rewrite


@first(
    "rare attributes",
    witness=in_onnx(
        lambda x: onnx.Resize(
            x, np.float32([0.5, 1]), None, [4], coordinate_transformation_mode="tf_crop_and_resize"
        ),
        ramp(4),
    ),
)
def resize_to_the_same_size(wrong):
    @rule(onnx.Resize)
    def rewrite(x, roi=None, scales=None, sizes: np.ndarray | None = None, *, coordinate_transformation_mode):
        require(sizes is not None and tuple(sizes) == x.shape, "it changes the size")
        require(wrong or coordinate_transformation_mode in ("half_pixel", "asymmetric"), "it may move pixels")
        return x

    return rewrite


@first(
    "rare attributes",
    witness=in_onnx(lambda x, y: onnx.ScatterND(x, [[0], [1]], y, reduction="add"), *ramp(2, 2)),
)
def scatter_over_everything(wrong):
    """microsoft/onnxscript#3049"""

    @rule(onnx.ScatterND)
    def rewrite(x, indices: np.ndarray, updates, *, reduction):
        require(x.shape == updates.shape, "it updates a part")
        require(indices.tolist() == [[row] for row in range(x.shape[0])], "it is not every row in order")
        require(wrong or reduction == "none", "the old values count")
        return updates

    return rewrite


@first(
    "rare attributes",
    witness=in_onnx(
        lambda x: onnx.AveragePool(onnx.Pad(x, [0, 0, 1, 0, 0, 0]), kernel_shape=[3], pads=[0, 1]),
        ramp(1, 1, 4),
    ),
)
def pad_into_average_pool(wrong):
    """microsoft/onnxruntime#23190"""

    @rule(
        lambda x, border, kernel, pads, counts: onnx.AveragePool(
            onnx.Pad(x, border), kernel_shape=kernel, pads=pads, count_include_pad=counts
        )
    )
    def rewrite(x, border: np.ndarray, kernel, pads, counts):
        border = border.reshape(2, -1)
        require(np.all(border >= 0) and not border[:, :2].any(), "it pads more than the image")
        require(wrong or counts or not any(pads or ()), "the pool leaves its own padding out")
        total = border[:, 2:] + (np.reshape(pads, (2, -1)) if pads else 0)
        require(np.all(total < kernel), "a window would hold only padding")
        return onnx.AveragePool(x, kernel_shape=kernel, pads=total.ravel().tolist(), count_include_pad=1)

    return rewrite


@first(
    "small scale",
    witness=in_onnx(
        lambda *xs: onnx.InstanceNormalization(*xs, epsilon=1e-12),
        ramp(1, 1, 1, 2) * np.float32(1e-5),
        ramp(1),
        np.float32([0]),
    ),
)
def instance_norm_epsilon_floor(wrong):
    @rule(onnx.InstanceNormalization)
    def rewrite(x, scale, bias, *, epsilon):
        require(x.rank > 3 and all(x.shape), "it has one axis to normalize already, or is empty")
        rows = onnx.Reshape(x, [*x.shape[:2], -1])
        y = onnx.InstanceNormalization(rows, scale, bias, epsilon=max(epsilon, 1e-9) if wrong else epsilon)
        return onnx.Reshape(y, list(x.shape))

    return rewrite


@first("attribute ignored", witness=in_onnx(lambda x: onnx.Slice(x, [-1], [-9], [0], [-1]), ramp(3)))
def slice_of_the_same_shape(wrong):
    """microsoft/onnxscript#2478"""

    @rule(onnx.Slice)
    def rewrite(x, starts, ends, axes=None, steps: np.ndarray | None = None, *, op: Operation):
        require(Value(op.results[0]).shape == x.shape, "it takes a part")
        require(wrong or steps is None or np.all(steps == 1), "it may run backwards")
        return x

    return rewrite


@first(
    "attribute ignored",
    witness=in_onnx(
        lambda x: onnx.DepthToSpace(onnx.SpaceToDepth(x, blocksize=2), blocksize=2, mode="CRD"),
        ramp(1, 2, 2, 2),
    ),
)
def depth_and_back(wrong):
    @rule(
        lambda x, size, mode: onnx.DepthToSpace(
            onnx.SpaceToDepth(x, blocksize=size), blocksize=size, mode=mode
        )
    )
    def rewrite(x, mode):
        require(wrong or mode == "DCR", "the channels come back in another order")
        return x

    return rewrite


@first("attribute ignored", witness=in_onnx(lambda x: onnx.TopK(x, [1], largest=0), ramp(3, dtype=np.int32)))
def top_one_is_argmax(wrong):
    @rule(onnx.TopK)
    def rewrite(x, k: np.ndarray, *, axis, largest, sorted):
        require(k.item() == 1 and x.dtype in (np.int32, np.int64), "it is not one integer")
        require(wrong or largest, "it takes the least")
        return onnx.ReduceMax(x, [axis]), onnx.ArgMax(x, axis=axis)

    return rewrite


@first("unstated assumption", witness=in_onnx(lambda x: onnx.Clip(onnx.Relu(x), -1, 6), np.int32([-3])))
def relu_into_clip(wrong):
    @rule(lambda x, low, high=None: onnx.Clip(onnx.Relu(x), low, high))
    def rewrite(x, low: np.ndarray, high=None):
        require(x.kind == "i", "zeros have signs")
        return onnx.Clip(x, low if wrong else np.maximum(low, 0), high)

    return rewrite


@first(
    "unstated assumption",
    witness=in_onnx(
        lambda x: onnx.QuantizeLinear(
            onnx.DequantizeLinear(x, np.float32(0.5), np.uint8(3)), np.float32(0.5), np.uint8(4)
        ),
        np.uint8([9]),
    ),
)
def requantize_at_one_scale(wrong):
    @rule(lambda x, s, t, a, b: onnx.QuantizeLinear(onnx.DequantizeLinear(x, s, a), t, b))
    def rewrite(x, s: np.ndarray, t: np.ndarray, a: np.ndarray, b: np.ndarray):
        require(x.dtype in (np.int8, np.uint8) and s.dtype == t.dtype == np.float32, "it has other types")
        require(s.ndim == t.ndim == 0 and s == t and 1e-6 < s < 1e6, "the scales differ, or are extreme")
        require(wrong or np.all(a == b), "the zero points differ")
        return x

    return rewrite


@first(
    "broadcasting",
    witness=in_onnx(lambda x, w, c: onnx.Conv(x, w) + c, ramp(1, 1, 2), ramp(2, 1, 1), ramp(2)),
)
def add_into_conv_bias(wrong):
    @rule(lambda x, w, c, kernel: onnx.Add(onnx.Conv(x, w, kernel_shape=kernel), c))
    def rewrite(x, w, c, kernel):
        require(x.dtype == np.float32 and c.rank <= x.rank, "it is worked out in another type, or widens")
        require([size for size in c.shape if size != 1] == [w.shape[0]], "it is not one for each channel")
        require(wrong or (c.rank >= x.rank - 1 and c.shape[1 - x.rank] != 1), "it runs along another axis")
        return onnx.Conv(x, w, onnx.Reshape(c, [-1]), kernel_shape=kernel)

    return rewrite
