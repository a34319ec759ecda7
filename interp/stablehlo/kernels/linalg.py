"""Fourier transforms and factorisations: StableHLO's own, and the LAPACK calls that JAX emits on CPU."""

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ....dialects.core.errors import Unsupported
from ....dialects.core.types import Array, DType, Ints, Type
from ...registry import Makes, kernel
from ..custom_calls import custom_call
from .numerics import working_dtype

_FFT = {"FFT": np.fft.fftn, "IFFT": np.fft.ifftn, "RFFT": np.fft.rfftn, "IRFFT": np.fft.irfftn}


@kernel("stablehlo.fft", makes=Makes.FRESH)
def fft(x: Array, *, fft_type: str, fft_length: Ints, result_shape: Ints, result_dtype: DType) -> Array:
    if x.size == 0 or 0 in result_shape:
        return np.zeros(result_shape, result_dtype)
    wide, axes = x.astype(np.result_type(x.dtype, np.float64)), range(-len(fft_length), 0)
    return _FFT[fft_type](wide, fft_length if fft_type == "IRFFT" else None, axes).astype(result_dtype)


def _routine(name: str, like: Array, library: str = "lapack") -> Callable[..., Any]:
    find = getattr(importlib.import_module("scipy.linalg"), f"get_{library}_funcs")
    return find(name, dtype=working_dtype(like.dtype))


def _each_matrix(
    function: Callable[..., Sequence[Any]], shapes: Sequence[tuple[Ints, DType]], *batches: Array
) -> list[Array]:
    """LAPACK takes one matrix at a time. A result that `function` gives as None stays zero."""
    results = [np.zeros(shape, dtype) for shape, dtype in shapes]
    for index in np.ndindex(batches[0].shape[:-2]) if batches[0].size else ():
        operands = (x[index].astype(working_dtype(x.dtype)) for x in batches)
        for result, value in zip(results, function(*operands), strict=True):
            if value is not None:
                result[index] = value
    return results


@kernel("stablehlo.cholesky", makes=Makes.FRESH)
def cholesky(a: Array, *, lower: bool) -> Array:
    def factor(matrix: Array) -> list[Any]:
        triangle, info = _routine("potrf", matrix)(matrix, lower=lower)
        return [np.nan if info else triangle]

    return _each_matrix(factor, [(a.shape, a.dtype)], a)[0]


@kernel("stablehlo.triangular_solve", makes=Makes.FRESH)
def triangular_solve(
    a: Array, b: Array, *, left_side: bool, lower: bool, unit_diagonal: bool, transpose_a: str
) -> Array:
    transpose = ("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT").index(transpose_a)
    solve = partial(
        _routine("trsm", a, "blas"), side=not left_side, lower=lower, trans_a=transpose, diag=unit_diagonal
    )
    return _each_matrix(lambda b, a: [solve(1, a, b)], [(b.shape, b.dtype)], b, a)[0]


_NUMBERS = ("low", "high")


def _targets(real: str, complex: str = "") -> list[str]:
    return [f"lapack_{letter}{name}_ffi" for letter, name in zip("sdcz", [real] * 2 + [complex or real] * 2)]


def _lapack(real: str, complex: str = "") -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a function of one matrix. It gets the routine first; most settings are character codes."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        def batched(
            *operands: Array, result_types: Sequence[Type], backend_config: dict[str, Any]
        ) -> list[Array]:
            routine = _routine(complex if complex and operands[0].dtype.kind == "c" else real, operands[0])
            letters = {name: n if name in _NUMBERS else chr(n) for name, n in backend_config.items()}
            shapes = [(type.shape, type.dtype) for type in result_types]
            return _each_matrix(partial(function, routine, **letters), shapes, *operands)

        custom_call(*_targets(real, complex))(batched)
        return function

    return register


@custom_call(*_targets("trsm"))
def trsm(a: Array, b: Array, *, side: int, uplo: int, trans_x: int, diag: int) -> Array:
    transpose = {"N": "NO_TRANSPOSE", "T": "TRANSPOSE", "C": "ADJOINT"}[chr(trans_x)]
    flags = {"left_side": chr(side) == "L", "lower": chr(uplo) == "L", "unit_diagonal": chr(diag) == "U"}
    return triangular_solve(a, b, transpose_a=transpose, **flags)


