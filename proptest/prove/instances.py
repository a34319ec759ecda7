"""All that an elementwise rule can do, as a list of rewrites of single numbers.

An elementwise op does the same to each element, so a tree of them is one function of numbers. A rule that sees only
element types writes one such function for each choice of types and attributes. If the two are equal for every choice,
the rule is right for every shape, and for whatever ops or constants give it its operands.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from inspect import Parameter
from typing import Any, NamedTuple, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.core.builder import Builder, Value, module_of
from ...dialects.core.errors import PasswrightError
from ...dialects.core.ops import OpDef
from ...dialects.core.registry import REGISTRY
from ...dialects.core.stock.definition import definition_of
from ...dialects.core.structure import functions_of, walk
from ...dialects.core.types import DType, tensor, view
from ...dialects.core.xdsl_private import clone
from ...passes.engine.matching import Match, Matcher
from ...passes.engine.patterns import Capture, Node, Result, Roots, Tree, nodes_of
from ...passes.engine.rules import Rule
from ..draw.variants import variants
from ..judge.outlines import outline
from ..testing import Testing, testing_of
from .blindfold import Peeked, blindfolded
from .terms import DTYPES

_MOST_CHOICES = 3000
_IF_IN_VAIN = 0.15
"""Of the time, once there can be no proof. Instances are still programs, of types that are seldom drawn."""


class NotGeneral(Exception):
    """Says why a rule may depend on more than can be listed."""


class Instance(NamedTuple):
    before: ModuleOp
    after: ModuleOp
    dtypes: frozenset[DType]


def _testing(op: OpDef) -> Testing:
    return testing_of(REGISTRY.of(op.name))


def _tree(rule: Rule, op: OpDef) -> Node:
    """What the pattern of a bare op matches."""
    given = [p for p in rule.parameters if not p.wants_op]
    operands = [p for p in given if p.kind is not Parameter.KEYWORD_ONLY]
    if any(p.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD) for p in operands):
        raise NotGeneral("it takes any operands or attributes")
    named = {p.name: ... for p in given if p.kind is Parameter.KEYWORD_ONLY}
    return Node(op, tuple(Capture(p.name, p.default is not Parameter.empty) for p in operands), named)


def _nodes(root: Node) -> list[Node]:
    """Each after its operands."""
    inner = (node for x in root.operands if isinstance(x, Result) for node in _nodes(x.node))
    return list(dict.fromkeys([*inner, root]))


def _open(node: Node) -> dict[str, Any]:
    """Each attribute as the pattern has it. One that must be given, and is not named, may be anything."""
    required = (name for name in node.definition.attribute_names if name not in node.definition.defaults)
    return dict.fromkeys(sorted(required), ...) | dict(node.attributes)


def _key(node: Node, place: int | str, wanted: Any) -> Any:
    return wanted.name if isinstance(wanted, Capture) else (node, place)


def _options(node: Node) -> dict[Any, Sequence[Any]]:
    """What is open in one op: the types of its leaves, its attributes and its result."""
    op, testing = node.definition, _testing(node.definition)
    if not op.is_elementwise:
        raise NotGeneral(f"{op.name} is not elementwise")
    if node.result is not None:
        raise NotGeneral("its pattern names a result's type")
    found: dict[Any, Sequence[Any]] = {(node, "result"): DTYPES} if testing.is_cast(op) else {}
    for place, x in enumerate(node.operands):
        if isinstance(x, Result):
            continue
        if x is None or (x.optional if isinstance(x, Capture) else np.ndim(x) > 0):
            raise NotGeneral("its pattern has an optional operand, or an array")
        found[_key(node, place, x)] = DTYPES
    for name, wanted in _open(node).items():
        if wanted is ... or isinstance(wanted, Capture):
            if (values := testing.every_value(op, name)) is None:
                raise NotGeneral(f"it takes any {name}")
            found[_key(node, name, wanted)] = values
    return found


def _built(root: Node, chosen: dict[Any, Any]) -> ModuleOp | None:
    """None if no program that the pattern matches is like that."""
    block, made, vocabulary = Block(), dict[Any, Value](), root.definition.vocabulary

    def operand(node: Node, place: int) -> Value:
        if isinstance(x := node.operands[place], Result):
            return made[x.node]
        if not isinstance(x, Capture):
            return vocabulary.constant(np.asarray(x).astype(chosen[node, place]))
        if x.name not in made:
            made[x.name] = Value(block.insert_arg(tensor((), chosen[x.name]).attribute, len(block.args)))
        return made[x.name]

    try:
        with Builder(block, vocabulary).active(), np.errstate(all="ignore"):
            for node in _nodes(root):
                attributes = {name: chosen.get(_key(node, name, x), x) for name, x in _open(node).items()}
                result = tensor((), chosen[node, "result"]) if (node, "result") in chosen else None
                operands = [operand(node, place) for place in range(len(node.operands))]
                made[node] = node.definition(*operands, result=result, **attributes)
        op = made[root].op
        assert op is not None
        op.verify_()
    except PasswrightError:
        return None
    return module_of(block, [made[root]]) if any(Matcher().node(root, op, Match())) else None


def _programs(root: Node, check_time: Callable[[], None]) -> Iterator[ModuleOp]:
    """The pattern on single numbers, with each choice that it leaves."""
    choices: list[dict[Any, Any]] = [{}]
    for node, options in [(node, _options(node)) for node in _nodes(root)]:
        fresh = {key: values for key, values in options.items() if key not in choices[0]}
        if (
            len(choices) * np.prod([len(values) for values in fresh.values()], dtype=float)
            > 20 * _MOST_CHOICES
        ):
            raise NotGeneral("it has too many cases")
        more = (
            chosen | dict(zip(fresh, row)) for chosen in choices for row in itertools.product(*fresh.values())
        )
        choices = []
        for chosen in more:
            check_time()
            if (module := _built(node, chosen)) is not None:
                choices.append(chosen)
                yield from [module] * (node is root)
        if not 0 < len(choices) <= _MOST_CHOICES:
            raise NotGeneral("it has too many cases" if choices else "it matches none of the usual types")


def _root(module: ModuleOp) -> Operation:
    *_, root, _ = walk(module)
    return root


def _rewritten(rule: Rule, before: ModuleOp) -> ModuleOp | None:
    """One rewrite, of the last op."""
    rewriter = PatternRewriter(root := _root(after := clone(before)))
    rule.match_and_rewrite(root, rewriter)
    return after if rewriter.has_done_action else None


def _broadcasts(root: Node) -> bool:
    """If so, and an axis is dynamic, the types do not show that an operand which is dropped had widened the result."""
    return any(_testing(node.definition).broadcasts(node.definition) for node in _nodes(root))


def _keeps_broadcasts(module: ModuleOp) -> bool:
    """Whether each argument is used, and only by ops that broadcast."""
    *ops, _ = (block := functions_of(module)["main"].body.block).ops
    joins = (definition_of(type(op)) for op in ops if len(op.operands) > 1)
    return all(x.first_use for x in block.args) and all(_testing(op).broadcasts(op) for op in joins)


def _spelled_out(pattern: OpDef | Tree) -> Iterator[OpDef | Node]:
    """Each choice of a tree's alternatives."""
    if isinstance(pattern, Roots):
        raise NotGeneral("it has several roots")
    if any(node.has_runs or node.rest or node.label or node.regions for node in nodes_of(pattern)):
        raise NotGeneral("it captures an op, a region, or any operands or attributes")
    return iter([pattern]) if isinstance(pattern, OpDef) else cast(Iterator[Node], variants(pattern))


