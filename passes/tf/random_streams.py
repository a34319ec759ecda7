"""A random op with state, as a stateless one and a variable that holds its place in Philox's stream."""

import numpy as np
from xdsl.ir import Block, Operation
from xdsl.rewriter import Rewriter

from ...dialects import tf
from ...dialects.core.builder import Builder, Value
from ...dialects.core.ops import attributes_of
from ...dialects.core.types import tensor, view

STATELESS = {
    tf.RandomStandardNormal.name: tf.StatelessRandomNormalV2,
    tf.RandomUniform.name: tf.StatelessRandomUniformV2,
    tf.RandomUniformInt.name: tf.StatelessRandomUniformIntV2,
    tf.TruncatedNormal.name: tf.StatelessTruncatedNormalV2,
}
SEEDS = "_passwright_seeds"
"""On an `RngReadAndSkip`: what to start its variable from. TensorFlow ignores a name with an underscore first."""


def make_stateless(op: Operation, container: str, name: str) -> None:
    attributes, (shape, *bounds) = attributes_of(op), map(Value, op.operands)
    philox, state_type = np.array(1, np.int32), tensor([3], np.int64)
    with Builder(block := Block(), tf.VOCABULARY, op.location).active():
        handle = tf.VarHandleOp(
            container=container, shared_name=name, result=view(tf.resource(state_type.attribute))
        )
        count = tf.Prod(shape, np.array(0, np.int32), result=shape.type.with_shape(()))
        delta, seeds = tf.Cast(count, result=tensor((), np.uint64)), (attributes["seed"], attributes["seed2"])
        [state] = tf.RngReadAndSkip.many(
            handle, philox, delta, result=state_type, regions=(), **{SEEDS: seeds}
        )
        words = tf.Bitcast(state, result=tensor([3], np.uint64))
        key, counter = (tf.Gather(words, np.array(places)) for places in ([2], [0, 1]))
        drawn = STATELESS[op.name](shape, key, counter, philox, *bounds, result=view(op.results[0].type))
    Rewriter.replace_op(op, list(map(block.detach_op, list(block.ops))), [drawn.ssa])
