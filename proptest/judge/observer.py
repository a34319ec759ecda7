"""Watches passes run, those that do not use our rule engine included.

A plain xDSL pass tells nobody what it does, so its code is traced. That counts its rewrites, stops
it if it never would, and shows which programs get further into it than others.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ...dialects.core.errors import PassError, op_name
from ...dialects.core.locations import describe
from ...dialects.core.structure import walk
from ...dialects.core.xdsl_private import op_on_turn
from ...passes.engine.driver import RuleSet, name_of, present_rules
from ...passes.engine.pipeline import RulesPass
from ...passes.engine.rules import Rule
from ...passes.engine.session import Session

_REWRITES_PER_OP, _SPARE_REWRITES = 20, 500
_PAST_THE_GUARDS = 1 << 30
"""The line of a miss whose rule wrote a replacement, which the engine then refused."""
_STEPS_PER_OP, _SPARE_STEPS = 20_000, 3_000_000


def authors_of(each: ModulePass) -> list[Any]:
    """The functions and classes of a pass that are neither ours nor xDSL's."""
    each = getattr(each, "inner", each)
    parts = list(present_rules(each.rules)) if isinstance(each, RulesPass) else [each]
    authors = (part.function if isinstance(part, Rule) else type(part) for part in parts)
    return [author for author in authors if _package(author.__module__) not in ("passwright", "xdsl")]


@cache
def _package(module: str) -> str:
    return module.partition(".")[0]


@dataclass(frozen=True)
class Rewrite:
    rule: str
    op: str
    place: str


class Miss(NamedTuple):
    op: str
    reason: str = ""
    progress: int = 0
    code: CodeType | None = None
    """The user's function that gave up, with its last line."""
    line: int = 0


class _BudgetSpent(BaseException):
    """Not an `Exception`, so that a pass does not catch it."""


