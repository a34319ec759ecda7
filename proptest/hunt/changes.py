"""What an optimizer really did to a program, whatever it did to names and order."""

from collections import Counter
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects.core.builder import constant_of
from ...dialects.core.errors import op_name
from ...dialects.core.ops import Op
from ...dialects.core.regions import yielded
from ...dialects.core.registry import REGISTRY
from ...dialects.core.structure import captures, functions_of, is_terminator, walk
from ...interp.signature import find_entry

CONSTANTS, RESULTS = "constants", "results"
"""Stand for ops where only those changed."""


@dataclass(frozen=True)
class Rewritten:
    """False if nothing was."""

    ops: frozenset[str] = frozenset()
    patterns: frozenset[tuple[str, ...]] = frozenset()
    """Each of them that went alone, and each pair that went together: the user, then the maker."""

    def __bool__(self) -> bool:
        return bool(self.ops)

    @classmethod
    def of(cls, *names: str) -> "Rewritten":
        return cls(frozenset(names), frozenset((name,) for name in names))


def working_ops(module: ModuleOp) -> list[Operation]:
    """All but constants and structure."""
    ops = (op for function in functions_of(module).values() for op in walk(function))
    named = (op for op in ops if op.name not in REGISTRY.conventions.placeholders and op.results)
    return [op for op in named if not is_terminator(type(op)) and constant_of(op.results[0]) is None]


def op_names(module: ModuleOp) -> frozenset[str]:
    return frozenset(map(op_name, working_ops(module)))


def _meaning(op: Operation) -> str:
    """Its name and attributes, with defaults filled in and labels left out."""
    if not isinstance(op, Op):
        return op_name(op)
    known = op.definition.attribute_names
    return repr((op.name, sorted(item for item in op.definition.decode(op).items() if item[0] in known)))


@dataclass
class _Graph:
    module: ModuleOp
    values: dict[SSAValue, int] = field(default_factory=dict[SSAValue, int])
    """Equal for values that are computed in the same way."""
    own: dict[Operation, int] = field(default_factory=dict[Operation, int])
    """Equal for ops that have the same attributes and constants, whatever else they use."""
    foldable: set[Operation] = field(default_factory=set[Operation])

    def __post_init__(self) -> None:
        for op in working_ops(self.module):
            arrays = [constant_of(x) for x in op.operands]
            constants = (self.value(x) for x, array in zip(op.operands, arrays) if array is not None)
            self.own[op] = hash((_meaning(op), len(op.operands), *constants))
            used = (*op.operands, *(x for region in op.regions for x in captures(region)))
            if all(x.owner in self.foldable or self._is_given(x) for x in used):
                self.foldable.add(op)
            for result in op.results:  # in order, so that a long chain is no deep recursion
                self.value(result)
        self.results = [*map(self.value, yielded(find_entry(self.module).body.block))]

    def _is_given(self, value: SSAValue) -> bool:
        return isinstance(value.owner, Operation) and value.owner not in self.own

    def value(self, value: SSAValue) -> int:
        if value not in self.values:
            if not isinstance(op := value.owner, Operation):
                key: object = op.args.index(value), getattr(op.parent_op(), "name", "")  # pyright: ignore[reportArgumentType]
            elif (array := constant_of(value)) is not None:
                key = (
                    array.shape,
                    array.dtype.name,
                    repr(array.tolist()) if array.dtype == object else array.tobytes(),
                )
            else:
                inner = (x for region in op.regions for block in region.blocks for x in yielded(block))
                key = _meaning(op), op.results.index(value), *map(self.value, (*op.operands, *inner))  # pyright: ignore[reportArgumentType]
            self.values[value] = hash(key)
        return self.values[value]


def rewritten(before: ModuleOp, after: ModuleOp) -> Rewritten:
    old, new = _Graph(before), _Graph(after)
    if old.results == new.results:
        return Rewritten()
    kept, spare = set(new.values.values()), Counter(old.own.values()) - Counter(new.own.values())
    changed = [op for op in old.own if any(old.values[x] not in kept for x in op.results)]
    gone = [op for op in changed if spare[old.own[op]]]
    forms = [Counter((_meaning(op), len(op.operands)) for op in graph.own) for graph in (old, new)]
    if forms[0] == forms[1] and gone:
        return Rewritten.of(CONSTANTS)
    if not gone:  # only the wiring differs
        first = [op for op in changed if not any(x.owner in changed for x in op.operands)]
        return Rewritten.of(*map(op_name, first[:1] if first else ()) if first else [RESULTS])
    # Folding a constant changes its users too.
    names, present = Counter(map(_meaning, old.own)), Counter(map(_meaning, new.own))
    folded = {op for op in gone if op in old.foldable}
    users = {use.operation for op in folded for x in op.results for use in x.uses}
    live = [
        op
        for op in gone
        if op not in folded and (op not in users or present[_meaning(op)] < names[_meaning(op)])
    ]
    if not live:
        return Rewritten(frozenset(map(op_name, folded)), frozenset([(CONSTANTS,)]))
    pairs = {(op, x.owner) for op in live for x in op.operands if isinstance(x.owner, Operation)}
    groups: list[tuple[Operation, ...]] = [pair for pair in pairs if pair[1] in live]
    groups += [(op,) for op in live if not any(op in group for group in groups)]
    return Rewritten(frozenset(map(op_name, live)), frozenset(tuple(map(op_name, each)) for each in groups))
