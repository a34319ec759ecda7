"""MLIR text in and out."""

import re
from collections.abc import Iterator, Sequence
from io import StringIO
from pathlib import Path
from struct import error as StructError
from typing import IO

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.printer import Printer as XdslPrinter
from xdsl.utils.exceptions import DiagnosticException, ParseError

from ..dialects.core.attributes import to_python
from ..dialects.core.context import carrying_context
from ..dialects.core.dense import TensorAttr
from ..dialects.core.dense_syntax import quote
from ..dialects.core.errors import InvalidInput, PasswrightError
from ..dialects.core.locations import origin_of
from ..dialects.core.ops import Op
from ..dialects.core.progress import count_op, long_work
from ..dialects.core.types import view
from ..dialects.core.verifier import verify
from ..dialects.core.xdsl_private import is_named, set_printed_name
from .files import read_text, replacing
from .foreign import refuse_meaningful
from .parser import EMPTY_BODY, Parser

_SPLIT = re.compile(r"(?m)^[ \t]*// -----.*$")
_LONGEST_NAME = 4000
"""Python refuses to read a number of many more digits."""


class Printer(XdslPrinter):
    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, builtin.UnregisteredAttr) and attribute.value.data == EMPTY_BODY:
            self.print_string(
                f"{'!' if attribute.is_type.data else '#'}{attribute.attr_name.data.rstrip('.')}<>"
            )
        elif isinstance(attribute, builtin.DenseIntOrFPElementsAttr) and view(attribute.type).known_dtype:
            TensorAttr(to_python(attribute), attribute.type).print_builtin(self)  # xDSL drops -0.0
        else:
            super().print_attribute(origin_of(attribute))

    def print_op(self, op: Operation) -> None:
        count_op()
        super().print_op(op)
        if not self.print_debuginfo and isinstance(op, Op) and op.definition.needs_location(op):
            self.print_string(" ")
            self.print_attribute(op.location)

    def _keep_names(self, arguments: Sequence[SSAValue]) -> None:
        """Callers give a function's arguments by name, so `%x_1` must not become `%x`, or another's name."""
        hints = [argument.name_hint for argument in arguments if argument.name_hint]
        if len(set(hints)) == len(hints) and all(len(hint) < _LONGEST_NAME for hint in hints):
            for argument in arguments:
                if hint := argument.name_hint:
                    stem = argument.extract_valid_name(hint)
                    following = int(hint[len(stem) + 1 :] or 0) + 1
                    set_printed_name(self, argument, hint)
                    self.ssa_names[stem] = max(self.ssa_names.get(stem, 0), following)

    def print_ssa_value(self, value: SSAValue) -> str:
        if isinstance(value, BlockArgument) and value.index == 0 and not is_named(self, value):
            function = value.block.parent_op()
            if isinstance(function, FuncOp) and value.block is function.body.first_block:
                self._keep_names(value.block.args)
        if is_named(self, value):
            return super().print_ssa_value(value)
        # xDSL strips one numeric suffix, so `%x_1_2` could take the name of a second `%x`.
        while (hint := value.name_hint) and hint[-1].isdigit() and value.extract_valid_name(hint) != hint:
            value.name_hint = hint
        return super().print_ssa_value(value)

    def print_bytes_literal(self, bytestring: bytes) -> None:
        self.print_string(quote(bytestring))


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
    stream = StringIO()
    write_module(module, stream, generic, locations)
    return stream.getvalue()


def load(path: Path, allow_unregistered: bool = False) -> ModuleOp:
    return read_program(read_text(path), str(path), allow_unregistered)


def save(module: ModuleOp, path: Path) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as stream:
        write_module(module, stream)
