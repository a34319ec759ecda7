"""What the search and the judge ask of a dialect, besides its generators and its oracle."""

from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto
from typing import Any, TypeAlias

import numpy as np
from hypothesis.strategies import SearchStrategy
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects.core.builder import Value
from ..dialects.core.ops import OpDef
from ..dialects.core.registry import RegisteredDialect, load
from ..dialects.core.types import Array, DType

PoisonRule: TypeAlias = Callable[[Operation, Sequence[Array], Sequence[Array], Array], Array]
"""Where an op's results are poison, given its operands, where those are, and its first result."""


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
    hunting = ""
    """A reference to its `Format`, if other people's optimizers can be given its models."""

    def spread(self, splat: Array) -> Value:
        raise NotImplementedError

    def whole_programs(self) -> SearchStrategy[tuple[ModuleOp, list[Array]]] | None:
        """Programs that cannot be drawn op by op."""
        return None

    def derives(self, op: OpDef) -> bool:
        """Whether an IRDL op that has no generator is drawn unasked, from its constraints."""
        return True

    def rounding(self, op: Operation) -> Rounding:
        """Asked of ops that have operands, and give floats."""
        return Rounding.FUNCTION

    def may_poison(self, op: Operation) -> bool:
        """Whether the op may leave open the result of operands that are defined. That is then not compared."""
        return False

    def poison(self, op: Operation) -> PoisonRule | None:
        """None if the op makes none, and nothing is known of its results when it gets some."""
        return None

    def hands_poison_on(self, op: Operation) -> bool:
        """Whether the op's kernel only moves values into its regions and out, or else branches on them."""
        return False

    def is_left_to_us(self, op: Operation) -> bool:
        """Whether the dialect's oracle runs this op, of any dialect, on our own kernels or lowering."""
        return False

    def has_no_finite_result(self, op: Operation, operands: Sequence[Any]) -> bool:
        """Whether an op on integers meets a pole, where each library makes its own choice."""
        return False

    def encoding(self, op: Operation) -> Callable[..., Any] | None:
        """A kernel for arrays of the solver's terms. An op that is lowered needs none."""
        return None

    def every_value(self, op: OpDef, name: str) -> Sequence[Any] | None:
        """Of an elementwise op's attribute, if they are few."""
        return None

    def is_cast(self, op: OpDef) -> bool:
        """Whether only an elementwise op's result says which type it has."""
        return False

    def broadcasts(self, op: OpDef) -> bool:
        """Whether an elementwise op's result may be larger than an operand of the same dynamic type."""
        return True


DEFAULT = Testing()


def testing_of(dialect: RegisteredDialect) -> Testing:
    return load(dialect.testing)
