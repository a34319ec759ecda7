"""StableHLO ops that are shorthand for others."""

from typing import Any

from xdsl.ir import Operation

from ...dialects import stablehlo as hlo
from ...dialects.core.builder import Value
from ...dialects.core.equations import terms_of
from ...dialects.core.errors import Declined, require
from ...dialects.core.types import Ints
from ..engine.lowering import call, trace
from ..engine.rules import rule
from . import arrays
from .rebuilding import result_types, source_of


@rule(hlo.composite)
def inline_composite(*inputs: Value, decomposition: str, **_: Any) -> list[Value]:
    return call(decomposition, inputs)


@rule(hlo.async_start)
def start_at_once(*inputs: Value, op: Operation) -> Value:
    return hlo.tuple_(*trace(op.regions[0], inputs))


@rule(hlo.async_done)
def already_done(future: Value) -> list[Value]:
    source = source_of(future, hlo.tuple_, "the future comes from elsewhere")
    return [Value(operand) for operand in source.operands]


@rule(hlo.sdy.sharding_constraint, hlo.sdy.reshard)
def drop_sharding(x: Value, *, sharding: Any) -> Value:
    return x


@rule(hlo.sdy.sharding_group)
def drop_sharding_group(x: Value, *, group_id: int) -> None:
    return None


@rule(hlo.sdy.constant, hlo.chlo.constant)
def plain_constant(*, value: Any) -> Value:
    return hlo.constant(value=value)


@rule(hlo.create_token)
def token_after_nothing() -> Value:
    return hlo.after_all()


@rule(hlo.broadcast)
def broadcast_in_leading_dims(x: Value, *, broadcast_sizes: Ints) -> Value:
    return arrays.broadcast_to(x, broadcast_sizes + x.shape)


@rule(hlo.cross_replica_sum)
def all_reduce_sum(x: Value, *, replica_groups: Any) -> Value:
    return hlo.all_reduce(x, replica_groups=replica_groups, regions=[arrays.combiner(hlo.add, x)])


@rule(hlo.dot)
def general_dot(lhs: Value, rhs: Value, *, precision_config: Any, op: Operation) -> Value:
    return hlo.dot_general(
        lhs,
        rhs,
        lhs_contracting_dimensions=[lhs.rank - 1],
        rhs_contracting_dimensions=[0],
        precision_config=precision_config,
        result=result_types(op)[0],
    )


def _einsum(op: Operation, config: str, *operands: Value) -> Value:
    terms, output = terms_of(config)
    if output is None or list(map(len, terms)) != [x.rank for x in operands]:
        raise Declined(f"cannot read {config!r}")
    plain = all(len(set(term)) == len(term) and "." not in term for term in (*terms, output))
    require(plain and set(output) <= set("".join(terms)), "a repeated or unbound label is not supported")
    result, declared = arrays.einsum(operands, [[*term] for term in terms], [*output]), result_types(op)[0]
    require(declared.admits(result.type.dims), f"{config!r} gives {result.type}, not {declared}")
    return result


@rule(hlo.unary_einsum)
def sum_and_transpose(x: Value, *, einsum_config: str, op: Operation) -> Value:
    return _einsum(op, einsum_config, x)


@rule(hlo.einsum)
def dot_and_transpose(lhs: Value, rhs: Value, *, einsum_config: str, op: Operation) -> Value:
    return _einsum(op, einsum_config, *(arrays.cast(x, result_types(op)[0].dtype) for x in (lhs, rhs)))


@rule(hlo.torch_index_select)
def gather_along(x: Value, index: Value, *, dim: int, batch_dims: int) -> Value:
    axis, batch = dim % x.rank, batch_dims + index.rank * (batch_dims < 0)
    picked = range(axis, axis + index.rank - batch)
    return hlo.gather(
        x,
        index,
        offset_dims=[d for d in range(batch, x.rank - 1 + len(picked)) if d not in picked],
        collapsed_slice_dims=[axis],
        operand_batching_dims=range(batch),
        start_indices_batching_dims=range(batch),
        start_index_map=[axis],
        index_vector_dim=index.rank,
        slice_sizes=[min(size, 1) if d < batch or d == axis else size for d, size in enumerate(x.shape)],
    )


def _per_feature(vector: Value, like: Value, feature_index: int) -> Value:
    return arrays.broadcast_to(vector, like.shape, [feature_index])


def _other_axes(x: Value, feature_index: int) -> list[int]:
    return [axis for axis in range(x.rank) if axis != feature_index]


@rule(hlo.batch_norm_inference)
def normalize(x: Value, *vectors: Value, epsilon: float, feature_index: int) -> Value:
    scale, offset, mean, variance = (_per_feature(vector, x, feature_index) for vector in vectors)
    return (x - mean) / hlo.sqrt(variance + epsilon) * scale + offset


@rule(hlo.batch_norm_training)
def normalize_by_batch(
    x: Value, scale: Value, offset: Value, *, epsilon: float, feature_index: int
) -> list[Value]:
    mean = arrays.mean(x, axes := _other_axes(x, feature_index))
    centred = x - _per_feature(mean, x, feature_index)
    variance = arrays.mean(centred * centred, axes)
    return [
        normalize(x, scale, offset, mean, variance, epsilon=epsilon, feature_index=feature_index),
        mean,
        variance,
    ]


@rule(hlo.batch_norm_grad)
def normalize_backwards(
    x: Value,
    scale: Value,
    mean: Value,
    variance: Value,
    gradient: Value,
    *,
    epsilon: float,
    feature_index: int,
) -> list[Value]:
    def spread(vector: Value) -> Value:
        return _per_feature(vector, x, feature_index)

    axes, deviation = _other_axes(x, feature_index), hlo.sqrt(variance + epsilon)
    normal = (x - spread(mean)) / spread(deviation)
    along_normal = normal * spread(arrays.mean(gradient * normal, axes))
    of_input = spread(scale / deviation) * (gradient - spread(arrays.mean(gradient, axes)) - along_normal)
    return [of_input, arrays.reduce(hlo.add, gradient * normal, axes), arrays.reduce(hlo.add, gradient, axes)]
