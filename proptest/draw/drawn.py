"""A drawn program, with its inputs and the choices that made it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.types import Array
from . import dynamic, values
from .choices import (
    Choices,
    Key,
    Pick,
)
from .draft import Bounds
from .focus import Focus


class Input(NamedTuple):
    array: Array
    within: Bounds | None
    is_fixed: bool = False
    """Whether only this value suits the program, as for a shape."""


@dataclass
class Drawn:
    module: ModuleOp
    inputs: dict[str, Input]
    """By the path of their first use."""
    focus: Focus
    choices: Choices
    seed: int
    is_guessed: bool
    """Whether it has an op with no generator, or more than one offers, and so may not be valid."""
    paths: dict[int, str]
    """The path of each op, by the `id` of its location, which copies of the module share."""
    picks: dict[Key, Pick]
    size: int
    """In ops, without constants."""
    dynamic: Sequence[dynamic.Axes]
    """For each input."""

    @cached_property
    def numbers(self) -> list[float]:
        """Its splat constants and float attributes."""
        picks = self.picks.items()
        return [x for key, (x, _) in picks if key.label == "constant" or type(x) is float]

    def trials(self) -> list[list[Array]]:
        """The drawn inputs, then a set in each style, then sets of mixed styles."""
        inputs, rng = list(self.inputs.values()), np.random.default_rng(self.seed)
        styles = values.MODERATE if self.focus.moderate else values.STYLES
        plans = [[style] * len(inputs) for style in styles]
        plans += [[styles[n] for n in rng.integers(len(styles), size=len(inputs))] for _ in styles[::2]]
        return [[x for x, *_ in inputs]] + [
            [
                values.sample_within(x.shape, x.dtype, within, rng)
                if within
                else values.sample(x.shape, x.dtype, style, rng, self.focus.extremes)
                for (x, within, _), style in zip(inputs, plan)
            ]
            for plan in plans
            if inputs
        ]
