"""`opt --verify`: runs a model before and after a pipeline, and names the rewrite that changed its results."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ..dialects.core.errors import InvalidInput, PassError, PasswrightError
from ..dialects.core.labels import caller_labels, defaults_of, is_symbol
from ..dialects.core.types import Type
from ..interp.signature import caller_inputs, find_entry, input_aliases, qualified_names, usual_entries
from ..proptest.judge.sides import Side
from ..proptest.judge.verdict import Judge
from ..proptest.reduce.bisection import find_culprit
from .inputs import gather_inputs
from .watch import Watcher

_SIZES: tuple[Callable[[int], int], ...] = (
    lambda number: 2 + number,
    lambda number: 3 + 2 * number,
    lambda _: 2,
    lambda number: 2 if number == 0 else 32,
    lambda _: 1,
)
"""For the first dynamic axis, the second and so on. Sizes that differ tell axes apart, if the model takes them."""
_SETS = 2


def _sized(function: FuncOp, size_of: Callable[[int], int]) -> list[tuple[str, Type]]:
    """Axes of one name get one size, and `a + b` their sum. One with no name gets its place's."""
    sizes: dict[str, int] = {}

    def size(name: str) -> int:
        return sum(sizes.setdefault(part.strip(), size_of(len(sizes))) for part in name.split("+"))

    signature: list[tuple[str, Type]] = []
    for (name, type), (_, axes) in zip(caller_inputs(function), caller_labels(function).values()):
        names = (axes[n] if is_symbol(axes.get(n, "")) else f"#{n}" for n in count())
        dims = [size(axis) if n is None else n for n, axis in zip(type.dims or (), names)]
        signature.append((name, type if type.dims is None else type.with_shape(dims)))
    return signature


def _input_sets(args: argparse.Namespace, side: Side, function: FuncOp) -> list[list[Any]]:
    """Those that the original runs on. What is given keeps its own shape."""
    declared, aliases, problems = caller_inputs(function), input_aliases(function), list[PasswrightError]()

    def runnable() -> Iterator[list[Any]]:
        for seed, size_of in enumerate(_SIZES, args.seed):
            drawn = [type for _, type in _sized(function, size_of)]
            inputs = gather_inputs(declared, args.input, seed, aliases, defaults_of(function), drawn)
            try:
                side.run(inputs)
                yield inputs
            except PasswrightError as error:
                problems.append(error)

    if found := list(islice(runnable(), 1 if len(args.input) >= len(declared) else _SETS)):
        return found
    advice = "Give inputs that it runs on with --input, such as x=1x3x224x224 or inputs.npz"
    raise InvalidInput(f"cannot verify, as the model does not run: {problems[0]}\n{advice}")


def verify_results(
    args: argparse.Namespace,
    before: ModuleOp,
    after: ModuleOp,
    passes: Sequence[ModulePass],
    watcher: Watcher,
) -> None:
    """Raises unless each entry was run on both sides, with the same results."""
    path = Path(args.input_file or ".")
    judge = Judge(
        passes,
        args.contract,
        args.oracle,
        assets=path if path.is_dir() else path.parent,
        disabled=watcher.disabled,
    )
    if not (entries := [find_entry(before, args.entry)] if args.entry else usual_entries(before)):
        raise InvalidInput("cannot verify: there is no function to run")
    for function in entries:
        own = replace(judge, entry=(name := qualified_names(before)[function]))
        for inputs in (sets := _input_sets(args, Side(before, name, judge.assets), function)):
            verdict = own.compared(before, after, [inputs], frozenset(watcher.functions))
            if verdict.failure is not None:
                culprit = find_culprit(own, before, inputs) or "the pipeline"
                raise PassError(f"nothing was written: {culprit} is wrong: {verdict.failure.message}")
            if not verdict.is_tested:
                raise InvalidInput(f"nothing was written, as @{name} cannot be verified: {verdict.excuse}")
        shapes = (
            ", ".join("x".join(map(str, getattr(x, "shape", ()))) or "scalar" for x in each[:3])
            for each in sets
        )
        more = ", ..." * (len(sets[0]) > 3)
        print(
            f"verified @{name} on inputs of shapes {' and '.join(f'({each}{more})' for each in shapes)}",
            file=sys.stderr,
        )
