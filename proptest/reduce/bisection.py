"""Finds the first single rewrite after which a module fails."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.progress import long_work
from ...dialects.core.types import Array
from ...passes.engine.pipeline import spelling
from ..judge.observer import Observer, Rewrite
from ..judge.verdict import Failure, Judge


@dataclass(frozen=True)
class Culprit:
    failure: Failure
    """As it is right after the culprit."""
    pass_name: str
    rewrite: Rewrite | None = None
    """None if the pass does not work by rewrites, or fails without any."""
    number: int = 0

    def __str__(self) -> str:
        if self.rewrite is None:
            return f"pass {self.pass_name}" if self.pass_name else "the interpreter"
        place = f" at {self.rewrite.place}" if self.rewrite.place else ""
        within = (
            "" if self.pass_name == self.rewrite.rule else f" (rewrite {self.number} of {self.pass_name})"
        )
        return f"rule {self.rewrite.rule} on {self.rewrite.op}{place}{within}"


@long_work("bisecting")
def find_culprit(
    judge: Judge, module: ModuleOp, inputs: Sequence[Array] | None, insists: bool = False
) -> Culprit | None:
    """None if the whole pipeline does no harm. Takes about log2(passes) + log2(rewrites) runs."""

    @cache
    def attempt(passes: int, budget: int | None = None) -> tuple[Failure | None, list[Rewrite]]:
        observer, partial = Observer(budget), replace(judge, passes=judge.passes[:passes])
        return partial.verdict(
            module, [] if inputs is None else [inputs], observer
        ).failure, observer.rewrites

    if judge.failure(module, inputs, insists) is None:
        return None
    count = bisect_left(range(len(judge.passes)), True, key=lambda n: attempt(n)[0] is not None)
    failure, rewrites = attempt(count)
    assert failure is not None
    name = spelling(judge.passes[count - 1]) if count else ""
    if failure.kind == "crash" or not count:  # the message of a crash names its rule
        return Culprit(failure, name)
    earlier = len(attempt(count - 1)[1])
    budget = bisect_left(range(len(rewrites)), True, earlier, key=lambda n: attempt(count, n)[0] is not None)
    if budget == earlier:
        return Culprit(failure, name)
    return Culprit(attempt(count, budget)[0] or failure, name, rewrites[budget - 1], budget - earlier)
