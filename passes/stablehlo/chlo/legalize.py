"""The `chlo-legalize-to-stablehlo` pass."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Builder, Value, region
from ....dialects.core.errors import Declined, Unsupported, require
from ....dialects.core.structure import walk
from ....dialects.core.types import bit_width
from ....dialects.stablehlo import chlo
from ...engine.driver import RuleSet
from ...engine.rules import Rule, rule
from ...engine.session import current_session
from .. import arrays
from ..expansions import plain_constant
from . import elementary, special, structured
from .elementary import equal


@rule(chlo.next_after)
def step_in_bits(x: Value, towards: Value) -> Value:
    require(bit_width(x.dtype) >= 8 and np.signbit(x.dtype.type(-0.0)), "the type has no plain sign bit")
    integers = x.type.with_element(np.dtype(f"i{x.dtype.itemsize}"))
    bits, goal = (hlo.bitcast_convert(each, result=integers) for each in (x, towards))
    lowest = int(np.iinfo(integers.dtype).min)
    size, goal_size = bits & ~lowest, goal & ~lowest
    # All in integers, because some devices take a subnormal number for zero.
    inwards = ((bits ^ goal) < 0) | (size > goal_size)
    stepped = hlo.select(equal(size, 0), (goal & lowest) | 1, hlo.select(inwards, bits - 1, bits + 1))
    stepped = hlo.select(equal(bits, goal) | equal(size | goal_size, 0), goal, stepped)
    is_ordered = equal(x, x) & equal(towards, towards)
    return hlo.select(is_ordered, hlo.bitcast_convert(stepped, result=x.type), x + towards)


@rule(chlo.top_k)
def sort_and_slice(x: Value, *, k: int, is_stable: bool) -> list[Value]:
    def comes_first(a: Value, b: Value, *_positions: Value) -> Value:
        ordering = "TOTALORDER" if x.kind == "f" else None
        return hlo.compare(a, b, comparison_direction="GT", compare_type=ordering)

    positions = arrays.iota(x.shape, -1, np.int32)
    comparator = region([each.type.with_shape([]) for each in (x, x, positions, positions)], comes_first)
    ordered = hlo.sort.many(x, positions, dimension=-1, is_stable=True, regions=[comparator])
    return [arrays.slice_axis(each, -1, 0, k) for each in ordered]


RULES = RuleSet(RuleSet.of(structured, elementary, special), step_in_bits, sort_and_slice)
RULES += Rule(plain_constant.function, [chlo.constant], shared=False)


@dataclass(frozen=True)
class LegalizeChloPass(ModulePass):
    """Rewrite every CHLO op in StableHLO."""

    name = "chlo-legalize-to-stablehlo"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        RULES.apply(op)
        for left in (each for each in walk(op) if each.name.startswith("chlo.")):
            (own,) = RULES.candidates(left.name)
            assert isinstance(own, Rule)
            if current_session().allows(own.name):
                builder = Builder(Block(), hlo.VOCABULARY)
                try:  # once more, to learn the reason
                    with builder.active():
                        own.expand(left, builder, keep_types=True)
                except Declined as declined:
                    raise Unsupported(f"cannot be legalized: {declined.message}", left) from None
