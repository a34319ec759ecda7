"""Says how near a pass came to changing a program, when it changed none."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from reprlib import repr as short
from types import CodeType

from xdsl.dialects.builtin import ModuleOp

from ... import formats
from ..judge.observer import Miss
from .probes import Site, parsed


@dataclass
class Misses:
    nearest: dict[str, tuple[tuple[int, ...], Miss, ModuleOp]] = field(default_factory=dict)
    """For each rule: how near, the miss, and the program."""

    def note(self, misses: Mapping[str, Miss], module: ModuleOp, size: int) -> None:
        """The smallest program stands for those that got as far."""
        for rule, miss in misses.items():
            rank = miss.progress, miss.line, -size
            if rule not in self.nearest or rank > self.nearest[rule][0]:
                self.nearest[rule] = rank, miss, module

    def describe(self, sites: Sequence[Site]) -> str:
        if not self.nearest:
            return ""
        rule, (_, miss, module) = max(self.nearest.items(), key=lambda item: item[1][0])
        lines = [f"nearest miss: {rule} on {miss.op}" + f": {miss.reason}" * bool(miss.reason)]
        lines += _guard(miss.code, miss.line, sites) if miss.code else ()
        return "\n".join([*lines, formats.to_text(module).rstrip()])


def _guard(code: CodeType, line: int, sites: Sequence[Site]) -> Iterator[str]:
    """The statement at which the function gave up, or the condition that led it there."""
    nodes = ast.walk(tree) if (tree := parsed(file := code.co_filename)) else ()
    around = [n for n in nodes if isinstance(n, ast.stmt) and n.lineno <= line <= (n.end_lineno or 0)]
    if not around:
        yield f"the guard that was never met: {file}:{line}"
        return
    is_exit = isinstance(around[-1], ast.Return | ast.Raise | ast.Continue | ast.Break)
    statement = around[-2] if is_exit and isinstance(around[-2:][0], ast.If) else around[-1]
    guard = statement.test if isinstance(statement, ast.If) else statement
    text = ast.unparse(guard).partition("\n")[0]
    yield f"the guard that was never met: {file}:{guard.lineno}: {'if ' * (guard is not statement)}{text}"
    for site in sites:
        is_inside = site.file == file and guard.lineno <= site.line <= (guard.end_lineno or 0)
        if is_inside and len(site.outcomes) == 1:
            sides = " and ".join(map(short, site.latest))
            yield f"  `{site.text}` was always {next(iter(site.outcomes))}, as for {sides}"
