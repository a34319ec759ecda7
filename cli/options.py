"""Options that several commands share."""

import argparse
import re
from pathlib import Path

from ..passes.engine.plugins import load_file


def add_load(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--load",
        action="append",
        default=[],
        metavar="FILE.py",
        help="run this file first; pipelines can then name its rules, patterns and passes",
    )


def load_plugins(args: argparse.Namespace) -> None:
    for path in args.load:
        load_file(path)


def add_pipeline(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "-p", "--passes", default="", required=required, metavar="PIPELINE", help="as for `passwright opt`"
    )
    add_load(parser)


def add_inputs(parser: argparse.ArgumentParser) -> None:
    # argparse would take `-inf`, `-1.` and `-1e-05` for options, and has no public way to say otherwise.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)
    parser.add_argument("model", type=Path)
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="[NAME=]INPUT",
        help='a .npy, .npz or .pb file, a literal such as [[1, 2.5]] or ["a"], or a shape such as 1x128 to draw',
    )
    parser.add_argument("--entry", help="a symbol, an exported name or MODULE::SYMBOL (default: main)")
    parser.add_argument("--seed", type=int, help="draw the inputs that are not given from this seed")
    add_assets(parser)


def add_overridable(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overridable",
        action="store_true",
        help="a weight that the file also lists as an input stays an input, with that weight as its default",
    )


def add_assets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--assets", type=Path, help="the folder of TensorFlow assets (default: the model's)")


def assets_of(args: argparse.Namespace) -> Path:
    return args.assets or (args.model if args.model.is_dir() else args.model.parent)
