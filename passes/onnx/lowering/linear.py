"""Matrix products."""

import re
from collections import Counter

import numpy as np

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.dim import bounds, is_same
from ....dialects.core.equations import Labels, labels_at_rank, terms_of
from ....dialects.core.errors import check, require
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, compare, iota, matmul, reduce, where, widened
from .control import scan
from .conversion import quantized


@rule(onnx.MatMul)
def lower_matmul(a: Value, b: Value) -> Value:
    return matmul(a, b)


@rule(onnx.Gemm)
def lower_gemm(
    a: Value, b: Value, c: Value | None = None, *, alpha: float, beta: float, transA: int, transB: int
) -> Value:
    is_exact = a.kind == "f" or (alpha.is_integer() and beta.is_integer())
    y = hlo.dot_general(
        widened(a),
        widened(b),
        lhs_contracting_dimensions=[max(a.rank - 2, 0) if transA else a.rank - 1],
        rhs_contracting_dimensions=[1 if transB else 0],
    )
    y = y if is_exact else cast(y, np.float64)
    y = y if alpha == 1 else y * alpha
    if c is not None and beta != 0:
        addend = cast(c, y.dtype)
        y += arrays.broadcast_to(addend if beta == 1 else addend * beta, y.shape)
    return cast(y, a.dtype)


def _by_row(parameter: Value) -> Value:
    return (
        arrays.expand_dims(parameter, 1)
        if parameter.rank == 1 and bounds(parameter.type.size)[1] > 1
        else _by_column(parameter)
    )


def _by_column(parameter: Value) -> Value:
    return arrays.reshape(parameter, []) if is_same(parameter.type.size, 1) else parameter


@rule(onnx.MatMulInteger)
def lower_matmul_integer(
    a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    a, b = cast(a, np.int32), cast(b, np.int32)
    a = a if a_zero is None else a - _by_row(cast(a_zero, np.int32))
    return matmul(a, b if b_zero is None else b - _by_column(cast(b_zero, np.int32)))


@rule(onnx.QLinearMatMul)
def lower_qlinear_matmul(*operands: Value) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = operands
    require("f" not in (a.kind, b.kind, y_zero.kind), "8-bit floats are not supported")
    factor = _by_row(a_scale) * _by_column(b_scale) / _by_row(y_scale)
    scaled = cast(lower_matmul_integer(a, b, a_zero, b_zero), np.float32) * cast(factor, np.float32)
    return quantized(scaled, _by_row(y_zero), y_zero.dtype)


def _labels(term: str, rank: int) -> Labels:
    labels = labels_at_rank(term, rank)
    check(re.fullmatch("[a-zA-Z]*", term.replace("...", "", 1)) and len(labels) == rank, f"'{term}' is wrong")
    return labels


@rule(onnx.Einsum)
def lower_einsum(*operands: Value, equation: str) -> Value:
    given, result = terms_of(equation)
    check(len(given) == len(operands), "its equation does not have a term for each operand")
    terms = [_labels(term, x.rank) for term, x in zip(given, operands)]
    counts = Counter(label for term in terms for label in term)
    if result is None:
        result = "..." + "".join(
            sorted(label for label, count in counts.items() if isinstance(label, str) and count == 1)
        )
    hidden = sum(isinstance(label, int) for label in counts)
    check("..." in result or not hidden, "its result lacks the operands' ellipsis")
    output = _labels(result, len(result.replace("...", "")) + hidden)
    check(all(label in counts for label in output), "its result has a label that no operand has")
    factors = arrays.stretched(list(map(widened, operands)), terms, letters=True)
    return cast(arrays.einsum(factors, terms, output), operands[0].dtype)


@rule(onnx.Det)
def lower_det(x: Value) -> Value:
    """Gaussian elimination with partial pivoting."""
    size = x.shape[-1]
    rows, columns = iota((size, 1), 0), iota((size,), 0)

    def pick(matrix: Value, chosen: Value, axis: int) -> Value:
        return reduce(hlo.add, where(chosen, matrix, 0), axis, keepdims=True)

    def eliminate(matrix: Value, product: Value, step: Value) -> list[Value]:
        is_column, is_row = compare(columns, "EQ", step), compare(rows, "EQ", step)
        candidates = where(rows >= step, hlo.abs(pick(matrix, is_column, -1)), -1)
        best = arrays.expand_dims(arrays.arg_extreme(candidates, -2, highest=True), -1)
        pivot_row = pick(matrix, is_best := compare(rows, "EQ", best), -2)
        matrix, pivot = where(is_best, pick(matrix, is_row, -2), matrix), pick(pivot_row, is_column, -1)
        factors = where(compare(pivot, "EQ", 0), 0, pick(matrix, is_column, -1) / pivot)
        return [matrix - factors * pivot_row, product * where(compare(best, "EQ", step), pivot, -pivot)]

    wide = widened(x)
    _, product = scan(eliminate, [wide, arrays.full((*x.shape[:-2], 1, 1), 1, wide.dtype)], [columns])
    return cast(arrays.reshape(product, x.shape[:-2]), x.dtype)
