"""`passwright fuzz`."""

import argparse
import time
import warnings

from tqdm import tqdm

from ...dialects.core.progress import SHOWS_PROGRESS
from ...passes.engine.pipeline import PartlyDone
from ...proptest.counterexamples import Counterexample, search
from ...proptest.search.report import Report
from .. import judging, options

SUMMARY = "look for a program that a pipeline treats wrongly, and shrink it"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_pipeline(parser)
    judging.add_arguments(parser)
    judging.add_search(parser)
    parser.add_argument("--jobs", type=int, default=1, help="processes that share the search (default: 1)")


def run(args: argparse.Namespace) -> int:
    warnings.simplefilter("ignore", PartlyDone)  # these programs are not the user's
    judge, ops, start = judging.judge_of(args), filter(None, args.ops.split(",")), time.monotonic()
    SHOWS_PROGRESS.set(False)  # this command has a bar of its own
    shape = "{bar} {n:.0f}/{total:.0f} s{postfix}"
    with tqdm(total=args.seconds, bar_format=shape, leave=False, disable=None) as bar:

        def watch(report: Report) -> None:
            bar.set_postfix_str(f"{report.tested} programs tested", refresh=False)
            bar.update(min(time.monotonic() - start, args.seconds) - bar.n)

        try:
            outcome = search(judge, ops, args.max_examples, args.seed, None, args.seconds, watch, args.jobs)
        except Counterexample as counterexample:
            outcome = counterexample
    print(outcome)
    return int(isinstance(outcome, Counterexample))
