"""MLIR text in and out."""

import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from struct import error as StructError
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException, ParseError

from ..dialects.core.context import carrying_context
from ..dialects.core.errors import InvalidInput, PasswrightError
from ..dialects.core.progress import long_work
from ..dialects.core.verifier import verify
from .files import read_text, replacing
from .foreign import refuse_meaningful
from .parser import Parser
from .printer import Printer

_SPLIT = re.compile(r"(?m)^[ \t]*// -----.*$")


@long_work("reading")
def read_module(
    context: Context, text: str, name: str, first_line: int = 1, implicit_module: bool = True
) -> ModuleOp:
    """Parse without verifying."""
    text, parser = text.removeprefix("\ufeff"), None
    try:
        parser = Parser(context, text, name, first_line)
        if parser.at_end():
            return ModuleOp([])
        return parser.parse_module(implicit_module)
    except ParseError as error:
        position, message = error.span.start, error.msg
    except PasswrightError as error:
        position, message = parser.pos if parser else 0, error.message
    except RecursionError:
        position, message = parser.pos if parser else 0, "this is nested deeper than Python's stack allows"
    # xDSL's attributes and op parsers refuse what they are given with assorted errors.
    except (DiagnosticException, *_ASSORTED) as error:
        position, message = parser.pos if parser else 0, str(error) or "malformed op"
    line, column = first_line + text.count("\n", 0, position), position - text.rfind("\n", 0, position)
    failure = SyntaxFailure(message, place=f"{name}:{line}:{column}")
    failure.op_name = parser.open_ops[-1] if parser and parser.open_ops else ""
    raise failure


class SyntaxFailure(InvalidInput):
    """The text is not MLIR."""


_ASSORTED = (ValueError, ArithmeticError, AssertionError, NotImplementedError, StructError)


def split(text: str) -> Iterator[tuple[str, int]]:
    """The parts between `// -----` lines, each with the number of its first line."""
    line = 1
    for part in _SPLIT.split(text):
        yield part, line
        line += part.count("\n")


def read_program(text: str, name: str, allow_unregistered: bool = False, first_line: int = 1) -> ModuleOp:
    """Parse without verifying. Another tool's attributes are carried along where they are only notes."""
    carried: set[str] = set()
    module = read_module(context := carrying_context(allow_unregistered, carried), text, name, first_line)
    if carried:
        refuse_meaningful(module, context, carried)
    return module


def parse(text: str, allow_unregistered: bool = False, *, name: str = "<text>") -> ModuleOp:
    """A verified module from MLIR text, in custom or generic form."""
    module = read_program(text, name, allow_unregistered)
    verify(module)
    return module


@long_work("writing")
def write_module(op: Operation, stream: IO[str], generic: bool = False, locations: bool = False) -> None:
    Printer(stream, print_generic_format=generic, print_debuginfo=locations).print_op(op)
    stream.write("\n")


def to_text(module: Operation, *, generic: bool = False, locations: bool = False) -> str:
    """MLIR text that `parse` reads back exactly. `generic` avoids every op's custom form."""
    stream = StringIO()
    write_module(module, stream, generic, locations)
    return stream.getvalue()


def load(path: Path, allow_unregistered: bool = False) -> ModuleOp:
    return read_program(read_text(path), str(path), allow_unregistered)


def save(module: ModuleOp, path: Path) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as stream:
        write_module(module, stream)
