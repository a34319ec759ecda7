import numpy as np
from xdsl.ir import Operation

from passwright.dialects import Value, constant, tensor
from passwright.dialects import stablehlo as hlo
from passwright.passes import require, rule

from .case import first
from .stablehlo_rules import compare
from .witness import in_hlo, ramp


def converted(x, dtype):
    return hlo.convert(x, result=x.type.with_element(dtype))


def splat_of(c):
    require(c.size > 0 and np.all(c == c.flat[0]), "the constant is no splat")
    return c.flat[0].item()


def sliced(x, start, limit, strides=None):
    return hlo.slice(x, start_indices=start, limit_indices=limit, strides=strides or [1] * len(start))


@first(
    "size threshold",
    witness=in_hlo(lambda a, b: a @ b, ramp(1, 65, dtype=np.int32), ramp(65, 1, dtype=np.int32)),
)
def long_product_in_halves(wrong):
    @rule(lambda a, b: hlo.dot_general(a, b, lhs_contracting_dimensions=[1], rhs_contracting_dimensions=[0]))
    def rewrite(a, b):
        require(
            a.rank == b.rank == 2 and a.kind in "iu" and a.dtype == b.dtype, "they are no integer matrices"
        )
        (rows, depth), columns = a.shape, b.shape[1]
        require(depth > 64, "it is short enough")
        half = depth // 2
        spans = (0, half), (half, 2 * half if wrong else depth)
        low, high = (sliced(a, [0, i], [rows, j]) @ sliced(b, [i, 0], [j, columns]) for i, j in spans)
        return low + high

    return rewrite


@first(
    "high rank",
    witness=in_hlo(
        lambda x: hlo.reverse(hlo.reverse(x, dimensions=[0]), dimensions=[4]), ramp(1, 1, 1, 1, 2)
    ),
)
def reverses_merge(wrong):
    @rule(lambda x, p, q: hlo.reverse(hlo.reverse(x, dimensions=p), dimensions=q))
    def rewrite(x, p, q):
        axes = range(4 if wrong else x.rank)
        return hlo.reverse(x, dimensions=[axis for axis in axes if (axis in p) != (axis in q)])

    return rewrite


@first("long axis", witness=in_hlo(lambda: hlo.iota(iota_dimension=0, result=tensor([300], np.int32))))
def iota_in_bytes(wrong):
    @rule(hlo.iota)
    def rewrite(*, iota_dimension, op: Operation):
        result = Value(op.results[0])
        require(result.dtype in (np.int32, np.int64), "it is narrow already")
        require(wrong or result.shape[iota_dimension] <= np.iinfo(np.uint8).max, "it counts too far")
        narrow = hlo.iota(iota_dimension=iota_dimension, result=result.type.with_element(np.uint8))
        return converted(narrow, result.dtype)

    return rewrite


@first(
    "dynamic sizes equal",
    witness=in_hlo(
        lambda x, shape: hlo.dynamic_broadcast_in_dim(x, shape, broadcast_dimensions=[0], result=x.type),
        ramp(1),
        [3],
        dims={0: (None,)},
    ),
)
def broadcast_to_the_same_type(wrong):
    @rule(lambda x, shape, axes: hlo.dynamic_broadcast_in_dim(x, shape, broadcast_dimensions=axes))
    def rewrite(x, axes, op: Operation):
        require(op.results[0].type == x.ssa.type and axes == tuple(range(x.rank)), "it changes the type")
        require(wrong or x.type.is_static, "a dynamic axis may grow")
        return x

    return rewrite


