"""A rule: a pattern, and a function that writes the replacement."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import Parameter, signature
from types import UnionType
from typing import Any, Union, cast, get_args, get_origin

import numpy as np
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ...dialects.core.builder import Builder, Operand, Results, Value, as_values
from ...dialects.core.errors import (
    Declined,
    InvalidInput,
    InvalidIR,
    PassError,
    PasswrightError,
    Unsupported,
    require,
)
from ...dialects.core.ops import OpDef, attributes_of, operands_of
from ...dialects.core.stock.definition import definition_of, is_op, splat
from ...dialects.core.structure import is_pure, is_terminator
from . import replacing
from .matching import Match, Matcher, equal, may_match
from .patterns import Roots, Tree
from .recording import always_captured, check_attribute, ever_captured, record
from .session import current_session
from .stock_calls import take_over_calls


@dataclass(frozen=True)
class _Parameter:
    name: str
    kind: Any
    default: Any
    wants_array: bool
    wants_op: bool


def _mentions(annotation: Any, kind: type) -> bool:
    if get_origin(annotation) in (Union, UnionType):
        return any(_mentions(option, kind) for option in get_args(annotation))
    if get_origin(annotation) in (list, tuple, Sequence):
        return _mentions(get_args(annotation)[0], kind)
    origin = get_origin(annotation) or annotation
    # From NumPy 2.5, `NDArray` is an alias made by a `type` statement.
    return _mentions(origin.__value__, kind) if hasattr(origin, "__value__") else origin is kind


class Withheld(Unsupported):
    """A replacement needs the function of a rule that is on trial."""

    def __init__(self, rule: str) -> None:
        super().__init__(f"rule {rule} is on trial")
        self.rule = rule


class Rule(RewritePattern):
    """Made by `@rule`. An xDSL pattern, so it mixes with plain ones."""

    def __init__(self, function: Callable[..., Any], patterns: Sequence[Any], shared: bool) -> None:
        self.function = function
        self.name: str = function.__name__
        # Ours need neither this nor the check of their parameters, which a test makes. That spares every start-up.
        if is_users := not function.__module__.startswith("passwright."):
            take_over_calls()
        self.patterns: list[OpDef | Tree] = []
        self._builder = Builder
        self._index: tuple[object, Mapping[str, Sequence[OpDef | Tree]]] = None, {}
        for pattern in patterns:
            trees, is_for_any_dialect = (
                ([definition_of(pattern)], False) if is_op(pattern) else record(pattern)
            )
            self.patterns += trees
            self._builder = _OneDialect if is_for_any_dialect else self._builder
        self.shared = shared
        self.roots = {_root_name(pattern) for pattern in self.patterns}
        self.__doc__ = function.__doc__
        if is_users:
            self.check_parameters()

    def check_parameters(self) -> None:
        """Refuse a parameter that would never get what it asks for."""
        ops = [p for p in self.patterns if isinstance(p, OpDef)]
        trees = [p for p in self.patterns if not isinstance(p, OpDef)]
        for p in signature(self.function).parameters.values():
            if p.annotation in (Operation, "Operation"):
                continue
            if ops and p.kind is Parameter.KEYWORD_ONLY:
                check_attribute(ops, p.name, is_sure=p.default is Parameter.empty)
            may_be_empty = p.kind in _VARIADIC and any(p.name in ever_captured(tree) for tree in trees)
            for tree in trees if p.default is Parameter.empty and not may_be_empty else ():
                self._check_captured(p.name, tree)

    def _check_captured(self, name: str, tree: Tree) -> None:
        if name in always_captured(tree):
            return
        if name in (known := ever_captured(tree)):
            problem = "only some alternatives capture: give it a default"
        else:
            problem = f"its pattern does not capture. It captures: {', '.join(sorted(known)) or 'nothing'}"
        raise InvalidInput(f"rule {self.name} takes `{name}`, which {problem}")

    def __repr__(self) -> str:
        return f"<rule {self.name}>"

    def __call__(self, /, *operands: Any, **attributes: Any) -> Any:
        """Write the replacement here, as part of another rule's."""
        session = current_session()
        replacement = session.call(self.function, operands, attributes)
        if self.function in session.withheld:
            raise Withheld(self.name)
        session.used(self.function)
        return replacement

    @cached_property
    def parameters(self) -> list[_Parameter]:
        return [
            _Parameter(
                p.name, p.kind, p.default, _mentions(p.annotation, np.ndarray), p.annotation is Operation
            )
            for p in signature(self.function, eval_str=True).parameters.values()
        ]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op.name not in self.roots or not (current_session().hears_misses or self._may_match(op)):
            return
        builder = self._builder(Block(), definition_of(type(op)).vocabulary, op.location)
        try:
            with builder.active():
                results = self.expand(op, builder, keep_types=True)
        except Declined:
            return
        replacing.replace({op: results, **getattr(results, "others", {})}, list(builder.block.ops), rewriter)

    def _patterns_for(self, op: Operation) -> Sequence[OpDef | Tree]:
        if self._index[0] is not self.patterns:  # a copy of the rule may have been given others
            by_root = defaultdict[str, list[OpDef | Tree]](list)
            for pattern in self.patterns:
                by_root[_root_name(pattern)].append(pattern)
            self._index = self.patterns, dict(by_root)
        return self._index[1].get(op.name, ())

    def _may_match(self, op: Operation) -> bool:
        return any(
            isinstance(p, OpDef) or may_match(p.anchor if isinstance(p, Roots) else p, op)
            for p in self._patterns_for(op)
        )

    def expand(self, op: Operation, builder: Builder, keep_types: bool = False) -> list[Value | None]:
        """Build what replaces each result of `op`, with the active builder. Declines with the nearest miss."""
        matcher = Matcher()
        for pattern in self._patterns_for(op):
            for match in self._matches(pattern, op, matcher):
                last = builder.block.last_op
                try:
                    replacements = self._replacements(op, pattern, match, builder)
                    inner = () if match is None or self.shared else {*match.ops.values()}
                    replacing.check(replacements, keep_types, builder.block, inner)
                    current_session().matched(self.name, partial(self._names, op, match))
                    return _Results(replacements.pop(op), replacements)
                except Exception as error:
                    if isinstance(error, (Declined, Withheld, *builder.also_declines)):
                        reason = error.message
                    elif keep_types and any(map(_cannot_run, [op] if match is None else match.ops.values())):
                        reason = "an op that it matched does not suit its operands"
                    elif isinstance(error, PasswrightError):
                        raise error.at(op) from None
                    else:
                        raise PassError(
                            f"rule {self.name} raised {type(error).__name__}: {error}", op
                        ) from error
                    while (built := builder.block.last_op) is not last and built is not None:
                        builder.block.erase_op(built, safe_erase=False)
                    if isinstance(error, Withheld):
                        raise
                    matcher.reason, matcher.progress = reason, _WHOLE_PATTERN
        current_session().missed(self.name, op, matcher.reason, matcher.progress)
        raise Declined(matcher.reason, op)

    def _names(self, op: Operation, match: Match | None) -> Mapping[str, Any]:
        if match is not None:
            return match.captured
        names = (p.name for p in self.parameters if p.kind < Parameter.VAR_POSITIONAL and not p.wants_op)
        return dict(zip(names, operands_of(op)))

    def _matches(self, pattern: OpDef | Tree, op: Operation, matcher: Matcher) -> Iterator[Match | None]:
        if isinstance(pattern, OpDef):
            yield None
        elif isinstance(pattern, Roots) and op.parent is None:
            matcher.miss(Match(), "a lowering takes one op at a time, and the pattern has several roots")
        else:
            for match in matcher.tree(pattern, op):
                roots = {match.ops[x.node] for x in pattern.values} if isinstance(pattern, Roots) else {op}
                if reason := self._unsafe(match, roots):
                    matcher.miss(match, reason)
                else:
                    yield match

    def _unsafe(self, match: Match, roots: set[Operation]) -> str:
        inside = dict.fromkeys(match.ops.values())
        for op in inside:
            if (op not in roots or len(roots) > 1) and not is_pure(op):
                return f"the inner {op.name} has side effects"
            if self.shared or op in roots:
                continue
            for user in (use.operation for result in op.results for use in result.uses):
                ends_body = is_terminator(type(user)) and op.parent_op() in inside
                if user not in inside and not ends_body:
                    return f"the inner {op.name} is also used by {user.name}"
        return ""

    def _replacements(
        self, op: Operation, pattern: OpDef | Tree, match: Match | None, builder: Builder
    ) -> dict[Operation, list[Value | None]]:
        positional, named = self._from_op(op) if match is None else self._from_match(op, match, builder)
        returned = self(*positional, **named)
        if returned is None and op.results:
            raise PassError(f"rule {self.name} returned nothing: decline with `require(condition, reason)`")
        results = [] if returned is None else as_values(returned)
        if match is None or not isinstance(pattern, Roots):
            results += [None] * (len(op.results) - len(results))
            return {op: [_as_value(new, old, builder) for new, old in zip(results, op.results)]}
        if len(results) != len(pattern.values):
            raise PassError(
                f"rule {self.name} has {len(pattern.values)} roots, but returned {len(results)} values"
            )
        found: dict[Operation, list[Value | None]] = {}
        for value, new in zip(pattern.values, results):
            root = match.ops[value.node]
            slots = found.setdefault(root, [None] * len(root.results))
            slots[value.index] = _as_value(new, root.results[value.index], builder)
        return found

    def _from_match(self, op: Operation, match: Match, builder: Builder) -> tuple[list[Any], dict[str, Any]]:
        positional: list[Any] = []
        named: dict[str, Any] = {}
        has_run = any(p.kind is Parameter.VAR_POSITIONAL for p in self.parameters)
        holders = [each for each in match.ops.values() if each.regions]
        for p in self.parameters:
            value: Any = op if p.wants_op else match.captured.get(p.name)
            if holders and isinstance(value, Value) and value.op and value.op.parent_op() in holders:
                value = builder.vocabulary.constant_like(value.known(), value.type)  # a constant of a body
            if p.kind is Parameter.VAR_POSITIONAL:
                positional += _argument(p, value or ())
            elif p.kind is Parameter.VAR_KEYWORD:
                named = cast(dict[str, Any], value or {}) | named
            elif p.kind is Parameter.POSITIONAL_ONLY or (p.kind is not Parameter.KEYWORD_ONLY and has_run):
                positional.append(_argument(p, value))
            else:
                named[p.name] = _argument(p, value)
        return positional, named

    def _from_op(self, op: Operation) -> tuple[list[Any], dict[str, Any]]:
        """Operands go to positional parameters, and attributes to keyword-only ones."""
        operands, attributes = operands_of(op), attributes_of(op)
        positional: list[Any] = []
        named: dict[str, Any] = {}
        for p in self.parameters:
            if p.wants_op:
                named[p.name] = op
            elif p.kind is Parameter.KEYWORD_ONLY:
                named[p.name] = _argument(p, attributes.pop(p.name, None))
            elif p.kind is Parameter.VAR_KEYWORD:
                named, attributes = attributes | named, {}
            elif p.kind is Parameter.VAR_POSITIONAL:
                positional += [_argument(p, operand) for operand in operands]
                operands = []
            else:
                operand = operands.pop(0) if operands else None
                if operand is None and p.default is Parameter.empty:
                    raise Declined(f"its operand `{p.name}` is absent")
                positional.append(_argument(p, operand))
        # Whatever the rule does not name must not matter.
        for index, operand in enumerate(operands, len(positional)):
            require(operand is None, f"its operand #{index} is not supported")
        defaults = definition_of(type(op)).defaults
        for name, value in attributes.items():
            if name in defaults and not equal(defaults[name], value):
                raise Declined(f"{name} = {value!r} is not supported")
        return positional, named


