"""What the commands that judge a pipeline share."""

import argparse
from dataclasses import replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from .. import formats
from ..dialects.core.types import Array
from ..interp import Runner
from ..interp.signature import alone, input_aliases
from ..passes.engine.pipeline import passes_of
from ..proptest.judge.contract import CONTRACTS
from ..proptest.judge.oracles import ORACLES
from ..proptest.judge.verdict import Judge
from . import options
from .inputs import gather_inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--contract", choices=CONTRACTS, default="rounding", help="how results may differ (default: rounding)"
    )
    parser.add_argument("--oracle", choices=ORACLES, help="also compare with what this library computes")


def add_search(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seconds", type=float, default=30, help="the time budget (default: %(default)s)")
    add("--max-examples", type=int, metavar="N", help="stop after this many changed programs")
    add("--ops", default="", metavar="OP,...", help="ops to favour, such as stablehlo.pad,onnx.Conv")
    add("--seed", type=int)


def judge_of(args: argparse.Namespace, entry: str | None = None, assets: Path | None = None) -> Judge:
    options.load_plugins(args)
    return Judge(passes_of(args.passes), args.contract, args.oracle, entry, assets)


def model_of(
    args: argparse.Namespace, judge: Judge, allow_unregistered: bool = False
) -> tuple[ModuleOp, Judge]:
    """A library takes one module, so with an oracle only the entry's is judged."""
    module = formats.load(args.model, allow_unregistered=allow_unregistered)
    if not args.oracle:
        return module, judge
    module, args.entry = alone(module, args.entry)
    return module, replace(judge, entry=args.entry)


def inputs_of(args: argparse.Namespace, module: ModuleOp) -> list[Array]:
    executable = Runner(assets=options.assets_of(args)).compile(module, args.entry)
    return gather_inputs(executable.inputs, args.inputs, args.seed or 0, input_aliases(executable.function))
