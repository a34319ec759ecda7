"""What one run of a pipeline tells its observers, and which rules it may use."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ...dialects.core.ops import OpDef


@dataclass
class Session:
    """Subclass it to watch rewrites happen."""

    disabled: frozenset[str] = frozenset()
    budget: int | None = None
    """How many more rewrites may happen. Bisection narrows this."""
    fired: Counter[str] = field(default_factory=Counter)
    withheld: frozenset[Callable[..., Any]] = frozenset()
    """The functions of rules on trial. An op that one of them would take is not lowered at all."""
    unlowered: dict[OpDef, str] = field(default_factory=dict)
    """Those ops, each with its rule's name."""

    @property
    def hears_misses(self) -> bool:
        """If not, a rule may give up without working out why."""
        return type(self).missed is not Session.missed

    def allows(self, rule: str) -> bool:
        return rule not in self.disabled and self.budget != 0

    def aside(self) -> "Session":
        """For lowerings that only compute a value. Nobody watches them, but they get no withheld rule either."""
        return Session(withheld=self.withheld, unlowered=self.unlowered)

    def call(self, function: Callable[..., Any], operands: Any, attributes: Any) -> Any:
        """Runs a rule's function."""
        return function(*operands, **attributes)

    def matched(self, rule: str, names: Callable[[], Mapping[str, Any]]) -> None:
        """A rule is about to replace an op. `names` gives what it calls the values."""

    def used(self, function: Callable[..., Any]) -> None:
        """A rule's function wrote a replacement, or a part of another rule's."""

    def considers(self, rules: Iterable[RewritePattern]) -> None:
        """These rules are about to be tried."""

    def missed(self, rule: str, op: Operation, reason: str, progress: int) -> None:
        """`rule` did not apply to `op`. A larger `progress` is a nearer miss."""

    def rewrote(self, rule: str, op: Operation, created: list[Operation], erased: list[Operation]) -> None:
        self.fired[rule] += 1
        if self.budget is not None:
            self.budget -= 1

    @contextmanager
    def running(self, each: ModulePass, module: ModuleOp) -> Iterator[None]:
        """Surrounds each pass of a pipeline."""
        yield

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _SESSION.set(self)
        try:
            yield
        finally:
            _SESSION.reset(token)


_SESSION: ContextVar[Session] = ContextVar("session")
_UNWATCHED = Session()


def current_session() -> Session:
    return _SESSION.get(_UNWATCHED)
