"""`passwright view`."""

import argparse
from pathlib import Path

from ... import formats
from ...dialects.core.errors import InvalidInput
from ...formats.files import replacing
from ...formats.reproducer import Reproducer, is_reproducer
from ...passes.engine.pipeline import passes_of
from ...proptest.hunt.folder import is_finding, read_finding
from ...proptest.judge.verdict import Judge
from ...proptest.view.page import page, page_of_failure
from .. import options

SUMMARY = "write one HTML page that shows a model, what a pipeline does to it, or a failure"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a model, a reproducer, or the folder of a hunt's finding")
    options.add_pipeline(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.html", help="default: the model's name")


def _page(args: argparse.Namespace, name: str) -> str:
    if is_finding(args.model):
        if args.passes:
            raise InvalidInput(
                "a finding is shown as its optimizer left it, with no passes", place=str(args.model)
            )
        return read_finding(args.model).page()
    module = formats.load(args.model, allow_unregistered=True)
    if args.passes or not is_reproducer(module):
        return page(module, passes_of(args.passes), name)
    saved = Reproducer.load(args.model)
    judge = Judge.of(saved, args.model.parent)
    failure = judge.failure(saved.module, saved.inputs, insists=True)
    message = failure.message if failure else "This no longer fails."
    return page_of_failure(judge, saved.module, saved.inputs, message, name)


def run(args: argparse.Namespace) -> int:
    options.load_plugins(args)
    name = args.model.resolve().name
    path, text = args.output or Path(name).with_suffix(".html"), _page(args, name)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
    print(f"wrote {path}")
    return 0
