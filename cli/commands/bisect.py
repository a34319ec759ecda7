"""`passwright bisect`."""

import argparse

from ...proptest.reduce.bisection import find_culprit
from .. import judging, options

SUMMARY = "name the first single rewrite that changes a model's results"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_pipeline(parser, required=True)
    judging.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    judge = judging.judge_of(args, args.entry, options.assets_of(args))
    module, judge = judging.model_of(args, judge)
    culprit = find_culprit(judge, module, judging.inputs_of(args, module), insists=True)
    print(f"{culprit} is wrong: {culprit.failure.message}" if culprit else "no rewrite changes the results")
    return int(culprit is not None)