@_lapack("potrf")
def potrf(routine: Any, a: Array, *, uplo: str) -> Any:
    return routine(a, lower=uplo == "L", clean=False)


@_lapack("getrf")
def getrf(routine: Any, a: Array) -> Any:
    factors, pivots, info = routine(a)
    return factors, pivots + 1, info


@_lapack("geqrf")
def geqrf(routine: Any, a: Array) -> Any:
    return routine(a)[:2]


@_lapack("geqp3")
def geqp3(routine: Any, a: Array, fixed_columns: Array) -> Any:
    if fixed_columns.any():
        raise Unsupported("SciPy's geqp3 cannot keep columns in front")
    return routine(a)[:3]


@_lapack("orgqr", "ungqr")
def orgqr(routine: Any, reflectors: Array, scales: Array) -> Any:
    return routine(reflectors, scales)[:1]


@_lapack("syevd", "heevd")
def syevd(routine: Any, a: Array, *, mode: str, uplo: str) -> Any:
    values, vectors, info = routine(a, compute_v=mode == "V", lower=uplo == "L")
    return vectors if mode == "V" else None, values, info


@_lapack("gesvd")
@_lapack("gesdd")
def gesdd(routine: Any, a: Array, *, mode: str) -> Any:
    if not np.isfinite(a).all():
        return None, None, None, None, -4  # LAPACK's code for it; some builds never return
    u, values, vt, info = routine(a, compute_uv=mode != "N", full_matrices=mode == "A")
    return (None, values, None, None, info) if mode == "N" else (None, values, u, vt, info)


@_lapack("geev")
def geev(routine: Any, a: Array, *, compute_left: str, compute_right: str) -> Any:
    if not np.isfinite(a).all():
        return *[None] * (3 if a.dtype.kind == "c" else 4), -4
    *values, left, right, info = routine(a, compute_vl=compute_left == "V", compute_vr=compute_right == "V")

    def vectors(packed: Array, job: str) -> Array | None:
        if job != "V" or a.dtype.kind == "c":
            return packed if job == "V" else None
        # A conjugate pair is stored as its real part and its imaginary part, in neighbouring columns.
        whole, first = packed + 0j, np.flatnonzero(values[1] > 0)
        whole[:, first] += 1j * packed[:, first + 1]
        whole[:, first + 1] = whole[:, first].conj()
        return whole

    return *values, vectors(left, compute_left), vectors(right, compute_right), info


@_lapack("gees")
def gees(routine: Any, a: Array, *, mode: str, sort: str) -> Any:
    if sort != "N":
        raise Unsupported("the eigenvalues of a Schur form cannot be sorted")
    if not np.isfinite(a).all():
        return *[None] * (4 if a.dtype.kind == "c" else 5), -5
    form, selected, *values, vectors, _, info = routine(lambda *_: 0, a, compute_v=mode == "V")
    return form, vectors if mode == "V" else None, *values, selected, info


@_lapack("gehrd")
def gehrd(routine: Any, a: Array, *, low: int, high: int) -> Any:
    return routine(a, lo=low - 1, hi=high - 1) if len(a) > 1 else (a, None, 0)


@_lapack("sytrd", "hetrd")
def sytrd(routine: Any, a: Array, *, uplo: str) -> Any:
    return routine(a, lower=uplo == "L")


@custom_call(*_targets("gtsv"))
def gtsv(below: Array, diagonal: Array, above: Array, b: Array) -> list[Array]:
    """JAX pads the outer diagonals to the length of the main one, and reads only the last two results."""

    def solve(b: Array, below: Array, diagonal: Array, above: Array) -> Any:
        if len(b) == 1:
            return b / diagonal, diagonal[0] == 0
        return _routine("gtsv", b)(below[1:], diagonal, above[:-1], b)[-2:]

    shapes = [(b.shape, b.dtype), (b.shape[:-2], np.dtype(np.int32))]
    return [below, diagonal, above, *_each_matrix(solve, shapes, b, below, diagonal, above)]
