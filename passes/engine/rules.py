"""A rule: a pattern, and a function that writes the replacement."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import Parameter, signature
from types import UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from ...dialects.core.builder import Builder, Value, as_values
from ...dialects.core.errors import Declined, InvalidInput, PassError, PasswrightError, Unsupported, require
from ...dialects.core.ops import OpDef, attributes_of, operands_of
from ...dialects.core.stock.definition import definition_of, is_op, splat
from ...dialects.core.structure import is_dead, is_pure
from ...dialects.core.xdsl_private import set_type
from .patterns import Match, Matcher, Node, check_attribute, equal, record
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
        self.patterns: list[OpDef | Node] = [definition_of(p) if is_op(p) else record(p) for p in patterns]
        self.shared = shared
        self.roots = {(p if isinstance(p, OpDef) else p.definition).name for p in self.patterns}
        self.__doc__ = function.__doc__
        if is_users:
            self.check_parameters()

    def check_parameters(self) -> None:
        """Refuse a parameter that would never get what it asks for."""
        ops = [p for p in self.patterns if isinstance(p, OpDef)]
        for p in signature(self.function).parameters.values() if ops else ():
            if p.kind is Parameter.KEYWORD_ONLY and p.annotation not in (Operation, "Operation"):
                check_attribute(ops, p.name, is_sure=p.default is Parameter.empty)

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
        if op.name not in self.roots:
            return
        builder = Builder(Block(), definition_of(type(op)).vocabulary, op.location)
        try:
            with builder.active():
                results = self.expand(op, builder, keep_types=True)
        except Declined:
            return
        built = list(builder.block.ops)
        for new in built:
            new.detach()
        if built:
            rewriter.insert(built, InsertPoint.before(op))
        replace(op, [None if result is None else result.ssa for result in results], built, rewriter)

    def expand(self, op: Operation, builder: Builder, keep_types: bool = False) -> list[Value | None]:
        """Build what replaces each result of `op`, with the active builder. Declines with the nearest miss."""
        matcher = Matcher()
        for pattern in self.patterns:
            for match in self._matches(pattern, op, matcher):
                last = builder.block.last_op
                try:
                    results = self._replacement(op, match, builder)
                    _check_results(op, results, keep_types, builder.block)
                    current_session().matched(self.name, partial(self._names, op, match))
                    return results
                except (Declined, Withheld, *builder.also_declines) as declined:
                    while (built := builder.block.last_op) is not last and built is not None:
                        builder.block.erase_op(built, safe_erase=False)
                    if isinstance(declined, Withheld):
                        raise
                    matcher.reason, matcher.progress = declined.message, _WHOLE_PATTERN
                except PasswrightError as error:
                    raise error.at(op) from None
                except Exception as error:
                    raise PassError(f"rule {self.name} raised {type(error).__name__}: {error}", op) from error
        current_session().missed(self.name, op, matcher.reason, matcher.progress)
        raise Declined(matcher.reason, op)

    def _names(self, op: Operation, match: Match | None) -> Mapping[str, Any]:
        if match is not None:
            return match.captured
        names = (p.name for p in self.parameters if p.kind < Parameter.VAR_POSITIONAL and not p.wants_op)
        return dict(zip(names, operands_of(op)))

    def _matches(self, pattern: OpDef | Node, op: Operation, matcher: Matcher) -> Iterator[Match | None]:
        if isinstance(pattern, OpDef):
            if pattern.name == op.name:
                yield None
        elif pattern.definition.name == op.name:
            for match in matcher.node(pattern, op, Match()):
                if reason := self._unsafe(match, op):
                    matcher.miss(match, reason)
                else:
                    yield match

    def _unsafe(self, match: Match, root: Operation) -> str:
        inside = set(match.ops.values())
        for op in inside - {root}:
            if not is_pure(op):
                return f"the inner {op.name} has side effects"
            users = (use.operation for result in op.results for use in result.uses)
            if not self.shared and (user := next((u for u in users if u not in inside), None)):
                return f"the inner {op.name} is also used by {user.name}"
        return ""

    def _replacement(self, op: Operation, match: Match | None, builder: Builder) -> list[Value | None]:
        positional, named = self._from_op(op) if match is None else self._from_match(op, match)
        returned = self(*positional, **named)
        if returned is None and op.results:
            raise PassError(f"rule {self.name} returned nothing: decline with `require(condition, reason)`")
        results = [] if returned is None else as_values(returned)
        results += [None] * (len(op.results) - len(results))
        return [_as_value(new, old, builder) for new, old in zip(results, op.results)]

    def _from_match(self, op: Operation, match: Match) -> tuple[list[Any], dict[str, Any]]:
        named: dict[str, Any] = {}
        for p in self.parameters:
            if not p.wants_op and p.name not in match.captured and p.default is Parameter.empty:
                raise InvalidInput(f"rule {self.name} takes `{p.name}`, which its pattern does not capture")
            named[p.name] = op if p.wants_op else _argument(p, match.captured.get(p.name))
        return [], named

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


def _argument(parameter: _Parameter, value: Any) -> Any:
    if value is None and parameter.default is not Parameter.empty:
        return parameter.default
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


def _check_results(op: Operation, results: Sequence[Value | None], keep_types: bool, block: Block) -> None:
    is_circular = any(use.operation.parent is block for old in op.results for use in old.uses)
    require(not is_circular, "the replacement needs a size that only the op's own result has")
    for index, (old, new) in enumerate(zip(map(Value, op.results), results)):
        if new is None:
            require(old.ssa.first_use is None, f"its result #{index} is used, and has no replacement")
        elif keep_types and not definition_of(type(op)).accepts(old.type, new.type):
            raise Declined(f"the replacement has type {new.type}, not {old.type}")
        elif keep_types and old.type != new.type:
            _keep_known_type(old, new, block)


def _keep_known_type(old: Value, new: Value, block: Block) -> None:
    """Where a dialect lets two types stand for one value, a static shape and a signature are kept."""
    is_in_signature = any(use.operation.dialect_name() == "func" for use in old.ssa.uses)
    if new.op is not None and new.op.parent is block and (old.type.is_static or is_in_signature):
        set_type(new.ssa, old.ssa.type)
    elif is_in_signature:
        raise Declined(f"a function's signature needs {old.type}, and the replacement has {new.type}")


def replace(
    op: Operation, results: Sequence[SSAValue | None], built: Sequence[Operation], rewriter: PatternRewriter
) -> None:
    """Put `results` in the place of `op`'s, and erase whatever only `op` or nothing at all used."""
    candidates = [*(operand.owner for operand in op.operands), *built]
    rewriter.replace(op, [], results)
    while candidates:
        candidate = candidates.pop()
        if isinstance(candidate, Operation) and candidate.parent is not None and is_dead(candidate):
            candidates += [operand.owner for operand in candidate.operands]
            rewriter.erase(candidate)


def rule(*patterns: Any, shared: bool = False) -> Callable[[Callable[..., Any]], Rule]:
    """Make a rule of a function that returns the replacement for what any of `patterns` matches.

    A pattern is an op, such as `onnx.Gemm` or an IRDL class, or a lambda that builds a tree of ops from captures.
    A tree whose inner ops have other users is left alone, unless `shared`; those ops then stay.
    """
    return lambda function: Rule(function, patterns, shared)
