"""An op that only moves strings about moves their positions instead, with its lowering for numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import view
from ....dialects.tf.ops import OPS
from ...engine.rules import rule
from ...stablehlo import arrays

_MOVERS = """BroadcastTo ConcatV2 DepthToSpace ExpandDims Fill GatherNd GatherV2 MirrorPad OneHot Pack Pad PadV2
    Reshape ReverseSequence ReverseV2 Roll Select SelectV2 Slice SpaceToDepth Split SplitV Squeeze StridedSlice
    TensorScatterUpdate Tile Transpose Unpack ZerosLike"""
_MAKE_ZEROS = {tf.GatherNd.name, tf.Pad.name, tf.ZerosLike.name}


def _flat(x: Value) -> Value:
    return x if x.rank == 1 else tf.Reshape(x, np.array([-1]), result=x.type.with_shape([x.type.size]))


@rule(*(OPS[name] for name in _MOVERS.split()))
def tf_move_strings(*operands: Value, op: Operation, **_attributes: Any) -> Sequence[Value]:
    types = [view(type) for type in op.result_types]
    require(types and types[0].element == tf.STRING, "it does not work on strings")
    is_host_op = op.name in (tf.Reshape.name, tf.ConcatV2.name) and types[0].is_static and types[0].rank == 1
    require(not is_host_op, "strings stay on the host")
    # Where the op makes a zero, that must stand for the empty string.
    pool = [tf.Const(value=np.array([b""], object))] if op.name in _MAKE_ZEROS else []
    count, positions = len(pool), list(operands)
    for index, x in enumerate(operands):
        if x.type.element == tf.STRING:
            pool.append(_flat(x))
            positions[index] = arrays.reshape(arrays.iota([x.type.size], 0) + count, x.shape)
            count += x.type.size
    stored: dict[str, Any] = op.attributes | op.properties
    moved = OPS[op.name.removeprefix("tf.")].many(
        *positions, result=[type.with_element(np.int64) for type in types], **stored
    )
    whole = (
        pool[0] if len(pool) == 1 else tf.ConcatV2(*pool, np.int32(0), result=types[0].with_shape([count]))
    )
    return [tf.Gather(whole, indices) for indices in moved]
