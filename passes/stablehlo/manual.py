"""GSPMD's form of `shard_map`: a pair of custom calls, between which each partition has its own shard."""

import math
import re

import numpy as np
from xdsl.ir import Operation

from ...dialects import stablehlo as hlo
from ...dialects.core.attributes import to_attribute, to_python
from ...dialects.core.builder import Value
from ...dialects.core.errors import Unsupported, check
from ...dialects.core.types import Array, Ints
from ..engine.driver import RuleSet
from ..engine.lowering import traced_module
from .rebuilding import Guarded, keep, rebuilt, result_types

_TO_SHARD, _TO_FULL = "SPMDFullToShardShape", "SPMDShardToFullShape"
_SHAPE_OPERANDS = "indices_of_shape_operands"
_MOST_DEVICES = 4096
_LIST = r"(\d{1,9}(?:,\d{1,9})*)"
_TILED = re.compile(
    rf"\{{devices=\[{_LIST}\](?:{_LIST}|<=\[{_LIST}\](?:T\({_LIST}\))?)"
    r"(last_tile_dim_replicate|last_tile_dims=\{replicated\})?(?:metadata=.*)?\}"
)


def lacks_its_tiles(op: Operation) -> bool:
    return (
        to_python(op.properties["call_target_name"]) in (_TO_SHARD, _TO_FULL) and "tiles" not in op.attributes
    )


def _numbers(text: str | None) -> Ints:
    return tuple(map(int, text.split(","))) if text else ()


def _device_count(count: object) -> int:
    if not isinstance(count, int) or not 0 < count <= _MOST_DEVICES:
        raise Unsupported(f"a manual sharding can be run for 1 to {_MOST_DEVICES} devices, not {count}")
    return count


def _tiles(sharding: re.Match[str], rank: int) -> Array:
    """For each device, which tile it has along each axis."""
    counts, listed, shape, order = map(_numbers, sharding.groups()[:4])
    total = _device_count(math.prod(counts))
    fits = len(counts) == rank + bool(sharding[5])
    fits &= math.prod(shape) == total if shape else sorted(listed) == list(range(total))
    fits &= not order or sorted(order) == list(range(len(shape)))
    check(fits, f"{sharding[0]} is not a sharding of a tensor of rank {rank}")
    devices = np.arange(total).reshape(shape).transpose(order or None).ravel() if shape else np.array(listed)
    return np.stack(np.unravel_index(np.argsort(devices), counts), 1)[:, :rank]


def spell_out_tiles(*operands: Value, call_target_name: str, op: Operation, **_: object) -> list[Value]:
    """A kernel sees only its op, but the op before it, or the module, says how the whole is shared out."""
    count = 1 + (_SHAPE_OPERANDS in op.attributes)  # the tiles say what a shape operand does
    check(
        (len(operands), len(op.results)) == (count, 1), f"@{call_target_name} takes one tensor and gives one"
    )
    x, declared = operands[0], result_types(op)[0]
    annotated = x.op if call_target_name == _TO_SHARD else op
    given = None if annotated is None else annotated.attributes.get("mhlo.sharding")
    text = "".join(str(given and to_python(given)).split())
    while (
        not x.type.is_static
        and x.op
        and x.op.operands
        and x.op.properties.get("call_target_name") == to_attribute("Sharding")
    ):
        x = Value(x.op.operands[0])  # no shape is inferred through a custom call
    if not x.type.is_static or declared.element != x.type.element:
        raise Unsupported(f"@{call_target_name} cannot make a {declared} of a {x.type}")
    if sharding := _TILED.fullmatch(text):
        tiles = _tiles(sharding, x.rank)
    elif text == "{replicated}" or (declared == x.type and "devices" not in text):
        stated = traced_module().attributes.get("mhlo.num_partitions")
        tiles = np.zeros((1 if stated is None else _device_count(to_python(stated)), x.rank), np.int64)
    else:
        raise Unsupported(
            f"@{call_target_name} needs an mhlo.sharding that is replicated or tiled, not {given}"
        )
    counts = tiles.max(0) + 1 if sharding else 1
    shape = np.array(x.shape, int)
    shape, left = np.divmod(shape, counts) if call_target_name == _TO_SHARD else (shape * counts, np.array(0))
    if left.any() or not declared.admits(shape.tolist()):
        raise Unsupported(
            f"@{call_target_name} cannot make a {declared} of a {x.type} by whole tiles of {given}"
        )
    spelt = rebuilt(op, [x], [declared.with_shape(shape.tolist())])
    spelt.attributes["tiles"] = to_attribute(tiles)
    spelt.attributes.pop(_SHAPE_OPERANDS, None)
    return keep(spelt)


RULES = RuleSet(Guarded(spell_out_tiles, [hlo.custom_call], lacks_its_tiles))