@first("rare type and constant", witness=in_hlo(lambda x: x / 7, np.uint16([65533])))
def divide_by_a_magic_number(wrong):
    @rule(lambda x, c: hlo.divide(x, c))
    def rewrite(x, c: np.ndarray):
        require(x.dtype == np.uint16, "the product needs more bits")
        divisor = splat_of(c)
        require(divisor > 2 and divisor & (divisor - 1), "a shift will do")
        shift = 16 if wrong else 32
        product = converted(x, np.uint64) * -(-(1 << shift) // divisor)
        return converted(hlo.shift_right_logical(product, shift), np.uint16)

    return rewrite


@first("rare type and constant", witness=in_hlo(lambda x: hlo.remainder(x, 8), np.int8([-3])))
def remainder_by_a_mask(wrong):
    @rule(lambda x, c: hlo.remainder(x, c))
    def rewrite(x, c: np.ndarray):
        require(x.dtype == np.int8, "only bytes divide slowly")
        divisor = splat_of(c)
        require(divisor >= 8 and divisor.bit_count() == 1, "it is no large power of two")
        low = x & (divisor - 1)
        return low if wrong else hlo.select((x < 0) & (low > 0), low - divisor, low)

    return rewrite


@first("small scale", witness=in_hlo(hlo.sign, np.float32([1e-7])))
def sign_by_a_steep_ramp(wrong):
    @rule(hlo.sign)
    def rewrite(x):
        require(x.dtype == np.float32, "it is another type")
        if wrong:
            return hlo.minimum(hlo.maximum(x * 1e6, -1), 1)
        return hlo.select(
            x > 0, hlo.minimum(x * np.inf, 1), hlo.select(x < 0, hlo.maximum(x * np.inf, -1), x)
        )

    return rewrite


@first(
    "several values at once",
    witness=in_hlo(
        lambda x: hlo.concatenate(sliced(x, [0], [3], [2]), sliced(x, [3], [5], [2]), dimension=0), ramp(5)
    ),
)
def neighbouring_slices_join(wrong):
    @rule(
        lambda x, a, b, c, d, strides, axis: hlo.concatenate(
            hlo.slice(x, start_indices=a, limit_indices=b, strides=strides),
            hlo.slice(x, start_indices=c, limit_indices=d, strides=strides),
            dimension=axis,
        )
    )
    def rewrite(x, a, b, c, d, strides, axis):
        others = [other for other in range(x.rank) if other != axis]
        require(b[axis] == c[axis] and all((a[i], b[i]) == (c[i], d[i]) for i in others), "they do not meet")
        require(wrong or strides[axis] == 1, "the second may be out of step")
        return sliced(x, a, d, strides)

    return rewrite


@first("unstated assumption", witness=in_hlo(lambda x: hlo.minimum(x / (c := constant([4])) * c, x), [-5]))
def rounding_down_is_less(wrong):
    """As in the review of apache/tvm#16679, it takes an index to be positive."""

    @rule(lambda x, c: hlo.minimum(hlo.multiply(hlo.divide(x, c), c), x))
    def rewrite(x, c: np.ndarray):
        require(x.kind in ("iu" if wrong else "u") and np.all(c > 0), "the division does not round down")
        return x / c * c

    return rewrite


@first(
    "unstated assumption",
    witness=in_hlo(lambda x: hlo.dynamic_slice(x, np.int32(3), slice_sizes=[2]), ramp(4)),
)
def slice_at_known_starts(wrong):
    @rule(hlo.dynamic_slice)
    def rewrite(x, *starts: np.ndarray, slice_sizes):
        room = [whole - part for whole, part in zip(x.shape, slice_sizes)]
        fitted = [
            int(i) % (most + 1) if wrong else min(max(int(i), 0), most) for i, most in zip(starts, room)
        ]
        return sliced(x, fitted, [start + size for start, size in zip(fitted, slice_sizes)])

    return rewrite


def _padded(x, value, low, high):
    return hlo.pad(x, value, edge_padding_low=low, edge_padding_high=high, interior_padding=[0] * len(low))


@first(
    "unstated assumption",
    witness=in_hlo(lambda x, v: _padded(_padded(x, v, [-1], [0]), v, [1], [0]), ramp(3), np.float32(0)),
)
def edge_pads_add_up(wrong):
    @rule(
        lambda x, value, a, b, c, d, inner: hlo.pad(
            hlo.pad(x, value, edge_padding_low=a, edge_padding_high=b, interior_padding=inner),
            value,
            edge_padding_low=c,
            edge_padding_high=d,
            interior_padding=inner,
        )
    )
    def rewrite(x, value, a, b, c, d, inner):
        require(not any(inner), "it pads between elements")
        require(wrong or all(width >= 0 for width in a + b), "what was cropped would come back")
        return _padded(x, value, [i + j for i, j in zip(a, c)], [i + j for i, j in zip(b, d)])

    return rewrite


@first("overflow", witness=in_hlo(lambda x: compare(x + 1, "LT", 5), np.int8([127])))
def offset_across_a_comparison(wrong):
    @rule(lambda x, a, b, way: hlo.compare(hlo.add(x, a), b, comparison_direction=way, compare_type=...))
    def rewrite(x, a: np.ndarray, b: np.ndarray, way):
        require(x.dtype in (np.int8, np.int16, np.int32, np.int64), "it is no signed integer")
        require(wrong or way in ("EQ", "NE"), "the sum may wrap")
        return compare(x, way, np.asarray(np.subtract(b, a)))

    return rewrite


@first("overflow", witness=in_hlo(lambda x: hlo.shift_left(hlo.shift_left(x, 20), 20), np.uint32([1])))
def shifts_add_up(wrong):
    @rule(lambda x, a, b: hlo.shift_left(hlo.shift_left(x, a), b))
    def rewrite(x, a: np.ndarray, b: np.ndarray):
        require(x.dtype in (np.int32, np.uint32), "it is no word")
        require(np.all((a >= 0) & (a < 32) & (b >= 0) & (b < 32)), "a shift is out of range")
        require(wrong or np.all(a + b < 32), "every bit is shifted out")
        return hlo.shift_left(x, np.asarray((a + b) & 31))

    return rewrite


@first(
    "attribute ignored",
    witness=in_hlo(
        lambda x: hlo.broadcast_in_dim(x, broadcast_dimensions=[1, 0], result=tensor([3, 2], x.dtype)),
        ramp(2, 3),
    ),
)
def broadcast_is_a_reshape(wrong):
    @rule(hlo.broadcast_in_dim)
    def rewrite(x, *, broadcast_dimensions, op: Operation):
        result = Value(op.results[0]).type
        require(result.size == x.type.size, "it repeats elements")
        require(wrong or list(broadcast_dimensions) == sorted(broadcast_dimensions), "it transposes")
        return hlo.reshape(x, result=result)

    return rewrite
