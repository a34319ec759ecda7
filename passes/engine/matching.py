"""Finds the ways in which a pattern's trees lie in the IR."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation, Region

from ...dialects.core.builder import Operand, Value
from ...dialects.core.dense import same_bits
from ...dialects.core.errors import InvalidIR
from ...dialects.core.ops import Op, OpDef, attributes_of, operands_of
from ...dialects.core.stock.definition import definition_of
from ...dialects.core.structure import is_pure
from ...dialects.core.types import kind_of, view
from .patterns import Body, Capture, Either, Node, Result, Roots, Tree, is_run


@dataclass(frozen=True)
class Matched:
    """An op that a pattern captured. Calling it builds the same op on other operands."""

    op: Operation

    @property
    def name(self) -> str:
        return self.op.name

    @property
    def definition(self) -> OpDef:
        return definition_of(type(self.op))

    @property
    def attributes(self) -> dict[str, Any]:
        """With their defaults filled in."""
        return meaningful_attributes(self.op)

    @property
    def result(self) -> Value:
        """Its first."""
        return Value(self.op.results[0])

    def __call__(self, *operands: Operand, **changes: Any) -> Value:
        return self.many(*operands, **changes)[0]

    def many(self, *operands: Operand, **changes: Any) -> Sequence[Value]:
        definition, count = self.definition, len(self.op.results)
        own = {name: x for name, x in self.attributes.items() if not equal(definition.defaults.get(name), x)}
        given: dict[str, Any] = {
            **own,
            "regions": self.op.regions,
            "result": count if count > 1 else None,
            **changes,
        }
        try:
            return definition.many(*operands, **given)
        except InvalidIR:
            if given["result"] is not None or not self._keeps_shape():
                raise
        # A conversion must be told its result's type.
        lead = max((x for x in operands if isinstance(x, Value)), key=lambda x: x.rank)
        type = self.result.type if lead.dims == self.result.dims else self.result.type.with_shape(lead.dims)
        given["result"] = type
        return definition.many(*operands, **given)

    def _keeps_shape(self) -> bool:
        if isinstance(self.op, Op):
            return self.definition.is_elementwise
        return all(view(type).dims == self.result.dims for type in self.op.operand_types)


def meaningful_attributes(op: Operation) -> dict[str, Any]:
    definition, found = definition_of(type(op)), attributes_of(op)
    return {name: x for name, x in found.items() if name in definition.attribute_names}


def _kind_of_op(matched: Matched) -> tuple[Any, ...]:
    return matched.attributes, matched.op.regions, [view(type).element for type in matched.op.result_types]


class Match(NamedTuple):
    captured: Mapping[str, Any] = {}
    ops: Mapping[Node, Operation] = {}
    chosen: Mapping[int, Value | None] = {}
    """What each `Either` stands for, by its identity."""


@dataclass
class Matcher:
    """Remembers the nearest miss."""

    reason: str = ""
    progress: int = -1

    def miss(self, match: Match, reason: str) -> None:
        if (progress := len(match.ops) + len(match.captured)) > self.progress:
            self.progress, self.reason = progress, reason

    def tree(self, tree: Tree, op: Operation) -> Iterator[Match]:
        if isinstance(tree, Node):
            return self.node(tree, op, Match())
        return (
            whole for part in self.node(tree.anchor, op, Match()) for whole in self._roots(tree, op, part)
        )

    def _roots(self, tree: Roots, first: Operation, match: Match) -> Iterator[Match]:
        if (node := next((x.node for x in tree.values if x.node not in match.ops), None)) is None:
            ops = {x.node: match.ops[x.node] for x in tree.values}
            if len({*ops.values()}) < len(ops) or any(op.parent is not first.parent for op in ops.values()):
                self.miss(match, "its roots are not separate ops of one block")
            elif any(x.index >= len(ops[x.node].results) for x in tree.values):
                self.miss(match, "a root has too few results")
            else:
                yield match
            return
        taken = {*match.ops.values()}
        candidates = [op for op in dict.fromkeys(_candidates(node, match)) if op not in taken]
        if not candidates:
            self.miss(match, f"no further {node.definition.name} uses the same value")
        for op in candidates:
            for more in self.node(node, op, match):
                yield from self._roots(tree, first, more)

    def node(self, node: Node, op: Operation, match: Match) -> Iterator[Match]:
        if node in match.ops:
            if match.ops[node] is op:
                yield match
            else:
                self.miss(match, f"the pattern uses one {op.name} twice, but here they are two ops")
            return
        matched = self._attributes(node, op, Match(match.captured, {**match.ops, node: op}, match.chosen))
        if matched is None or (node.result is not None and not (matched := self._results(node, op, matched))):
            return
        operands = operands_of(op)
        if not node.has_runs:
            if any(operand is not None for operand in operands[len(node.operands) :]):
                self.miss(matched, f"{op.name} has more operands than the pattern's {len(node.operands)}")
                return
            operands = (operands + [None] * len(node.operands))[: len(node.operands)]
        is_swapped_too = node.definition.is_commutative and len(operands) == 2
        for order in (operands, operands[::-1]) if is_swapped_too else (operands,):
            for found in self._operands(node.operands, order, matched):
                yield from self._regions(node.regions, op, found) if node.regions else (found,)

    def _attributes(self, node: Node, op: Operation, match: Match) -> Match | None:
        # An optional attribute that the pattern forgets must not be dropped in silence.
        is_carried = node.rest or node.label
        wanted_of = node.attributes if is_carried else {**node.definition.defaults, **node.attributes}
        actual = attributes_of(op) if wanted_of else {}
        bound: list[tuple[str, Any]] = [(node.label, Matched(op))] if node.label else []
        for name, wanted in wanted_of.items():
            if isinstance(wanted, Capture):
                bound.append((wanted.name, actual.get(name)))
                continue
            options = wanted.options if isinstance(wanted, Either) else (wanted,)
            if not any(option is ... or equal(option, actual.get(name)) for option in options):
                said = " or ".join(map(repr, options))
                return self.miss(match, f"{op.name} has {name} = {actual.get(name)!r}, not {said}")
        if node.rest:
            bound.append(
                (node.rest, {n: x for n, x in meaningful_attributes(op).items() if n not in wanted_of})
            )
        found: Match | None = match
        for name, value in bound:
            found = found and self._bind(name, value, found)
        return found

    def _results(self, node: Node, op: Operation, match: Match) -> Match | None:
        types = [...] * node.result if isinstance(node.result, int) else node.result
        if len(types) != len(op.results):
            return self.miss(match, f"{op.name} has {len(op.results)} results, not {len(types)}")
        for wanted, actual in zip(types, map(view, op.result_types)):
            if isinstance(wanted, Capture):
                if (bound := self._bind(wanted.name, actual, match)) is None:
                    return None
                match = bound
            elif wanted is not ... and wanted != actual:
                return self.miss(match, f"{op.name} gives {actual}, not {wanted}")
        return match

    def _regions(self, wanted: Sequence[Body | Capture], op: Operation, match: Match) -> Iterator[Match]:
        if len(wanted) != len(op.regions):
            self.miss(match, f"{op.name} has {len(op.regions)} regions, not {len(wanted)}")
            return
        matches = [match]
        for body, region in zip(wanted, op.regions):
            matches = [found for each in matches for found in self._body(body, region, each)]
        yield from matches

    def _body(self, body: Body | Capture, region: Region, match: Match) -> Iterator[Match]:
        if isinstance(body, Capture):
            yield from filter(None, [self._bind(body.name, region, match)])
            return
        block = region.first_block if region.first_block is region.last_block else None
        if block is None or (end := block.last_op) is None or len(block.args) != len(body.arguments):
            self.miss(match, f"its body is not one block with {len(body.arguments)} arguments")
        elif len(end.operands) != len(body.results) or not all(
            is_pure(op) for op in block.ops if op is not end
        ):
            self.miss(match, "its body yields more, or has side effects")
        else:
            arguments = {x.name: Value(argument) for x, argument in zip(body.arguments, block.args)}
            start = match._replace(captured={**match.captured, **arguments})
            for found in self._operands(body.results, operands_of(end), start):
                outer = {name: x for name, x in found.captured.items() if name not in arguments}
                if name := next((name for name, x in outer.items() if _varies_inside(x, region)), None):
                    self.miss(found, f"`{name}` is a value of the body, which the replacement could not use")
                else:
                    yield found._replace(captured=outer)

    def _bind(self, name: str, value: Any, match: Match) -> Match | None:
        if name not in match.captured:
            return Match({**match.captured, name: value}, match.ops, match.chosen)
        if equal(match.captured[name], value):
            return match
        return self.miss(match, f"the uses of `{name}` are not the same")

    def _operands(
        self, wanted: Sequence[Any], actual: Sequence[Value | None], match: Match
    ) -> Iterator[Match]:
        if not wanted:
            if all(value is None for value in actual):
                yield match
            else:
                self.miss(match, "an op has more operands than its pattern")
        elif is_run(wanted[0]):
            for count, partial in self._run(wanted[0], actual, match, is_last=len(wanted) == 1):
                yield from self._operands(wanted[1:], actual[count:], partial)
        else:
            for partial in self._operand(wanted[0], actual[0] if actual else None, match):
                yield from self._operands(wanted[1:], actual[1:], partial)

    def _run(
        self, wanted: Capture | Result, actual: Sequence[Value | None], match: Match, is_last: bool
    ) -> Iterator[tuple[int, Match]]:
        """Each with the number of operands that it takes."""
        if isinstance(wanted, Capture):
            for count in range(len(actual) if is_last else 0, len(actual) + 1):
                if bound := self._bind(wanted.name, tuple(actual[:count]), match):
                    yield count, bound
            return
        op, name = actual[0].op if actual and actual[0] is not None else None, wanted.node.definition.name
        if op is None or op.name != name or [*map(Value, op.results)] != [*actual[: len(op.results)]]:
            self.miss(match, f"the operands are not all results of one {name}, in order")
        else:
            yield from ((len(op.results), found) for found in self.node(wanted.node, op, match))

    def _operand(self, wanted: Any, value: Value | None, match: Match) -> Iterator[Match]:
        if isinstance(wanted, Either):
            yield from self._either(wanted, value, match)
        elif wanted is None or value is None:
            if wanted is value:
                yield match
            elif isinstance(wanted, Capture) and wanted.optional:
                yield from filter(None, [self._bind(wanted.name, None, match)])
            else:
                self.miss(match, f"an optional operand is {'absent' if value is None else 'present'}")
        elif isinstance(wanted, Capture):
            yield from filter(None, [self._bind(wanted.name, value, match)])
        elif isinstance(wanted, Result):
            op, name = value.op, wanted.node.definition.name
            if op is not None and op.name == name and value.ssa in op.results[wanted.index :][:1]:
                yield from self.node(wanted.node, op, match)
            else:
                self.miss(match, f"an operand is {'an argument' if op is None else op.name}, not {name}")
        elif is_constant(value, wanted):
            yield match
        else:
            self.miss(match, f"an operand is not exactly the constant {wanted!r}")

    def _either(self, wanted: Either, value: Value | None, match: Match) -> Iterator[Match]:
        if id(wanted) in match.chosen:
            if match.chosen[id(wanted)] == value:
                yield match
            else:
                self.miss(match, "the pattern uses one value twice, but here they are two")
            return
        match = Match(match.captured, match.ops, {**match.chosen, id(wanted): value})
        name = "" if value is None or value.op is None else value.op.name
        options = wanted.options_for(name)
        if wanted.label and options[0].node.definition.name != name:
            self.miss(
                match, f"an operand is {name or 'an argument'}, which `{wanted.label}` does not stand for"
            )
            return
        for option in options:
            yield from self._operand(option, value, match)


def _varies_inside(value: Any, region: Region) -> bool:
    if isinstance(value, tuple):
        return any(_varies_inside(each, region) for each in value)
    return isinstance(value, Value) and region.is_ancestor(value.ssa.owner) and value.constant is None


def _candidates(node: Node, match: Match) -> list[Operation]:
    """The ops that lie above something which is matched already, where `node` would."""
    if node in match.ops:
        return [match.ops[node]]
    for operand in node.operands:
        if isinstance(operand, Result):
            values = [result for op in _candidates(operand.node, match) for result in op.results]
        elif isinstance(operand, Capture | Either):
            bound = (
                match.captured.get(operand.name)
                if isinstance(operand, Capture)
                else match.chosen.get(id(operand))
            )
            values = [bound.ssa] if isinstance(bound, Value) else []
        else:
            continue
        # A value lists its newest use first.
        users = [use.operation for value in values for use in value.uses][::-1]
        if found := [op for op in users if op.name == node.definition.name]:
            return found
    return []


def may_match(node: Node, op: Operation) -> bool:
    """A quick look at the names of the ops under `op`. False only if `node` cannot match it."""
    if node.has_runs or len(operands := op.operands) != len(node.operands):
        return True
    if all(map(_may_be, node.operands, operands)):
        return True
    return node.definition.is_commutative and all(map(_may_be, node.operands, reversed(operands)))


def _may_be(wanted: Any, value: Any) -> bool:
    if isinstance(wanted, Result):
        return getattr(op := value.owner, "name", "") == wanted.node.definition.name and may_match(
            wanted.node, op
        )
    if isinstance(wanted, Either):
        return any(_may_be(option, value) for option in wanted.options_for(getattr(value.owner, "name", "")))
    return True


def is_constant(value: Value, wanted: Any) -> bool:
    """Whether `value` has the bits of `wanted` in its own dtype. A number stands for any splat of it."""
    if (array := value.constant) is None or array.size == 0:
        return False
    with np.errstate(all="ignore"):
        literal = np.asarray(wanted).astype(array.dtype)
    # 0.5 is no integer, and 1e-9 is no float16: rounding may not turn one number into another kind.
    if kind_of(array.dtype) in "biu" and not np.array_equal(literal.astype(object), wanted):
        return False
    if not np.array_equal(literal == 0, np.equal(wanted, 0)):
        return False
    if not np.array_equal(np.isinf(literal), np.isinf(wanted)):
        return False
    return same_bits(array, literal if literal.ndim else np.broadcast_to(literal, array.shape))


def equal(wanted: Any, actual: Any) -> bool:
    """Equality of attribute values. A float attribute is usually stored in 32 bits."""
    if wanted is None or actual is None:  # NumPy takes None for float64
        return wanted is actual
    if isinstance(wanted, np.ndarray) or isinstance(actual, np.ndarray):
        return same_bits(np.asarray(wanted), np.asarray(actual))
    if isinstance(wanted, list | tuple) and isinstance(actual, list | tuple):
        return len(wanted) == len(actual) and all(map(equal, wanted, actual))
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return wanted.keys() == actual.keys() and all(equal(wanted[name], actual[name]) for name in wanted)
    if isinstance(wanted, Region) and isinstance(actual, Region):
        return wanted is actual or wanted.is_structurally_equivalent(actual)
    if isinstance(wanted, Matched) and isinstance(actual, Matched):
        return wanted.name == actual.name and equal(_kind_of_op(wanted), _kind_of_op(actual))
    if isinstance(wanted, float) and isinstance(actual, float):
        return actual in (wanted, float(np.float32(wanted)))
    if isinstance(wanted, str | bytes) and isinstance(actual, str | bytes):
        return len({x.encode() if isinstance(x, str) else x for x in (wanted, actual)}) == 1
    return bool(wanted == actual)
