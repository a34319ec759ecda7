"""`passwright reduce`."""

import argparse
import sys
import warnings
from pathlib import Path

from ... import formats
from ...dialects.core.errors import InvalidInput
from ...dialects.core.structure import walk
from ...formats.reproducer import Reproducer
from ...passes.engine.pipeline import PartlyDone
from ...proptest.counterexamples import describe, reduced, replay_command
from ...proptest.judge.verdict import Judge
from .. import judging, options
from ..reduce_by_command import reduce_for_command

SUMMARY = "shrink a module for as long as a pipeline, or a command of yours, still fails on it"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_pipeline(parser)
    judging.add_arguments(parser)
    add = parser.add_argument
    add("--command", help="it gets the module's file as {} or last, and must keep its non-zero exit code")
    add("--match", default="", metavar="REGEX", help="the command fails when its output has this")
    add("-o", "--output", type=Path, help="a reproducer (.mlir), or with --command the module in any format")


def _for_command(args: argparse.Namespace) -> None:
    if args.passes or args.oracle:
        raise InvalidInput("--command runs alone: put the passes in the command")
    options.load_plugins(args)
    module = formats.load(args.model, allow_unregistered=True)
    suffix = args.model.suffix.lower() if formats.is_writable(args.model.suffix.lower()) else ".mlir"
    smallest = reduce_for_command(module, args.command, args.match, suffix, args.entry)
    before, after = (sum(1 for _ in walk(each)) for each in (module, smallest))
    print(f"reduced from {before} ops to {after}", file=sys.stderr)
    if args.output:
        formats.save(smallest, args.output)
    else:
        print(formats.to_text(smallest), end="")


def _for_pipeline(args: argparse.Namespace) -> None:
    assets = options.assets_of(args)
    judge = judging.judge_of(args, args.entry, assets)
    if args.passes or args.oracle:
        module, judge = judging.model_of(args, judge, allow_unregistered=True)
        # A crash needs no inputs, and a module that makes one may not run.
        failure = judge.failure(module, None) or judge.failure(module, judging.inputs_of(args, module), True)
    else:
        saved = Reproducer.load(args.model)
        judge = Judge.of(saved, assets)
        failure = judge.failure(saved.module, saved.inputs, insists=True)
    if failure is None:
        raise InvalidInput("the pipeline does not fail on this module", place=str(args.model))
    path = judge.reproducer(failure := reduced(judge, failure)).save(args.output)
    print(f"{describe(failure, None)}\n\nreplay it with: {replay_command(judge, path)}")


def run(args: argparse.Namespace) -> int:
    warnings.simplefilter("ignore", PartlyDone)  # these programs are not the user's
    if args.match and not args.command:
        raise InvalidInput("--match needs --command")
    (_for_command if args.command else _for_pipeline)(args)
    return 0
