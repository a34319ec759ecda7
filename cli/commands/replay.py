"""`passwright replay`."""

import argparse
from pathlib import Path

from ...formats.reproducer import Reproducer
from ...proptest.counterexamples import describe
from ...proptest.judge.verdict import Judge
from ...proptest.reduce.bisection import find_culprit
from .. import options

SUMMARY = "run a reproducer again; the exit code is 1 while it still fails"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reproducer", type=Path)
    options.add_load(parser)


def run(args: argparse.Namespace) -> int:
    options.load_plugins(args)
    saved = Reproducer.load(args.reproducer)
    judge = Judge.of(saved, args.reproducer.parent)
    if (failure := judge.failure(saved.module, saved.inputs, insists=True)) is None:
        print(f"{args.reproducer} no longer fails")
        return 0
    print(describe(failure, find_culprit(judge, saved.module, saved.inputs)))
    return 1
