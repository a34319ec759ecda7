"""`dot_general` on BLAS."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, DType, Ints, kind_of, view
from ...registry import Kernel, Makes, binder, for_shapes
from .conversion import cast
from .numerics import LARGE, working_dtype
from .summation import LONG_SUM

_EXACT_IN_FLOAT = 1 << 24


def _largest(x: Array) -> int:
    return max(-int(x.min(initial=0)), int(x.max(initial=0)))


class IntegerWeights(NamedTuple):
    """The right side of a product of integers."""

    numbers: Array
    shape: Ints
    largest_sum: float
    """Of the magnitudes that go into one result."""

    @classmethod
    def of(cls, summed_axes: Iterable[int], weights: Array) -> "IntegerWeights":
        """For constant ones, which are then converted and measured only once."""
        weights = np.asarray(cast(weights, working_dtype(weights.dtype)))
        largest_sum = float(np.abs(weights, dtype=np.float64).sum(tuple(summed_axes)).max(initial=0))
        numbers = weights.astype(np.float32) if largest_sum < _EXACT_IN_FLOAT else weights
        return cls(numbers, weights.shape, largest_sum)


def on_blas(product: Kernel, operands: tuple[DType, DType], result: DType, terms: int) -> Kernel:
    """Make a sum of `terms` products, written for BLAS's dtypes, serve any dtypes."""
    if operands == (result, result) and result.kind in "fc" and result == working_dtype(result):
        return product
    if {kind_of(dtype) for dtype in (*operands, result)} & {"f", "c"}:
        wide = np.result_type(*(working_dtype(dtype) for dtype in (*operands, result)), np.float32)
        wide = working_dtype(result) if all(kind_of(dtype) in "biu" for dtype in operands) else wide
        return lambda a, b: cast(product(cast(a, wide), cast(b, wide)), result)

    def integers(a: Array, b: Array | IntegerWeights) -> Array:
        a = cast(a, working_dtype(a.dtype))
        if not isinstance(b, IntegerWeights):
            b = cast(b, working_dtype(b.dtype))
            b = IntegerWeights(b, b.shape, terms * _largest(b))
        # Floats are exact while no partial sum can outgrow their mantissa.
        bound = _largest(a) * b.largest_sum
        exact = np.float32 if bound < _EXACT_IN_FLOAT else np.float64 if bound < 1 << 53 else np.int64
        sums = product(a.astype(exact), b.numbers.astype(exact, copy=False))
        return cast(sums.astype(np.int32 if bound < 1 << 31 else np.int64), result)

    return integers


def _arranger(shape: Ints, order: Ints, target: Ints) -> Callable[[Array], Array] | None:
    if order != tuple(range(len(shape))):
        return lambda x: x.transpose(order).reshape(target)
    return None if shape == target else lambda x: x.reshape(target)


def _term_by_term(a: Array, b: Array) -> Array:
    """BLAS sums the four real products of complex numbers apart, which cancels worse."""
    return np.einsum("...ij,...jk->...ik", a, b)


def _with_plain_vectors(a: Array, b: Array) -> Array:
    """NumPy keeps a broadcast or reversed vector from BLAS, and then adds one product at a time."""
    return np.matmul(*(np.ascontiguousarray(x) if x.ndim == 1 else x for x in (a, b)))


@binder("stablehlo.dot_general", makes=Makes.FRESH)
def bind_dot_general(op: Operation) -> Kernel:
    attributes = attributes_of(op)
    lhs, rhs, result = (view(value.type) for value in (*op.operands, op.results[0]))
    lhs_batch, rhs_batch, lhs_inner, rhs_inner = (
        tuple(attributes[f"{side}_{role}_dimensions"] or ())
        for role in ("batching", "contracting")
        for side in ("lhs", "rhs")
    )
    lhs_outer = tuple(axis for axis in range(lhs.rank) if axis not in lhs_batch + lhs_inner)
    rhs_outer = tuple(axis for axis in range(rhs.rank) if axis not in rhs_batch + rhs_inner)
    left_order, right_order = lhs_batch + lhs_outer + lhs_inner, rhs_batch + rhs_inner + rhs_outer
    dtypes, dtype, is_complex = (lhs.dtype, rhs.dtype), result.dtype, result.kind == "c"

    def make(first: Ints, second: Ints) -> Kernel:
        batch, outer = [first[axis] for axis in lhs_batch], [first[axis] for axis in lhs_outer]
        terms, others = math.prod([first[axis] for axis in lhs_inner]), [second[axis] for axis in rhs_outer]
        rows = [math.prod(outer)] if outer or batch else []
        columns = [math.prod(others)] if others or batch else []
        left = _arranger(first, left_order, (*batch, *rows, terms))
        right = _arranger(second, right_order, (*batch, terms, *columns))
        shape = batch + outer + others
        matmul = (
            _term_by_term
            if is_complex and rows and columns and terms * math.prod(shape) < LARGE
            else _with_plain_vectors
            if terms > LONG_SUM and not (rows and columns)
            else np.matmul
        )

        def product(a: Array, b: Array) -> Array:
            return matmul(left(a) if left else a, right(b) if right else b).reshape(shape)

        is_plain = left is None and right is None and shape == batch + rows + columns
        return on_blas(matmul if is_plain else product, dtypes, dtype, terms)

    return for_shapes(op.operands, make)