class Observer(Session):
    def __init__(
        self, budget: int | None = None, covered: set[Any] | None = None, awaited: Any = None
    ) -> None:
        super().__init__(budget=budget)
        self.rewrites: list[Rewrite] = []
        self.considered: dict[int, Iterable[RewritePattern]] = {}
        self.functions: set[Callable[..., Any]] = set()
        """Of the rules that wrote something."""
        self.reached: Any = None
        """The last place in the pass's code that was not in `covered`, or else `awaited` if it got there."""
        self.held: list[Operation] = []
        """The ops in its variables at that place."""
        self.misses: dict[str, Miss] = {}
        """The nearest of each rule or pattern."""
        self._awaited, self._exit = awaited, tuple[Any, int]((None, 0))
        self._is_tracing_rules = False
        self._covered, self._packages = covered, set[str]()
        self._steps_left = self._most_rewrites = 0

    def used(self, function: Callable[..., Any]) -> None:
        self.functions.add(function)
        self._exit = None, _PAST_THE_GUARDS

    def missed(self, rule: str, op: Operation, reason: str, progress: int) -> None:
        miss, self._exit = Miss(op_name(op), reason, progress, *self._exit), (None, 0)
        if (other := self.misses.get(rule)) is None or (progress, miss.line) > (other.progress, other.line):
            self.misses[rule] = miss

    def call(self, function: Callable[..., Any], operands: Any, attributes: Any) -> Any:
        if not self._is_tracing_rules or _package(function.__module__) not in self._packages:
            return function(*operands, **attributes)
        outer = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            return function(*operands, **attributes)
        finally:
            sys.settrace(outer)

    def matched(self, rule: str, names: Callable[[], Mapping[str, Any]]) -> None:
        self._exit = None, 0

    def considers(self, rules: Iterable[RewritePattern]) -> None:
        self.considered[id(rules)] = rules

    def rewrote(self, rule: str, op: Operation, created: list[Operation], erased: list[Operation]) -> None:
        super().rewrote(rule, op, created, erased)
        self.rewrites.append(Rewrite(rule, op_name(op), describe(op.location)))

    @contextmanager
    def running(self, each: ModulePass, module: ModuleOp) -> Iterator[None]:
        if not (authors := authors_of(each)):
            yield
            return
        size = sum(1 for _ in walk(module))
        self._packages = {_package(author.__module__) for author in authors}
        self._steps_left = _SPARE_STEPS + _STEPS_PER_OP * size
        self._most_rewrites = len(self.rewrites) + _SPARE_REWRITES + _REWRITES_PER_OP * size
        # Tracing slows every call, so where the user has only rules it is on only inside those.
        outer, self._is_tracing_rules = sys.gettrace(), not any(isinstance(x, type) for x in authors)
        sys.settrace(outer if self._is_tracing_rules else self._on_call)
        try:
            with suppress(_BudgetSpent):
                yield
        finally:
            sys.settrace(outer)
            self._is_tracing_rules = False

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        is_users = _package(frame.f_globals.get("__name__", "")) in self._packages
        if frame.f_code.co_name == "match_and_rewrite" and _is_xdsls_call(frame) and (match := _match(frame)):
            if self.budget == 0:
                raise _BudgetSpent
            self.considers([match[0]])
        elif not is_users:
            return None
        frame.f_trace_lines, frame.f_trace_opcodes = is_users, is_users and self._covered is not None
        return self._on_step

    def _on_step(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "opcode":
            # With its caller's place, a helper counts anew for each use.
            place = id(frame.f_code), frame.f_lasti, frame.f_back and frame.f_back.f_lasti
            is_awaited = self.reached is None and place == self._awaited
            if self._covered is not None and (is_awaited or place not in self._covered):
                self._covered.add(place)
                self.reached, self.held = place, list(self._ops_held(frame))
        elif event == "line":
            self._steps_left -= 1
            if self._steps_left < 0:
                raise PassError(f"{frame.f_code.co_qualname} never ends")
        elif event == "return" and frame.f_code.co_name != "match_and_rewrite":
            self._exit = frame.f_code, frame.f_lineno
        elif event == "return":
            if (match := _match(frame)) and match[1].has_done_action and _is_xdsls_call(frame):
                self.rewrote(name_of(match[0]), op_on_turn(match[1]), [], [])
            elif match and frame.f_trace_lines and not match[1].has_done_action:
                self._exit = frame.f_code, frame.f_lineno
                self.missed(name_of(match[0]), op_on_turn(match[1]), "", 0)
            if len(self.rewrites) > self._most_rewrites:
                names = ", ".join(sorted({rewrite.rule for rewrite in self.rewrites[-50:]}))
                raise PassError(f"the rules never converge: {names} still fire")
        return self._on_step

    def _ops_held(self, frame: FrameType | None) -> Iterator[Operation]:
        if frame is not None and _package(frame.f_globals.get("__name__", "")) in self._packages:
            yield from self._ops_held(frame.f_back)
            held = (x.op if isinstance(x, OpResult) else x for x in frame.f_locals.values())
            yield from (x for x in held if isinstance(x, Operation))


def _is_xdsls_call(frame: FrameType) -> bool:
    """Whether xDSL's driver called this `match_and_rewrite`. Ours reports its rewrites by itself."""
    caller = frame.f_back
    while caller is not None and caller.f_code.co_name == "impl":  # xDSL's decorators
        caller = caller.f_back
    return caller is not None and caller.f_globals.get("__name__", "").startswith("xdsl.")


def _match(frame: FrameType) -> tuple[RewritePattern, PatternRewriter] | None:
    """The pattern and rewriter of a `match_and_rewrite`."""
    pattern, *rest = (frame.f_locals.get(name) for name in frame.f_code.co_varnames[:3])
    is_leaf = isinstance(pattern, RewritePattern) and not hasattr(pattern, "rewrite_patterns")
    if is_leaf and not isinstance(pattern, RuleSet) and rest and isinstance(rest[-1], PatternRewriter):
        return pattern, rest[-1]  # pyright: ignore[reportReturnType]
    return None
