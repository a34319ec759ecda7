"""`passwright prove`."""

import argparse
import warnings
from pathlib import Path

from ... import formats
from ...dialects.core.errors import InvalidInput
from ...dialects.core.progress import SHOWS_PROGRESS
from ...passes.engine.pipeline import PartlyDone
from ...proptest.counterexamples import Counterexample
from ...proptest.prove.proof import prove
from ...proptest.prove.scope import Proof
from ...proptest.prove.two_modules import prove_equal
from .. import judging, options

SUMMARY = "decide for all inputs whether a pipeline is right, or two small modules are equal"
_UNKNOWN = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("modules", nargs="*", type=Path, metavar="MODULE", help="before and after, in place of a pipeline")
    options.add_pipeline(parser)
    judging.add_arguments(parser)
    judging.add_search(parser)
    add("--entry", help="of both modules (default: main)")


def _proof(args: argparse.Namespace) -> Proof:
    ops = [op for op in args.ops.split(",") if op]
    if args.passes and not args.modules and args.entry is None:
        options.load_plugins(args)
        settings = {"contract": args.contract, "oracle": args.oracle, "seconds": args.seconds}
        return prove(args.passes, ops, args.max_examples, args.seed, **settings)
    if len(args.modules) != 2 or args.passes or args.oracle or ops or args.max_examples is not None:
        raise InvalidInput(
            "give either a pipeline with -p, or two modules. Only modules take --entry, "
            "and only a pipeline takes --ops, --oracle and --max-examples"
        )
    if (args.seed or 0) < 0:
        raise InvalidInput("a seed cannot be negative")
    options.load_plugins(args)
    before, after = map(formats.load, args.modules)
    assets = [path if path.is_dir() else path.parent for path in args.modules]
    return prove_equal(before, after, args.contract, args.seconds, args.seed or 0, args.entry, assets)


def run(args: argparse.Namespace) -> int:
    warnings.simplefilter("ignore", PartlyDone)  # these programs are not the user's
    SHOWS_PROGRESS.set(False)
    try:
        print(proof := _proof(args))
    except Counterexample as counterexample:
        print(counterexample)
        return 1
    return 0 if proof else _UNKNOWN
