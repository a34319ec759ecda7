"""How to draw products, convolutions, transforms and normalisations."""

from collections.abc import Sequence
from string import ascii_lowercase

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.types import Ints, tensor
from ...draw.draft import Draft, generates
from ...draw.shapes import before_transpose

_NARROWER = {
    "float32": ("f2", ml_dtypes.bfloat16),
    "float64": ("f4",),
    "int32": ("i1", "i2"),
    "int64": ("i4",),
}


def _factor_dtype(d: Draft) -> DTypeLike:
    """A product may have a wider type than its factors."""
    return d.pick((d.dtype,) * 5 + _NARROWER.get(d.dtype.name, ()) * d.is_free)


def _precision(d: Draft) -> None:
    d.attribute("precision_config", (None, None, None, ("HIGHEST", "HIGHEST")))


@generates(hlo.dot_general, ranks=range(4), fits=True)
def dot_general(d: Draft) -> Sequence[Value]:
    batch, dtype = min(d.pick((0, 0, 0, 1, 1, 2)), d.rank), _factor_dtype(d)
    rows = d.pick([(d.rank - batch + 1) // 2, *range(d.rank - batch + 1)])
    shared = d.shape[:batch] + d.sizes(d.pick((1, 1, 1, 0, 2)))
    for side, outer in {"lhs": d.shape[batch : batch + rows], "rhs": d.shape[batch + rows :]}.items():
        rank = len(shared) + len(outer)
        first, last = range(len(shared)), [*range(batch), *range(batch + len(outer), rank)]
        usual = (first, last) if side == "rhs" else (last, first)
        axes = list(d.pick((*usual, d.permutation(rank)[: len(shared)])))
        d.operand(
            before_transpose(shared + outer, [*axes, *(a for a in range(rank) if a not in axes)]), dtype
        )
        d.set(**{f"{side}_batching_dimensions": axes[:batch], f"{side}_contracting_dimensions": axes[batch:]})
    _precision(d)
    return d.build() if dtype is d.dtype else d.build(result=tensor(d.shape, d.dtype))


@generates(hlo.dot, ranks=range(3), fits=True)
def dot(d: Draft) -> None:
    rows, inner = d.rank // 2 if d.flag() else (d.rank + 1) // 2, d.size()
    d.operand((*d.shape[:rows], inner))
    d.operand((inner, *d.shape[rows:]))
    _precision(d)


def padding(d: Draft, rank: int) -> list[tuple[int, int]]:
    return [(d.pick((0, 1, 0, 1, 2, -1)), d.pick((0, 1, 0, 1, 2, -1))) for _ in range(rank)]


@generates(hlo.convolution, hlo.dynamic_conv, kinds="iufc", ranks=range(2, 5))
def convolution(d: Draft) -> None:
    space, groups = d.rank - 2, d.pick((1, 1, 2))
    feature_groups, batch_groups = d.pick(((groups, 1), (groups, 1), (1, groups)))
    channels = d.size(1)
    image = (d.size(1) * batch_groups, channels * feature_groups, *(d.size() + 2 for _ in range(space)))
    weights = (d.size(1) * groups, channels, *(d.between(1, 2) for _ in range(space)))
    roles = {
        "input": ("batch", "feature"),
        "kernel": ("output_feature", "input_feature"),
        "output": ("batch", "feature"),
    }
    for (side, names), shape in zip(roles.items(), (image, weights, None)):
        axes = d.pick([tuple(range(d.rank)), (0, d.rank - 1, *range(1, d.rank - 1)), d.permutation(d.rank)])
        d.set(**{f"{side}_{name}_dimension": axis for name, axis in zip(names, axes)})
        d.set(**{f"{side}_spatial_dimensions": axes[2:]})
        if shape:
            d.operand(before_transpose(shape, axes))
    for name in ("window_strides", "lhs_dilation", "rhs_dilation"):
        d.attribute(name, [None, [d.between(1, 2) for _ in range(space)]])
    d.attribute("window_reversal", [None, None, [d.flag() for _ in range(space)]])
    pairs = np.reshape(padding(d, space), (space, 2)).astype(np.int64)
    d.attribute("padding", [None, pairs]) if d.op is hlo.convolution else d.constant(pairs)
    _precision(d)
    d.set(feature_group_count=feature_groups, batch_group_count=batch_groups)


@generates(hlo.fft, dtypes=["complex64", "float32", "complex128", "float64"], ranks=range(1, 4))
def fft(d: Draft) -> None:
    kind = d.attribute("fft_type", ("FFT", "IFFT", "RFFT") if d.kind == "c" else ("IRFFT",))
    shape = (*d.shape[:-1], d.shape[-1] + d.between(0, 3))
    if kind == "IRFFT":
        d.operand((*shape[:-1], shape[-1] // 2 + (shape[-1] > 0)), f"c{2 * d.dtype.itemsize}")
    else:
        d.operand(shape, np.finfo(d.dtype).dtype if kind == "RFFT" else None)
    d.set(fft_length=shape[-d.between(1, d.rank) :])


def _well_conditioned(d: Draft, batch: Ints, size: int) -> None:
    """Either triangle is that of a positive definite matrix, and they differ."""
    rng, shape = np.random.default_rng(d.between(0, 99)), (*batch, size, size)
    imaginary = 1j * rng.uniform(-0.5, 0.5, shape) * (1 - np.eye(size)) if d.kind == "c" else 0
    d.constant(rng.uniform(-0.5, 0.5, shape) + imaginary + (size + 1) * np.eye(size), d.dtype)


_LAPACK = ("float32", "float64", "complex64", "complex128")


@generates(hlo.cholesky, dtypes=_LAPACK, ranks=range(2, 5))
def cholesky(d: Draft) -> None:
    _well_conditioned(d, d.shape[:-2], d.shape[-1])
    d.attribute("lower", (True, False))


@generates(hlo.triangular_solve, dtypes=_LAPACK, ranks=range(2, 5), fits=True)
def triangular_solve(d: Draft) -> None:
    _well_conditioned(d, d.shape[:-2], d.shape[-2 if d.attribute("left_side", (True, False)) else -1])
    d.operand(d.shape)
    d.attribute("lower", (True, False))
    d.attribute("unit_diagonal", (False, True))
    d.attribute("transpose_a", ("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"))


@generates(hlo.batch_norm_inference, kinds="f", ranks=range(1, 5), fits=True)
def batch_norm_inference(d: Draft) -> None:
    shape = d.lead().shape
    features = shape[d.attribute("feature_index", range(len(shape)))]
    for within in (None, None, None, (0.0, 2.0)):
        d.operand([features], within=within)
    d.attribute("epsilon", (1e-5, 0.1))


@generates(hlo.batch_norm_training, kinds="f", ranks=range(1, 5), fits=True)
def batch_norm_training(d: Draft) -> None:
    shape = d.lead().shape
    features = shape[d.attribute("feature_index", range(len(shape)))]
    for _ in range(2):
        d.operand([features])
    d.attribute("epsilon", (0.1, 1.0))


@generates(hlo.batch_norm_grad, kinds="f", ranks=range(1, 5), fits=True)
def batch_norm_grad(d: Draft) -> None:
    shape = d.lead().shape
    features = shape[d.attribute("feature_index", range(len(shape)))]
    for within in (None, None, (0.0, 2.0)):
        d.operand([features], within=within)
    d.operand(shape)
    d.attribute("epsilon", (0.1, 1.0))


@generates(hlo.einsum, hlo.unary_einsum, kinds="iuf", ranks=range(4), fits=True)
def einsum(d: Draft) -> Sequence[Value]:
    output = ascii_lowercase[: d.rank]
    sizes = dict(zip(output + "z", (*d.shape, d.size())))
    split = d.between(0, d.rank)
    sides = [output[:split], output[d.between(0, split) :]] if d.op is hlo.einsum else [output]
    terms = ["".join((side + "z")[axis] for axis in d.permutation(len(side) + 1)) for side in sides]
    for term in terms:
        d.operand([sizes[label] for label in term])
    d.set(einsum_config=f"{','.join(terms)}->{output}")
    return d.build(result=tensor(d.shape, d.dtype))


@generates(hlo.chlo.ragged_dot, kinds="if", ranks=(2, 3), fits=True)
def ragged_dot(d: Draft) -> None:
    """What is ragged is the rows, the contracted axis, or the batch."""
    mode = d.pick(("rows", "inner", "batch")[: 1 if d.rank == 2 else 3])
    batch, (rows, columns), inner = d.shape[: -2 * (mode != "inner")], d.shape[-2:], d.size()
    groups = d.shape[0] if mode == "inner" else d.between(1, 3)
    first, shape = int(mode == "rows"), d.operand((*batch, rows, inner)).shape
    d.operand((*[groups] * first, *batch, inner, columns))
    axis = {"rows": len(batch), "inner": 1, "batch": 0}[mode]
    ends = sorted(d.between(0, shape[axis]) for _ in range(groups))
    sizes = np.diff([0, *ends[:-1], shape[axis]] if mode == "batch" else [0, *ends])
    d.constant(np.broadcast_to(sizes, (*batch[:first], groups)), np.int32)
    d.set(lhs_batching_dimensions=range(len(batch)), rhs_batching_dimensions=range(first, first + len(batch)))
    d.set(lhs_contracting_dimensions=[len(batch) + 1], rhs_contracting_dimensions=[first + len(batch)])
    d.set(lhs_ragged_dimensions=[axis], rhs_group_dimensions=range(first))
