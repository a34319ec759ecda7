"""`passwright opt` and `passwright-opt`: xDSL's driver, with our parser, printer, formats and errors."""

import argparse
import inspect
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.metadata import version
from io import StringIO
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException
from xdsl.xdsl_opt_main import xDSLOptMain

from ... import formats
from ...dialects.core.context import make_context, multiverse
from ...dialects.core.errors import InvalidInput, PassError
from ...dialects.core.progress import long_work
from ...dialects.core.registry import load
from ...dialects.core.verifier import verify
from ...dialects.core.xdsl_private import clone
from ...formats import files, text
from ...formats.reproducer import Reproducer
from ...passes.engine.pipeline import available_passes, passes_of, run_passes, spelling
from ...passes.engine.registry import NAMED_PIPELINES, PASSES
from .. import errors, options, watch

SUMMARY = "run passes over a model, as xdsl-opt does"


def _summary(load: Callable[[], type[ModulePass]]) -> str:
    kind = load()
    # A dataclass without a docstring gets its signature for one.
    texts = (kind.__doc__, inspect.getdoc(inspect.getmodule(kind)))
    doc = next((t for t in texts if t and not t.startswith(kind.__name__ + "(")), f"xDSL's {kind.__name__}")
    return " ".join(inspect.cleandoc(doc).split("\n\n")[0].split()).split(". ")[0].removesuffix(".")


def pass_listing(with_xdsl: bool = True) -> str:
    sections = {
        "passes": {name: _summary(load) for name, load in PASSES.items()},
        "named pipelines": NAMED_PIPELINES,
    }
    if with_xdsl:
        others = {name: load for name, load in available_passes().items() if name not in PASSES}
        sections["passes of xDSL and its plug-ins"] = {name: _summary(load) for name, load in others.items()}
    rows = (
        "\n".join([f"{title}:", *(f"  {name}\n      {line}" for name, line in sorted(lines.items()))])
        for title, lines in sections.items()
    )
    return "\n\n".join(rows)


class _Opt(xDSLOptMain):
    failures = 0

    def register_all_dialects(self) -> None:
        self.ctx = make_context()

    def register_all_frontends(self) -> None:
        self.available_frontends.update(multiverse().all_frontends)

    def register_all_passes(self) -> None:
        """`setup_pipeline` finds passes by itself, and `--help` lists them below the options."""

    def register_all_targets(self) -> None:
        self.available_targets.update(multiverse().all_targets)

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        arg_parser.conflict_handler = arg_parser._optionals.conflict_handler = "resolve"
        super().register_all_arguments(arg_parser)
        options.add_load(arg_parser)
        options.add_overridable(arg_parser)
        watch.add_arguments(arg_parser)
        arg_parser.add_argument("-p", "--passes", "--pass-pipeline", default="", help="passes, listed below")
        arg_parser.add_argument("-v", "--version", action="store_true", help="print the version")
        plain_help = arg_parser.format_help
        arg_parser.format_help = lambda: f"{plain_help()}\n{pass_listing()}\n"

    def setup_pipeline(self) -> None:
        options.load_plugins(self.args)
        if not self.args.verify and (self.args.input or self.args.entry or self.args.oracle):
            raise InvalidInput("--input, --entry and --oracle are for --verify")
        self.ctx = make_context(self.args.allow_unregistered_dialect)  # a plug-in may add a dialect
        self.passes = passes_of(self.args.passes)

    def readers(self) -> Iterator[Callable[[], ModuleOp]]:
        """For each chunk of the input, a function that reads it."""
        args = self.args
        path = None if args.input_file in (None, "-") else Path(args.input_file)
        if args.frontend not in (None, "mlir"):
            chunks, extension = self.prepare_input()
            yield from (partial(self.parse_chunk, chunk, extension, line) for chunk, line in chunks)  # pyright: ignore[reportReturnType]
            return
        if path and not args.frontend and formats.is_binary(path):
            yield partial(formats.load, path, overridable=args.overridable)
            return
        name = str(path or "<stdin>")
        source = files.read_text(path) if path else files.decode(sys.stdin.buffer.read(), name)
        for chunk, line in text.split(source) if args.split_input_file else [(source, 1)]:
            yield partial(text.read_module, self.ctx, chunk, name, line, not args.no_implicit_module)

    def transformed(self, read: Callable[[], ModuleOp]) -> ModuleOp:
        module, verifies, watcher = read(), not self.args.disable_verify, watch.Watcher(self.args)
        if verifies:
            verify(module)
        watcher.starts_on(module)
        before = clone(module) if self.args.verify else None
        try:
            with watcher.active():
                run_passes(module, self.passes, verifies)
        except PassError as error:
            if not self.args.verify_diagnostics:
                # Running the earlier passes again costs nothing until a pass fails; a copy would.
                run_passes(module := read(), watcher.finished, verifies=False)
                saved = Reproducer(module, spelling(self.passes[len(watcher.finished)])).save()
                loads = "".join(f" --load {shlex.quote(path)}" for path in self.args.load)
                error.message += f"\nreproduce it with: passwright replay {shlex.quote(str(saved))}{loads}"
            raise
        watcher.summarize(module)
        if before is not None:
            verify_results = load("passwright.cli.verifying:verify_results")  # the kernels take long to load
            verify_results(self.args, before, module, self.passes, watcher)
        return module

    @long_work("writing")
    def output_resulting_program(self, prog: ModuleOp) -> str:
        args, stream = self.args, StringIO()
        if args.target != "mlir" or args.syntax_highlight:
            return super().output_resulting_program(prog)
        text.Printer(stream, args.print_op_generic, args.print_no_properties, args.print_debuginfo).print_op(
            prog
        )
        return stream.getvalue() + "\n"

    def chunk_text(self, read: Callable[[], ModuleOp]) -> str | None:
        """None for a part that fails. The parts after it still have their turn."""
        try:
            return self.output_resulting_program(self.transformed(read))
        except DiagnosticException as error:
            is_expected = self.args.parsing_diagnostics and isinstance(error, text.SyntaxFailure)
            if is_expected or self.args.verify_diagnostics:
                return f"{error}\n"
            if not self.args.split_input_file:
                raise
            errors.report(error)
            return None

    def run(self) -> None:
        if self.args.version:
            print(f"passwright {version('passwright')}, on xDSL {version('xdsl')}")
            return
        path = None if self.args.output_file in (None, "-") else Path(self.args.output_file)
        if path and formats.is_binary(path):
            read, *others = self.readers()
            if others:
                raise InvalidInput("this format holds one module, not a split input's", place=str(path))
            formats.save(self.transformed(read), path)
            return
        parts = list(map(self.chunk_text, self.readers()))
        output, self.failures = "// -----\n".join(part or "" for part in parts), parts.count(None)
        if path is None:
            sys.stdout.write(output)
        elif self.failures:
            raise InvalidInput(f"not written: {self.failures} of {len(parts)} parts failed", place=str(path))
        else:
            with files.replacing(path) as scratch:
                scratch.write_bytes(output.encode())


def main(arguments: Sequence[str] | None = None) -> int:
    (driver := _Opt(SUMMARY, arguments)).run()
    return int(driver.failures > 0)
