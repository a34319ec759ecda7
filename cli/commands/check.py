"""`passwright check`."""

import argparse
from pathlib import Path

from ...dialects.core.errors import PasswrightError
from ...proptest.judge.oracles import ORACLES
from ...proptest.model_runs import Harness, models_in
from .. import options

SUMMARY = "compile and run models on seeded inputs, and compare with an oracle"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE_OR_FOLDER")
    parser.add_argument(
        "--compare-with", choices=ORACLES, help="it gets the model as it was before the passes"
    )
    options.add_pipeline(parser)
    parser.add_argument(
        "--entry", help="a symbol or an exported name (default: main, or each public function)"
    )
    parser.add_argument(
        "--shapes",
        action="append",
        default=[],
        metavar="x:1x3,batch:2",
        help="shapes of inputs, or sizes of named axes (default: small sizes, drawn from the seed)",
    )
    parser.add_argument("--seed", type=int, default=Harness.seed)
    parser.add_argument(
        "--bound", type=float, default=Harness.bound, help="draw within ±this (default: %(default)s)"
    )
    parser.add_argument("--rtol", type=float, default=Harness.rtol, help="default: %(default)s")
    parser.add_argument("--atol", type=float, default=Harness.atol, help="default: %(default)s")
    parser.add_argument(
        "--op-by-op", action="store_true", help="step through on xDSL's interpreter, unplanned"
    )
    options.add_assets(parser)


def _passes(harness: Harness, path: Path) -> bool:
    try:
        reports = list(harness.reports(path))
    except PasswrightError as error:
        print(f"FAIL {path}: {error}")
        return False
    for report in reports:
        print(f"{'FAIL' if report.difference else 'ok  '} {path}: {report}")
    return not any(report.difference for report in reports)


def run(args: argparse.Namespace) -> int:
    options.load_plugins(args)
    same = ("compare_with", "passes", "entry", "seed", "bound", "rtol", "atol", "assets", "shapes")
    harness = Harness(planned=not args.op_by_op, **{name: getattr(args, name) for name in same})
    models = [model for path in args.paths for model in models_in(path)]
    passed = sum(_passes(harness, model) for model in models)
    print(f"{passed} of {len(models)} passed")
    return int(passed < len(models))
