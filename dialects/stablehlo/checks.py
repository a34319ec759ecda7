"""The `check` and `interpreter` dialects, with which StableHLO programs test themselves."""

from collections.abc import Sequence

from ..core.errors import check
from ..core.types import Type
from . import forms
from .codecs import F64, U64, Literal, SymbolGrid, Symbols, Text
from .constraints import Anything, AxisTensor, common_type
from .definition import EFFECTS, op
from .shaping import literal_type
from .syntax import ONE_OPERAND_TYPE, OPERANDS, SAME, Syntax


@op(Syntax(ONE_OPERAND_TYPE), "check", traits=EFFECTS)
def expect_eq(lhs: AxisTensor, rhs: AxisTensor) -> list[Type]:
    common_type("expect_eq", lhs, rhs)
    return []


@op(forms.AgainstConstant(), "check", traits=EFFECTS)
def expect_eq_const(lhs: AxisTensor, *, value: Literal) -> list[Type]:
    common_type("expect_eq_const", lhs.with_element(lhs.dtype), literal_type(value))
    return []


@op(Syntax(ONE_OPERAND_TYPE, tolerance="tolerance"), "check", traits=EFFECTS)
def expect_almost_eq(lhs: AxisTensor, rhs: AxisTensor, *, tolerance: F64 = 1e-4) -> list[Type]:
    common_type("expect_almost_eq", lhs, rhs)
    return []


@op(forms.AgainstConstant(tolerance="tolerance"), "check", traits=EFFECTS)
def expect_almost_eq_const(lhs: AxisTensor, *, value: Literal, tolerance: F64 = 1e-4) -> list[Type]:
    common_type("expect_almost_eq_const", lhs.with_element(lhs.dtype), literal_type(value))
    return []


@op(
    Syntax(OPERANDS, max_ulp_difference="max_ulp_difference", min_ulp_difference="min_ulp_difference"),
    "check",
    traits=EFFECTS,
    kinds="fc",
)
def expect_close(
    actual: Type, expected: Type, *, max_ulp_difference: U64 = 1, min_ulp_difference: U64 = 0
) -> list[Type]:
    common_type("expect_close", actual, expected)
    return []


@op(None, "interpreter", traits=EFFECTS)
def run_parallel(
    *inputs: Anything, programs: SymbolGrid, infeed: Symbols = (), results: Sequence[Anything]
) -> Sequence[Type]:
    """Runs a grid of functions, one row for each replica, on the inputs in turn."""
    check(len({len(row) for row in programs}) == 1 and programs[0], "programs must be a grid of functions")
    return results


@op(Syntax(SAME, probe_id="probe_id"), "interpreter", traits=EFFECTS)
def probe(operand: AxisTensor, *, probe_id: Text) -> Type:
    return operand


@op(Syntax(OPERANDS), "interpreter", traits=EFFECTS)
def print_(operand: AxisTensor) -> list[Type]:
    return []
