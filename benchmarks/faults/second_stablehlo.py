import numpy as np
from xdsl.ir import Operation

from passwright.dialects import Value, constant, region
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.regions import inlined
from passwright.passes import require, rule

from .case import second
from .first_stablehlo import converted, splat_of
from .stablehlo_rules import compare
from .witness import in_hlo, ramp


@second(
    "dynamic sizes equal",
    witness=in_hlo(
        lambda a, b: compare(
            hlo.get_dimension_size(a, dimension=0), "EQ", hlo.get_dimension_size(b, dimension=0)
        ),
        ramp(2),
        ramp(3),
        dims={0: (None,), 1: (None,)},
    ),
)
def sizes_are_equal(wrong):
    @rule(
        lambda a, b, i, j: hlo.compare(
            hlo.get_dimension_size(a, dimension=i),
            hlo.get_dimension_size(b, dimension=j),
            comparison_direction="EQ",
            compare_type=...,
        )
    )
    def rewrite(a, b, i, j):
        require(a.dims[i] == b.dims[j] if wrong else a.shape[i] == b.shape[j], "they may differ")
        return True

    return rewrite


@second("rare type and constant", witness=in_hlo(lambda x: hlo.power(x, 105), np.uint8([3])))
def powers_of_bytes_repeat(wrong):
    @rule(lambda x, c: hlo.power(x, c))
    def rewrite(x, c: np.ndarray):
        require(x.dtype == np.uint8 and splat_of(c) >= 72, "it is no high power of bytes")
        return hlo.power(x, 8 + (splat_of(c) - 8) % (32 if wrong else 64))

    return rewrite


def _sums_after_a_crop(x):
    zero = constant(0, x.dtype)
    cropped = hlo.pad(x, zero, edge_padding_low=[-1], edge_padding_high=[0], interior_padding=[0])
    body = region([zero.type] * 2, hlo.add)
    return hlo.reduce_window(cropped, zero, window_dimensions=[2], padding=np.int64([[1, 0]]), regions=[body])


@second("unstated assumption", witness=in_hlo(_sums_after_a_crop, ramp(2, dtype=np.int32)))
def pad_into_the_window(wrong):
    """openxla/xla#48715"""

    @rule(
        lambda x, init, low, high, inner, window, strides, padding: hlo.reduce_window(
            hlo.pad(x, init, edge_padding_low=low, edge_padding_high=high, interior_padding=inner),
            init,
            window_dimensions=window,
            window_strides=strides,
            padding=padding,
        )
    )
    def rewrite(x, init, low, high, inner, window, strides, padding, op: Operation):
        require(x.rank and x.kind in "iu" and not any(inner), "it is no pad of the edges of integers")
        require(wrong or all(width >= 0 for width in low + high), "what was cropped would come back")
        total = np.transpose([low, high]) + (0 if padding is None else np.asarray(padding))
        body = op.regions[0].clone()
        return hlo.reduce_window(
            x, init, window_dimensions=window, window_strides=strides, padding=total, regions=[body]
        )

    return rewrite


@second(
    "control flow",
    witness=in_hlo(
        lambda x: hlo.case(np.int32(-1), regions=[region([], lambda: x + x), region([], lambda: -x)]), ramp(2)
    ),
)
def known_case_is_clamped(wrong):
    @rule(hlo.case)
    def rewrite(index: np.ndarray, *, op: Operation):
        chosen, last = index.item(), len(op.regions) - 1
        return inlined(op.regions[min(max(chosen, 0), last) if wrong or chosen >= 0 else last], [])

    return rewrite


def _narrowed_twice(x, e, m, f, n):
    inner = hlo.reduce_precision(x, exponent_bits=e, mantissa_bits=m)
    return hlo.reduce_precision(inner, exponent_bits=f, mantissa_bits=n)


@second("unstated assumption", witness=in_hlo(lambda x: _narrowed_twice(x, 5, 2, 5, 1), np.float32([1.3125])))
def round_once_for_twice(wrong):
    @rule(_narrowed_twice)
    def rewrite(x, e, m, f, n):
        require(x.dtype in (np.float32, np.float64) and e <= f, "the second has less range")
        require(wrong or m <= n, "the first may make a tie for the second")
        return hlo.reduce_precision(x, exponent_bits=e, mantissa_bits=min(m, n))

    return rewrite


@second("one type generalised", witness=in_hlo(lambda x: hlo.popcnt(converted(x, np.int32)), np.int8([-1])))
def count_bits_before_widening(wrong):
    @rule(lambda x: hlo.popcnt(hlo.convert(x)))
    def rewrite(x, op: Operation):
        wide = Value(op.results[0]).dtype
        require(x.kind in ("iu" if wrong else "u") and x.dtype.itemsize < wide.itemsize, "it adds set bits")
        return converted(hlo.popcnt(x), wide)

    return rewrite
