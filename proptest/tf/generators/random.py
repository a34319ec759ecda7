"""How to draw the stateless random ops."""

import numpy as np
from numpy.typing import DTypeLike

from ....dialects import tf
from ....dialects.core.ops import OpDef
from ...draw.draft import Draft, generates
from .operands import ANY, INDICES, Results, built, data, generator, integers, ops, typed


def _bits(d: Draft, count: int, dtype: DTypeLike) -> None:
    """Inputs are mostly small numbers, which would leave the high words at 0."""
    d.constant(np.frombuffer(generator(d).bytes(16), dtype)[:count], dtype)


def _seed(d: Draft) -> None:
    if not d.op.name.endswith(("V2", "Shuffle")):
        _bits(d, 2, d.pick(INDICES))
        return
    _bits(d, 1, np.uint64)
    if d.flag():
        d.constant([2**64 - 2, 2**32 - 1], np.uint64)  # it carries
    else:
        _bits(d, 2, np.uint64)
    d.constant(d.pick((1, 3)), np.int32)


def _both(names: str) -> list[OpDef]:
    return ops(" ".join(f"{name} {name}V2" for name in names.split()))


@generates(
    *_both("StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal"), kinds="f", fits=True
)
@generates(*_both("StatelessRandomUniformFullInt"), dtypes=[*INDICES, np.uint32, np.uint64], fits=True)
@generates(*_both("StatelessRandomUniformInt"), dtypes=INDICES, fits=True)
def draw(d: Draft) -> Results:
    integers(d, d.shape)
    _seed(d)
    if "UniformInt" in d.op.name:
        most = int(np.iinfo(d.dtype.name).max)
        d.constant(d.pick((0, -3, -most)), d.dtype)
        d.constant(d.pick((10, 1, most)), d.dtype)
    return built(d)


@generates(tf.StatelessRandomGetKeyCounter, tf.StatelessRandomGetKeyCounterAlg, dtypes=[np.uint64], ranks=[1])
def key(d: Draft) -> Results:
    _seed(d)
    types = [typed([1], np.uint64), typed([2], np.uint64), typed((), np.int32)]
    return d.build(result=types[: 2 + d.op.name.endswith("Alg")])


@generates(tf.StatelessRandomGetAlg, dtypes=[np.int32], ranks=[0], fits=True)
def algorithm(d: Draft) -> Results:
    return built(d)


@generates(tf.StatelessMultinomial, dtypes=INDICES, ranks=[2], fits=True)
def categories(d: Draft) -> Results:
    d.operand((d.shape[0], d.size(1)), d.any_dtype("f"))
    d.constant(d.shape[1], np.int32)
    _seed(d)
    return built(d)


@generates(tf.StatelessShuffle, kinds=ANY, fits=True)
def shuffle(d: Draft) -> Results:
    data(d, d.shape)
    _seed(d)
    return built(d)
