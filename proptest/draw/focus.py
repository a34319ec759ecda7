"""What programs are drawn for: the ops, types and numbers to favour."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from ...dialects.core.ops import OpDef
from ...dialects.core.registry import REGISTRY
from ...dialects.core.types import DType
from ...passes.engine.patterns import Tree
from ..testing import testing_of
from . import values
from .catalog import dialect_named, generator_for, generators_of
from .draft import COMPUTERS
from .variants import is_plain

_RARE_DTYPES = tuple(map(np.dtype, ("i2", "u2", "u4", "u8")))


@dataclass(frozen=True, eq=False)
class Aim:
    """A pattern to make an instance of."""

    root: Tree | OpDef
    constants: frozenset[str] = frozenset()
    """The captures that the rule needs to be constants."""

    @cached_property
    def has_variants(self) -> bool:
        return not isinstance(self.root, OpDef) and not is_plain(self.root)


@dataclass(frozen=True)
class Focus:
    dialect: str = REGISTRY.target.name
    ops: Sequence[OpDef] = ()
    aim: Aim | None = None
    named: Sequence[OpDef] = ()
    numbers: Sequence[float] = ()
    """Like `named`, what the pass's own code mentions."""
    is_ranked: bool = False
    """A rule declines a tensor of unknown rank, but few plain patterns are written to expect one."""
    moderate: bool = False
    extremes: bool = False
    dtypes: Sequence[DType] = ()
    """In place of the dialect's usual ones."""
    is_alone: bool = False
    """Whether the program is one op, on inputs and constants, and returns all its results."""
    is_wide: bool = False
    """Whether it may have high ranks, rare types, dynamic axes, computed shapes and control flow."""
    more_dtypes: Sequence[DType] = ()
    is_for_library: bool = False
    """They lack kernels for what is rare, and their approximations are for numbers near 1."""

    @cached_property
    def palette(self) -> "Palette":
        return Palette(self)


class Palette:
    """What all the programs of one focus are drawn from."""

    def __init__(self, focus: Focus) -> None:
        dialect = dialect_named(focus.dialect)
        self.vocabulary, self.testing = dialect.vocabulary, testing_of(dialect)
        self.axis_names = next(iter(dialect.conventions.axis_names), "")
        self.everything = generators_of(focus.dialect)
        self.favoured = [generator_for(op) for op in focus.ops]
        self.named = [generator_for(op) for op in focus.named if op.vocabulary is self.vocabulary]
        self.liked = self.favoured + [maker for maker in self.named if maker not in self.favoured]
        computers = [maker for maker in self.everything if maker.definition in COMPUTERS]
        measurers = [maker for maker in computers if maker.dtypes]  # the others only move or combine sizes
        self.is_about_shapes = any(maker in self.liked for maker in measurers)
        liked = [maker for maker in computers if maker in self.liked] if self.is_about_shapes else measurers
        self.computers = computers + liked * len(computers)
        self.is_bold = focus.is_wide and not focus.is_for_library
        self.dtypes = focus.dtypes or self.testing.dtypes
        if self.is_bold and not dialect.is_stock:
            self.dtypes = (*self.dtypes, *self.dtypes, *_RARE_DTYPES, *focus.more_dtypes)
        self.mentioned = cache(partial(values.held, focus.numbers))
