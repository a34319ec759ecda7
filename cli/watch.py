"""What `passwright opt` reports about a pipeline as it runs, on standard error."""

import argparse
import difflib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..dialects.core.locations import describe
from ..formats.text import to_text
from ..passes.engine.session import Session
from .census import Census, census, compared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("debugging a pipeline")
    for flag, help in {
        "--print-ir-after-all": "print the IR after each pass",
        "--print-diff": "print what each pass changed",
        "--statistics": "print how often each rule fired, and the ops and bytes before and after",
    }.items():
        group.add_argument(flag, action="store_true", help=help)
    for flag, help in {
        "--explain": "say why this rule did not match, at its nearest miss",
        "--disable-rule": "never apply this rule",
    }.items():
        group.add_argument(flag, action="append", default=[], metavar="RULE", help=help)
    group = parser.add_argument_group("verifying a pipeline")
    group.add_argument(
        "--verify",
        action="store_true",
        help="run the model before and after, and write nothing if they differ",
    )
    group.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]INPUT",
        help="as for `run`; the others are drawn",
    )
    group.add_argument("--seed", type=int, default=0, help="of the drawn inputs")
    group.add_argument("--entry", help="the one function to verify (default: each entry)")
    group.add_argument(
        "--contract",
        default="rounding",
        help="how results may differ: exact, rounding (default) or fast-math",
    )
    group.add_argument("--oracle", help="also compare with this library: xla, onnxruntime or tensorflow")


def _report(text: str) -> None:
    print(text.rstrip("\n"), file=sys.stderr)


class Watcher(Session):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(disabled=frozenset(name.replace("-", "_") for name in args.disable_rule))
        self.args = args
        self.finished: list[ModulePass] = []
        self.functions: set[Callable[..., Any]] = set()
        """Of the rules that wrote something."""
        self._before: Census | None = None
        self._nearest = {name.replace("-", "_"): (-2, "") for name in args.explain}

    @property
    def hears_misses(self) -> bool:
        return bool(self._nearest)

    def used(self, function: Callable[..., Any]) -> None:
        self.functions.add(function)

    def starts_on(self, module: ModuleOp) -> None:
        self._before = census(module) if self.args.statistics else None

    def missed(self, rule: str, op: Operation, reason: str, progress: int) -> None:
        if rule in self._nearest and progress > self._nearest[rule][0]:
            self._nearest[rule] = progress, f"{describe(op.location)}: '{op.name}': {reason}"

    @contextmanager
    def running(self, each: ModulePass, module: ModuleOp) -> Iterator[None]:
        args = self.args
        if args.print_between_passes and self.finished:  # xdsl-opt's flag, on its stream
            print(f"IR after {self.finished[-1].name}:\n{to_text(module)}\n\n")
        before, start = to_text(module) if args.print_diff else "", time.perf_counter()
        yield
        self.finished.append(each)
        if args.time_passes:
            _report(f"Pass {each.name} took {time.perf_counter() - start:.6f} seconds")
        if args.print_ir_after_all:
            _report(f"// IR after {each.name}\n{to_text(module)}")
        if args.print_diff:
            sides = before.splitlines(keepends=True), to_text(module).splitlines(keepends=True)
            changes = "".join(difflib.unified_diff(*sides, f"before {each.name}", f"after {each.name}"))
            _report(changes or f"// {each.name} changed nothing")

    def summarize(self, module: ModuleOp) -> None:
        if self.args.statistics:
            _report("\n".join(f"{n:8} {rule}" for rule, n in self.fired.most_common()) or "no rule fired")
        if self._before is not None:
            _report("\n".join(["", *compared(self._before, census(module))]))
        for rule, (_, miss) in self._nearest.items():
            if miss:
                _report(f"{rule} fired {self.fired[rule]} times. Its nearest miss:\n  {miss}")
            elif self.fired[rule]:
                _report(f"{rule} fired {self.fired[rule]} times, and never missed")
            else:
                _report(
                    f"{rule} was never tried: it is not in this pipeline, or no op has its pattern's root"
                )
