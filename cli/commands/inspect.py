"""`passwright inspect`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ... import formats, passes
from ...dialects.core.errors import PasswrightError
from ...dialects.core.verifier import verify
from ...formats import files, text
from .. import errors, options
from ..summary import summary

SUMMARY = "show a model's signature, its ops by domain, and what is unsupported"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument(
        "--entry", help="a symbol or an exported name (default: main, or every public function)"
    )
    parser.add_argument(
        "--split-input-file", action="store_true", help="take each part between `// -----` lines alone"
    )
    options.add_pipeline(parser)
    options.add_assets(parser)


def _show(args: argparse.Namespace, read: Callable[..., ModuleOp]) -> None:
    try:
        module, unreadable = read(allow_unregistered=False), None  # as `run` reads it
    except PasswrightError as error:
        module, unreadable = read(allow_unregistered=True), error
    passes.run_pipeline(module, args.passes)
    print("\n".join(summary(module, args.entry, options.assets_of(args), unreadable)))


def _read_part(part: str, name: str, line: int, allow_unregistered: bool) -> ModuleOp:
    verify(module := text.read_program(part, name, allow_unregistered, line))
    return module


def run(args: argparse.Namespace) -> int:
    options.load_plugins(args)
    if not args.split_input_file or formats.is_binary(args.model):
        _show(args, partial(formats.load, args.model))
        return 0
    code = 0
    for part, line in text.split(files.read_text(args.model)):
        print(f"// ----- {args.model}:{line}", flush=True)
        try:
            _show(args, partial(_read_part, part, str(args.model), line))
        except PasswrightError as error:
            errors.report(error)
            code = 1
    return code
