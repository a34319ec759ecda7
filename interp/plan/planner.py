"""A region, planned once and run many times."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from xdsl.ir import Region

from ...dialects.core.progress import long_work
from ...dialects.core.structure import captures
from ..locking import MadeOnce
from .codegen import generate
from .flatten import Context, Flattener, slot_for
from .steps import Loop, Slot, Step, prune


@cache
def _keep_large_blocks() -> None:
    """Freeing one large block teaches glibc to keep such blocks, rather than have every run fault them in again."""
    np.empty(31 << 20, np.uint8)


class Plan:
    """Takes the region's captured values, then its arguments. Planned on first use: most bodies never run."""

    def __init__(self, region: Region, context: Context) -> None:
        self.region, self.context, self.lock = region, context, context.lock

    def __call__(self, *arguments: Any) -> tuple[Any, ...]:
        return self.function(*arguments)

    @MadeOnce
    @long_work("planning")
    def function(self) -> Callable[..., tuple[Any, ...]]:
        _keep_large_blocks()
        inputs = {value: slot_for(value) for value in (*captures(self.region), *self.region.block.args)}
        flattener = Flattener(self.context)
        results = flattener.flatten(self.region, inputs)
        steps = prune(flattener.levels[0], live := set(results))
        flattener.folder.fill(flattener.constant_steps, live)
        return self._generate(steps, list(inputs.values()), results)

    def _generate(
        self, steps: Sequence[Step | Loop], inputs: Sequence[Slot], results: Sequence[Slot]
    ) -> Callable[..., tuple[Any, ...]]:
        return generate(steps, inputs, results)