_WHOLE_PATTERN = 1 << 30
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class _Results(list[Value | None]):
    def __init__(self, own: Sequence[Value | None], others: replacing.Replacements) -> None:
        super().__init__(own)
        self.others = others
        """For the pattern's other roots."""


class _OneDialect(Builder):
    """A pattern of operators alone matches in every dialect. Its replacement may be written for just one."""

    def emit(
        self,
        definition: OpDef,
        operands: Sequence[Operand],
        attributes: Mapping[str, Any],
        result: Results,
        regions: Sequence[Region],
    ) -> Sequence[Value]:
        require(definition.vocabulary is self.vocabulary, f"{definition.name} is of another dialect")
        return super().emit(definition, operands, attributes, result, regions)


def _cannot_run(op: Operation) -> bool:
    """A branch that is never taken may hold such an op, and no rule expects one."""
    try:
        definition_of(type(op)).refine(op)
    except InvalidIR:
        return True
    return False


def _root_name(pattern: OpDef | Tree) -> str:
    return (pattern if isinstance(pattern, OpDef) else pattern.definition).name


def _argument(parameter: _Parameter, value: Any) -> Any:
    if value is None and parameter.default is not Parameter.empty:
        return parameter.default
    if parameter.wants_array and isinstance(value, tuple) and all(isinstance(x, Value | None) for x in value):
        return tuple(_argument(parameter, each) for each in value)
    if not parameter.wants_array or not isinstance(value, Value):
        return value
    try:
        return value.known()
    except Declined:
        raise Declined(f"`{parameter.name}` is not a constant") from None


def _as_value(new: Any, old: SSAValue, builder: Builder) -> Value | None:
    if new is None or isinstance(new, Value):
        return new
    if isinstance(new, Operation | SSAValue):
        return builder.vocabulary.value(new)
    if isinstance(new, np.ndarray | np.generic):
        return builder.vocabulary.constant_like(np.asarray(new), Value(old).type)
    return splat(builder.vocabulary, new, Value(old).type)


def rule(*patterns: Any, shared: bool = False) -> Callable[[Callable[..., Any]], Rule]:
    """Make a rule of a function that returns the replacement for what any of `patterns` matches.

    A pattern is an op, such as `onnx.Gemm` or an IRDL class, or a lambda that builds a tree of ops from captures.
    A tuple of trees has several roots, and the function returns a value for each.
    A tree whose inner ops have other users is left alone, unless `shared`; those ops then stay.
    """
    return lambda function: Rule(function, patterns, shared)
