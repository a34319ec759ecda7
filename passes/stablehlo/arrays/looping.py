"""Loops whose values keep their shapes."""

from collections.abc import Callable, Sequence

import numpy as np

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, region
from .making import full


def while_loop(
    goes_on: Callable[..., Value], step: Callable[..., Sequence[Value]], states: Sequence[Value]
) -> list[Value]:
    regions = [region([x.type for x in states], body, hlo.VOCABULARY) for body in (goes_on, step)]
    return list(hlo.while_.many(*states, regions=regions))


def repeat(count: int, step: Callable[..., Sequence[Value]], states: Sequence[Value]) -> list[Value]:
    """`step(index, *states)` gives the next states."""
    if count == 1:
        return list(step(full((), 0, np.int64), *states))

    def goes_on(index: Value, *_: Value) -> Value:
        return index < count

    def advance(index: Value, *states: Value) -> list[Value]:
        return [index + 1, *step(index, *states)]

    return while_loop(goes_on, advance, [full((), 0, np.int64), *states])[1:]