def instances_of(rule: Rule, seconds: float = np.inf) -> Iterator[Instance]:
    """Raises `NotGeneral`, perhaps after some."""
    if type(rule) is not Rule or any(p.wants_array for p in rule.parameters):
        raise NotGeneral("it takes a constant" if type(rule) is Rule else "it matches in a way of its own")
    doubt = "it takes the op itself" if any(p.wants_op for p in rule.parameters) else ""
    start = time.monotonic()

    def check_time() -> None:
        if time.monotonic() - start > seconds * (_IF_IN_VAIN if doubt else 1):
            raise NotGeneral(doubt or "there was no time for all its cases")

    for pattern in (each for whole in rule.patterns for each in _spelled_out(whole)):
        (alone := copy(rule)).patterns = [pattern]
        root, blind = _tree(rule, pattern) if isinstance(pattern, OpDef) else pattern, blindfolded(alone)
        if _broadcasts(root) and not all(
            isinstance(x, Capture | Result) for node in _nodes(root) for x in node.operands
        ):
            doubt = doubt or "a constant in its pattern may broadcast the result"
        for before in _programs(root, check_time):
            after = None
            try:
                after, twin = _rewritten(alone, before), _rewritten(blind, before)
                if (after and outline(after)) != (twin and outline(twin)):
                    doubt = doubt or "it does not do the same twice"
                elif after and _broadcasts(root) and not _keeps_broadcasts(after):
                    doubt = doubt or "its replacement may not broadcast as its pattern does"
            except (Peeked, PasswrightError) as error:
                doubt = doubt or str(error)
            if after is not None:
                types = (view(type) for op in walk(before) for type in (*op.operand_types, *op.result_types))
                yield Instance(before, after, frozenset(type.dtype for type in types))
    if doubt:
        raise NotGeneral(doubt)
