"""What the search and the judge ask of a dialect, besides its generators and its oracle."""

from collections.abc import Collection, Sequence
from enum import Enum, auto

import numpy as np
from hypothesis.strategies import SearchStrategy
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects.core.builder import Value
from ..dialects.core.registry import RegisteredDialect, load
from ..dialects.core.types import Array, DType


class Rounding(Enum):
    """How an op on floats may err."""

    NONE = auto()
    FUNCTION = auto()
    """Its result is rounded."""
    PRODUCT = auto()
    """It may also underflow."""
    SUM = auto()
    """Its operands may cancel."""
    LONG_SUM = auto()
    """It adds many numbers, in any order."""


class Testing:
    __test__ = False
    dtypes: Sequence[DType] = [
        *map(np.dtype, ["f4", "f4", "i4", "f4", "?", "f8", "f2", "i8", "i4", "u1", "i1"])
    ]
    """Those to draw. Repeats are weights."""
    least_eps = 0.0
    """That of its attributes, if they may be coarser than the operands."""
    spreads_splats = False
    """Whether its files often have a splat as a broadcast number."""
    whole_program_ops: Collection[str] = ()
    """Those that only `whole_programs` draws."""

    def spread(self, splat: Array) -> Value:
        raise NotImplementedError

    def whole_programs(self) -> SearchStrategy[tuple[ModuleOp, list[Array]]] | None:
        """Programs that cannot be drawn op by op."""
        return None

    def rounding(self, op: Operation) -> Rounding:
        """Asked of ops that have operands, and give floats."""
        return Rounding.FUNCTION

    def is_left_to_us(self, op: Operation) -> bool:
        """Whether the dialect's oracle runs this op, of any dialect, on our own kernels or lowering."""
        return False


def testing_of(dialect: RegisteredDialect) -> Testing:
    return load(dialect.testing)
