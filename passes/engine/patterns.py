"""The left side of a rule: a tree of ops with captures, and matching it against IR."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from inspect import signature
from typing import Any, cast

import numpy as np
from xdsl.ir import Block, Operation, Region

from ...dialects.core.builder import Builder, Operand, Results, Value, Vocabulary
from ...dialects.core.dense import same_bits
from ...dialects.core.errors import InvalidInput, PasswrightError
from ...dialects.core.ops import OpDef, attributes_of, operands_of
from ...dialects.core.types import Type, kind_of, view


@dataclass(frozen=True)
class Capture:
    """Stands for any operand or attribute. Used twice, it must be the same both times."""

    name: str
    optional: bool = False


@dataclass(frozen=True, eq=False)
class Node:
    """An op. Each operand is a `Result`, a `Capture`, a constant, or None for an absent one."""

    definition: OpDef
    operands: tuple[Any, ...]
    attributes: Mapping[str, Any]
    result: Any = None
    """What the pattern says of the results, if anything: their number, or a `Type` or `Capture` for each."""

    def __getitem__(self, index: int) -> "Result":
        return Result(self, index)


@dataclass(frozen=True)
class Result:
    node: Node
    index: int


class Recorder(Builder):
    def emit(
        self,
        definition: OpDef,
        operands: Sequence[Operand],
        attributes: Mapping[str, Any],
        result: Results,
        regions: Sequence[Region],
    ) -> Sequence[Value]:
        if regions:
            raise InvalidInput(
                f"a pattern cannot match the regions of {definition.name}: leave `regions` out, take the op "
                "as a parameter annotated `Operation`, and `require` what its body must be"
            )
        if any(_has_capture(operand) for operand in operands if isinstance(operand, list | tuple)):
            raise InvalidInput(f"a constant operand of {definition.name} is captured whole, or not at all")
        wanted = {name: _wanted(definition, name, value) for name, value in attributes.items()}
        types = (result,) if isinstance(result, Type | Capture) else result
        return cast(
            Sequence[Value], Node(definition, tuple(operands), wanted, None if types is ... else types)
        )


def _has_capture(value: Any) -> bool:
    is_list = isinstance(value, list | tuple)
    return any(map(_has_capture, value)) if is_list else isinstance(value, Capture | Result)


def check_attribute(definitions: Sequence[OpDef], name: str, is_sure: bool = True) -> None:
    """Refuse a name that none of the ops has. Unless it `is_sure` to be meant as an attribute, only a near one."""
    if any(name in definition.attribute_names for definition in definitions):
        return
    known = sorted({name for definition in definitions for name in definition.attribute_names})
    is_sure &= not any(definition.takes_any_attribute for definition in definitions)
    if is_sure or get_close_matches(name, known, cutoff=0.85):
        only = ", ".join(known) or "none"
        raise InvalidInput(f"{definitions[0].name} has no attribute `{name}`, only: {only}")


def _wanted(definition: OpDef, name: str, value: Any) -> Any:
    """An attribute of a pattern, spelled as a matched op's will be."""
    check_attribute([definition], name)
    if value is ... or isinstance(value, Capture):
        return value
    if _has_capture(value):
        raise InvalidInput(f"`{name}` of {definition.name} is captured whole, or not at all")
    try:
        return definition.defaults.get(name) if value is None else definition.as_decoded(name, value)
    except (PasswrightError, TypeError, ValueError) as error:
        raise InvalidInput(f"no {definition.name} has {name} = {value!r}: {error}") from None


def record(pattern: Callable[..., Any]) -> Node:
    """The tree that `pattern` builds when its parameters are captures."""
    parameters = signature(pattern).parameters.values()
    captures = {p.name: Capture(p.name, optional=p.default is None) for p in parameters}
    with Recorder(Block(), Vocabulary()).active():
        root = pattern(**captures)
    if not isinstance(root, Result | Node):
        raise InvalidInput(f"a pattern must be an op, as in `lambda x: some_op(x)`, not {root!r}")
    return root.node if isinstance(root, Result) else root


@dataclass(frozen=True)
class Match:
    captured: Mapping[str, Any] = field(default_factory=dict)
    ops: Mapping[Node, Operation] = field(default_factory=dict)


