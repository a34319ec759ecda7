"""Rules that rebuild an op much as it was."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from xdsl.ir import Attribute, Operation, Region
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.core.builder import Builder, Value, current_builder
from ...dialects.core.errors import Declined
from ...dialects.core.ops import OpDef
from ...dialects.core.types import Type, view
from ..engine.rules import Rule


class Guarded(Rule):
    """A rule for common ops that seldom applies, and so declines before it decodes anything."""

    def __init__(
        self, function: Callable[..., Any], ops: Iterable[OpDef], guard: Callable[[Operation], bool]
    ) -> None:
        super().__init__(function, list(ops), shared=False)
        self.guard = guard

    def _matches(self, pattern: Any, op: Operation, matcher: Any) -> Any:
        return [None] if pattern.name == op.name else ()

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op.name in self.roots and self.guard(op):
            super().match_and_rewrite(op, rewriter)

    def expand(self, op: Operation, builder: Builder, keep_types: bool = False) -> list[Value | None]:
        if not self.guard(op):
            raise Declined("")
        return super().expand(op, builder, keep_types)


def result_types(op: Operation) -> list[Type]:
    return [view(result.type) for result in op.results]


def source_of(x: Value, definition: OpDef, reason: str = "") -> Operation:
    """The op that gives `x`. Declines if it is of another kind."""
    if x.op is None or x.op.name != definition.name:
        raise Declined(reason or f"an operand does not come from {definition.name}")
    return x.op


def rebuilt(
    op: Operation,
    operands: Sequence[Value],
    types: Sequence[Type],
    regions: Sequence[Region] = (),
    properties: Mapping[str, Attribute] | None = None,
) -> Operation:
    return op.create(
        operands=[operand.ssa for operand in operands],
        result_types=[type.attribute for type in types],
        properties=op.properties | dict(properties or {}),
        attributes=op.attributes,
        regions=regions,
        location=op.location,
    )


def keep(op: Operation) -> list[Value]:
    """Insert an op without offering it to the rules again."""
    return list(Builder.insert(current_builder(), op))
