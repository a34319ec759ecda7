"""`passwright hunt`."""

import argparse
from pathlib import Path

from ...dialects.core.errors import InvalidInput
from ...proptest.hunt.campaign import hunt
from ...proptest.hunt.target import TIMEOUT, external, preset_named
from ...proptest.judge.contract import CONTRACTS

SUMMARY = "find the faults of anyone's optimizer; the exit code is 1 if there is a new one"
_INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("preset", nargs="?", help="onnxruntime, onnxscript, onnxoptimizer, onnxsim, onnxslim or xla")
    add("--command", help="in place of a preset, as in 'my-opt {in} -o {out}'; no shell reads it")
    add("--format", help="of the command's files: onnx (default) or stablehlo")
    add("-o", "--output", type=Path, metavar="FOLDER", help="write the findings here, or resume from there")
    add("--seconds", type=float, help="the time budget (default: 60, unless --max-programs is given)")
    add("--max-programs", type=int, metavar="N", help="stop after this many programs")
    add("--jobs", type=int, default=1, help="local processes (default: 1)")
    add("--from", dest="source", type=Path, metavar="MODEL", help="also try pieces of this model")
    add("--ops", default="", metavar="OP,...", help="ops to aim at, such as onnx.Pad,onnx.Conv")
    add(
        "--contract",
        choices=CONTRACTS,
        default="fast-math",
        help="how results may differ (default: fast-math)",
    )
    add("--timeout", type=float, default=TIMEOUT, help="a longer call is a hang (default: %(default)s s)")
    add("--seed", type=int)


def run(args: argparse.Namespace) -> int:
    if (args.preset is None) == (args.command is None):
        raise InvalidInput("give either a preset or --command")
    if args.command is None:
        target = preset_named(args.preset, args.format, args.timeout)
    else:
        target = external(args.command, args.format, timeout=args.timeout)
    found = hunt(
        target,
        args.seconds,
        args.seed,
        [op for op in args.ops.split(",") if op],
        max_programs=args.max_programs,
        contract=args.contract,
        pieces_from=args.source,
        output=args.output,
        jobs=args.jobs,
    )
    print(found)
    return 1 if found else _INTERRUPTED if found.is_interrupted else 0
