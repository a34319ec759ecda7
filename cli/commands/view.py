"""`passwright view`."""

import argparse
from pathlib import Path

from ... import formats
from ...formats.files import replacing
from ...passes.engine.pipeline import passes_of
from ...proptest.view.page import page
from .. import options

SUMMARY = "write one HTML page with the graph before and after, and what each rule changed"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    options.add_pipeline(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.html", help="default: the model's name")


def run(args: argparse.Namespace) -> int:
    options.load_plugins(args)
    module, name = formats.load(args.model, allow_unregistered=True), args.model.resolve().name
    path = args.output or Path(name).with_suffix(".html")
    text = page(module, passes_of(args.passes), name)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
    print(f"wrote {path}")
    return 0
