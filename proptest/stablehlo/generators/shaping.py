"""How to draw the ops that move elements."""

from collections.abc import Sequence

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.types import tensor
from ...draw.draft import Draft, generates
from ...draw.shapes import before_transpose, parts, replaced, same_size


def index_dtype(d: Draft) -> str:
    return d.pick(("i4", "i4", "i4", "i8", "u4", "u8", "i1", "u1"))


@generates(hlo.iota, kinds="iufc", ranks=range(1, 5), fits=True)
def iota(d: Draft) -> Sequence[Value]:
    d.attribute("iota_dimension", range(d.rank))
    return d.build(result=tensor(d.shape, d.dtype))


@generates(hlo.get_dimension_size, dtypes=["int32"], ranks=range(1, 5))
def get_dimension_size(d: Draft) -> None:
    d.attribute("dimension", range(d.lead(d.any_dtype()).rank))


@generates(hlo.broadcast_in_dim, fits=True, is_static=True)
def broadcast_in_dim(d: Draft) -> Sequence[Value]:
    axes = d.attribute(
        "broadcast_dimensions", [d.permutation(d.rank)[: d.between(0, d.rank)], d.axes(d.rank)]
    )
    d.operand([d.pick((d.shape[axis], d.shape[axis], 1)) for axis in axes if axis < d.rank])
    return d.build(result=tensor(d.shape, d.dtype))


@generates(hlo.broadcast, ranks=range(1, 5), fits=True)
def broadcast(d: Draft) -> None:
    d.operand(d.shape[len(d.attribute("broadcast_sizes", [d.shape[:1], d.shape[:2]])) :])


@generates(hlo.reshape, fits=True, is_static=True)
def reshape(d: Draft) -> Sequence[Value]:
    d.operand(same_size(d, d.shape))
    return d.build(result=tensor(d.shape, d.dtype))


@generates(hlo.transpose, fits=True)
def transpose(d: Draft) -> None:
    d.operand(before_transpose(d.shape, d.attribute("permutation", [d.permutation(d.rank)])))


@generates(hlo.reverse, fits=True)
def reverse(d: Draft) -> None:
    d.attribute("dimensions", [d.axes(d.lead().rank)])


@generates(hlo.concatenate, ranks=range(1, 5), fits=True)
def concatenate(d: Draft) -> None:
    axis = d.attribute("dimension", range(d.rank))
    for size in parts(d, d.shape[axis % d.rank], are_operands=True):
        d.piece(replaced(d.shape, axis % d.rank, size))


def _sliced(d: Draft) -> Sequence[list[int]]:
    if (whole := d.bound) is not None and whole.rank == d.rank:
        sizes = [*map(min, d.shape, d.operand(whole.shape).shape)]
        starts = [d.between(0, most - size) for size, most in zip(sizes, whole.shape)]
        rooms = zip(starts, sizes, whole.shape)
        strides = [
            d.pick((1, 1, 2)) if start + 2 * size - 1 <= most and size else 1 for start, size, most in rooms
        ]
        ends = zip(starts, sizes, strides, whole.shape)
        return (
            starts,
            [min(a + n * step - (step > 1 and d.flag()), most) for a, n, step, most in ends],
            strides,
        )
    cut = d.pick(((), d.permutation(d.rank)[:1], d.permutation(d.rank)[:1], range(d.rank)))
    starts, strides = ([least + (axis in cut and d.flag()) for axis in range(d.rank)] for least in (0, 1))
    limits = [
        start + size * stride - (size > 0 and stride > 1 and d.flag())
        for start, size, stride in zip(starts, d.shape, strides)
    ]
    beyond = (0, 1, 2, 3) if d.is_wide else (0, 1)  # with room for another slice
    d.operand([limit + (axis in cut and d.pick(beyond)) for axis, limit in enumerate(limits)])
    return starts, limits, strides


@generates(hlo.slice, fits=True)
def slice_(d: Draft) -> None:
    starts, limits, strides = _sliced(d)
    d.set(start_indices=starts, limit_indices=limits, strides=strides)


def _padded(d: Draft) -> Sequence[list[int]]:
    low, interior = (
        [d.pick(options) for _ in d.shape] for options in ((0, 0, 0, 1, 1, -1, 2, -2), (0, 0, 0, 0, 0, 1, 2))
    )
    x = d.operand([d.pick((size, size, max(size - 1, 0), size + 1)) for size in d.shape])
    d.operand(())
    extents = (size + max(size - 1, 0) * gap + before for size, gap, before in zip(x.shape, interior, low))
    return low, [size - extent for size, extent in zip(d.shape, extents)], interior


@generates(hlo.pad, fits=True)
def pad(d: Draft) -> None:
    low, high, interior = _padded(d)
    d.set(edge_padding_low=low, edge_padding_high=high, interior_padding=interior)


@generates(hlo.dynamic_slice, ranks=range(1, 5), fits=True)
def dynamic_slice(d: Draft) -> None:
    d.operand([size + d.between(0, 2) for size in d.shape])
    dtype = index_dtype(d)
    for _ in d.shape:
        d.operand((), dtype)
    d.set(slice_sizes=d.shape)


@generates(hlo.dynamic_update_slice, ranks=range(1, 5), fits=True)
def dynamic_update_slice(d: Draft) -> None:
    d.operand([size - d.between(0, size) for size in d.lead().shape])
    dtype = index_dtype(d)
    for _ in d.shape:
        d.operand((), dtype)


@generates(hlo.dynamic_iota, kinds="iuf", ranks=range(1, 5), fits=True)
def dynamic_iota(d: Draft) -> Sequence[Value]:
    d.constant(d.shape)
    return iota(d)


@generates(hlo.dynamic_reshape, fits=True)
def dynamic_reshape(d: Draft) -> Sequence[Value]:
    d.operand(same_size(d, d.shape))
    d.constant(d.shape)
    return d.build(result=tensor(d.shape, d.dtype))


@generates(hlo.dynamic_broadcast_in_dim, fits=True)
def dynamic_broadcast_in_dim(d: Draft) -> Sequence[Value]:
    axes = d.attribute("broadcast_dimensions", [d.axes(d.rank)])
    d.operand([d.pick((d.shape[axis], 1)) for axis in axes if axis < d.rank])
    d.constant(d.shape)
    return d.build(result=tensor(d.shape, d.dtype))


@generates(hlo.dynamic_pad, ranks=range(1, 5), fits=True)
def dynamic_pad(d: Draft) -> None:
    for amounts in _padded(d):
        d.constant(amounts)


@generates(hlo.real_dynamic_slice, ranks=range(1, 5), fits=True)
def real_dynamic_slice(d: Draft) -> None:
    for indices in _sliced(d):
        d.constant(indices)


@generates(hlo.get_tuple_element, fits=True)
def get_tuple_element(d: Draft) -> Sequence[Value]:
    return d.op.many(hlo.tuple_(d.captured(), d.captured()), index=d.between(0, 1))


@generates(hlo.rng_bit_generator, dtypes=["uint64"], ranks=range(4))
def rng_bit_generator(d: Draft) -> Sequence[Value]:
    is_philox = d.attribute("rng_algorithm", ("THREE_FRY", "PHILOX", "DEFAULT")) != "THREE_FRY"
    state = d.operand([2 + (is_philox and d.flag())])
    return d.build(result=[state.type, tensor(d.shape, d.pick(("u4", "u8", "u2", "u1")))])
