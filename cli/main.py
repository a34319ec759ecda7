"""The `passwright` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from .errors import exit_code

_COMMANDS = ("opt", "run", "inspect", "check", "fuzz", "prove", "hunt", "replay", "bisect", "reduce", "view")


def _overview() -> str:
    lines = (
        f"  {name:9}{importlib.import_module(f'.commands.{name}', __package__).SUMMARY}" for name in _COMMANDS
    )
    passes = importlib.import_module(".commands.opt", __package__).pass_listing(with_xdsl=False)
    return "\n".join(
        [
            "usage: passwright COMMAND [--help] ...",
            "       passwright --version",
            "",
            "commands:",
            *lines,
            "",
            passes,
        ]
    )


def _dispatch(arguments: Sequence[str]) -> int:
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help"):
        print(_overview())
        return 0 if arguments else 2
    if name == "--version":
        name, rest = "opt", [name]
    if name not in _COMMANDS:
        print(f"error: there is no command '{name}': expected one of {', '.join(_COMMANDS)}", file=sys.stderr)
        return 2
    command = importlib.import_module(f".commands.{name}", __package__)
    if name == "opt":  # xDSL's driver owns its parser
        return command.main(rest)
    parser = argparse.ArgumentParser(prog=f"passwright {name}", description=command.SUMMARY)
    command.add_arguments(parser)
    return command.run(parser.parse_intermixed_args(rest))


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_code(lambda: _dispatch(sys.argv[1:] if arguments is None else arguments))
