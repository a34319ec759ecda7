"""`passwright inspect`."""

import argparse
from pathlib import Path

from ... import formats, passes
from .. import options
from ..summary import summary

SUMMARY = "show a model's signature, its ops by domain, and what is unsupported"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument(
        "--entry", help="a symbol or an exported name (default: main, or every public function)"
    )
    options.add_pipeline(parser)


def run(args: argparse.Namespace) -> int:
    options.load_plugins(args)
    module = formats.load(args.model, allow_unregistered=True)
    passes.run_pipeline(module, args.passes)
    print("\n".join(summary(module, args.entry)))
    return 0
