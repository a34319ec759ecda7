"""Programs as Hypothesis strategies."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from hypothesis import reject
from hypothesis import strategies as st
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.stock.definition import AnyOp
from ...dialects.core.types import Array
from ...formats import to_text
from .catalog import dialect_name, dialect_named, find_ops
from .drawing import draw_program
from .focus import Focus


class Example(NamedTuple):
    """A drawn program, and inputs for it."""

    module: ModuleOp
    inputs: list[Array]

    def __repr__(self) -> str:
        return f"{to_text(self.module)}inputs = {self.inputs}"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # Hypothesis would walk the module's whole object graph


@cache
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


@st.composite
def _examples(draw: st.DrawFn, focus: Focus) -> Example:
    drawn = draw_program(focus, lambda _, count: draw(_below(count))) or reject()
    return Example(drawn.module, [each.array for each in drawn.inputs.values()])


def programs(dialect: str | None = None, ops: Iterable[str | AnyOp] = ()) -> st.SearchStrategy[Example]:
    """Valid programs that favour `ops`, with inputs. They shrink towards one op on scalar ones."""
    favoured = find_ops(ops)
    dialect = dialect or (dialect_name(favoured[0]) if favoured else Focus.dialect)
    return _examples(Focus(dialect_named(dialect).name, favoured))
