"""Gives a failing program's values the names that the rule's own pattern has for them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from xdsl.ir import SSAValue

from ...dialects.core.builder import Value
from ...dialects.core.errors import PasswrightError
from ...dialects.core.xdsl_private import clone
from ...passes.engine.pipeline import run_passes
from ..judge.observer import Observer
from ..judge.verdict import Failure, Judge


class _Namer(Observer):
    def __init__(self, rule: str | None) -> None:
        super().__init__()
        self.rule = rule
        self.matches: list[Mapping[str, Any]] = []

    def matched(self, rule: str, names: Callable[[], Mapping[str, Any]]) -> None:
        if self.rule in (None, rule):
            self.matches.append(names())


def named(judge: Judge, failure: Failure, rule: str | None) -> Failure:
    """The same failure, with the names of `rule`'s first match. A value that has a name keeps it."""
    before = clone(failure.before)
    copies: dict[SSAValue, SSAValue] = {}
    with (namer := _Namer(rule)).active(), suppress(PasswrightError):
        run_passes(clone(before, copies), judge.passes)
    if not namer.matches:
        return failure
    originals = {copy: value for value, copy in copies.items()}
    for name, captured in namer.matches[0].items():
        value = originals.get(captured.ssa) if isinstance(captured, Value) else None
        if value is not None and not value.name_hint and SSAValue.is_valid_name(name):
            value.name_hint = name
    again = judge.failure(before, failure.inputs)
    return again if again is not None and again.signature == failure.signature else failure