@dataclass
class Matcher:
    """Finds the ways in which a pattern matches, and remembers the nearest miss."""

    reason: str = ""
    progress: int = -1

    def miss(self, match: Match, reason: str) -> None:
        if (progress := len(match.ops) + len(match.captured)) > self.progress:
            self.progress, self.reason = progress, reason

    def node(self, node: Node, op: Operation, match: Match) -> Iterator[Match]:
        if node in match.ops:
            if match.ops[node] is op:
                yield match
            else:
                self.miss(match, f"the pattern uses one {op.name} twice, but here they are two ops")
            return
        matched = self._attributes(node, op, Match(match.captured, {**match.ops, node: op}))
        if matched is None or (node.result is not None and not (matched := self._results(node, op, matched))):
            return
        operands = operands_of(op)
        if any(operand is not None for operand in operands[len(node.operands) :]):
            self.miss(matched, f"{op.name} has more operands than the pattern's {len(node.operands)}")
            return
        operands += [None] * (len(node.operands) - len(operands))
        yield from self._operands(node.operands, operands, matched)
        if node.definition.is_commutative and len(operands) == 2:
            yield from self._operands(node.operands, operands[::-1], matched)

    def _attributes(self, node: Node, op: Operation, match: Match) -> Match | None:
        actual = attributes_of(op)
        # An optional attribute that the pattern forgets must not be dropped in silence.
        for name, wanted in {**node.definition.defaults, **node.attributes}.items():
            if isinstance(wanted, Capture):
                if (bound := self._bind(wanted, actual.get(name), match)) is None:
                    return None
                match = bound
            elif wanted is not ... and not equal(wanted, actual.get(name)):
                return self.miss(match, f"{op.name} has {name} = {actual.get(name)!r}, not {wanted!r}")
        return match

    def _results(self, node: Node, op: Operation, match: Match) -> Match | None:
        types = [...] * node.result if isinstance(node.result, int) else node.result
        if len(types) != len(op.results):
            return self.miss(match, f"{op.name} has {len(op.results)} results, not {len(types)}")
        for wanted, actual in zip(types, map(view, op.result_types)):
            if isinstance(wanted, Capture):
                if (bound := self._bind(wanted, actual, match)) is None:
                    return None
                match = bound
            elif wanted is not ... and wanted != actual:
                return self.miss(match, f"{op.name} gives {actual}, not {wanted}")
        return match

    def _bind(self, capture: Capture, value: Any, match: Match) -> Match | None:
        if capture.name in match.captured and not equal(match.captured[capture.name], value):
            return self.miss(match, f"the uses of `{capture.name}` are not the same")
        return Match({**match.captured, capture.name: value}, match.ops)

    def _operands(
        self, wanted: Sequence[Any], actual: Sequence[Value | None], match: Match
    ) -> Iterator[Match]:
        if not wanted:
            yield match
            return
        for partial in self._operand(wanted[0], actual[0], match):
            yield from self._operands(wanted[1:], actual[1:], partial)

    def _operand(self, wanted: Any, value: Value | None, match: Match) -> Iterator[Match]:
        if wanted is None or value is None:
            if wanted is value:
                yield match
            elif isinstance(wanted, Capture) and wanted.optional:
                yield from filter(None, [self._bind(wanted, None, match)])
            else:
                self.miss(match, f"an optional operand is {'absent' if value is None else 'present'}")
        elif isinstance(wanted, Capture):
            yield from filter(None, [self._bind(wanted, value, match)])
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
    if isinstance(wanted, np.ndarray) or isinstance(actual, np.ndarray):
        return same_bits(np.asarray(wanted), np.asarray(actual))
    if isinstance(wanted, list | tuple) and isinstance(actual, list | tuple):
        return len(wanted) == len(actual) and all(map(equal, wanted, actual))
    if isinstance(wanted, float) and isinstance(actual, float):
        return actual in (wanted, float(np.float32(wanted)))
    if isinstance(wanted, str | bytes) and isinstance(actual, str | bytes):
        return len({x.encode() if isinstance(x, str) else x for x in (wanted, actual)}) == 1
    return bool(wanted == actual)
