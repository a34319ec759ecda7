"""xDSL's printer, mended where it loses something, and spelling each repeated attribute and op only once."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from io import StringIO

from xdsl.dialects import builtin
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from ..dialects.core.attributes import to_python
from ..dialects.core.dense import TensorAttr
from ..dialects.core.dense_syntax import quote
from ..dialects.core.locations import origin_of
from ..dialects.core.ops import Op
from ..dialects.core.progress import count_op
from ..dialects.core.types import view
from ..dialects.core.xdsl_private import OpenPrinter, likeness, operand_values
from .parser import EMPTY_BODY

_LONGEST_NAME = 4000
"""Python refuses to read a number of many more digits."""
_LONGEST_KEPT = 2000
_PLAIN_STRING = re.compile(r"[ !#-\[\]-~]*")
_IDENTIFIER = re.compile(r"[a-zA-Z_][a-zA-Z0-9_$.]*")
_HOLE = "\0"
"""Stands for an operand. Strings are printed with it escaped."""


def _as_our_tensor(attribute: Attribute) -> TensorAttr | None:
    if type(attribute) is not builtin.DenseIntOrFPElementsAttr:
        return None
    return TensorAttr(to_python(attribute), attribute.type) if view(attribute.type).known_dtype else None


class Printer(OpenPrinter):
    _holes: list[SSAValue] | None = None
    """While an op is printed as a model for others: the values that were left out."""

    @cached_property
    def _spellings(self) -> dict[int, tuple[str, Attribute]]:
        """By identity, since hashing an attribute costs as much as printing it. The attribute keeps its id taken."""
        return {}

    @cached_property
    def _models(self) -> dict[Hashable, tuple[str, list[int], object]]:
        return {}

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            super().print_string(text, indent=indent)
        else:
            self.stream.write(text)

    def _captured(self, write: Callable[[], object]) -> str:
        stream, self.stream = self.stream, (scratch := StringIO())
        try:
            write()
        finally:
            self.stream = stream
        return scratch.getvalue()

    def _spelled(self, attribute: Attribute) -> str:
        if (known := self._spellings.get(id(attribute))) is not None:
            return known[0]
        if type(attribute) is builtin.StringAttr and _PLAIN_STRING.fullmatch(attribute.data):
            return f'"{attribute.data}"'
        if type(attribute) is builtin.ArrayAttr:
            text = f"[{', '.join(map(self._spelled, attribute.data))}]"
        else:
            text = self._captured(lambda: self._print_anew(attribute))
        if len(text) < _LONGEST_KEPT and "\n" not in text:
            self._spellings[id(attribute)] = text, attribute
        return text

    def print_attribute(self, attribute: Attribute) -> None:
        if self.printing_location:  # inside another location, it has no `loc(...)` of its own
            self._print_anew(attribute)
        else:
            self.stream.write(self._spelled(origin_of(attribute)))

    def _print_anew(self, attribute: Attribute) -> None:
        if isinstance(attribute, builtin.UnregisteredAttr) and attribute.value.data == EMPTY_BODY:
            sigil = "!" if attribute.is_type.data else "#"
            self.print_string(f"{sigil}{attribute.attr_name.data.rstrip('.')}<>")
        elif (dense := _as_our_tensor(attribute)) is not None:
            dense.print_builtin(self)  # xDSL drops -0.0
        else:
            super().print_attribute(origin_of(attribute))

    def print_bytes_literal(self, bytestring: bytes) -> None:
        self.print_string(quote(bytestring))

    def print_attr_dict(self, attr_dict: Mapping[str, Attribute]) -> None:
        if self.printing_location:
            super().print_attr_dict(attr_dict)
        else:
            self.stream.write(f"{{{self._entries(attr_dict)}}}")

    def print_op(self, op: Operation) -> None:
        count_op()
        if op.regions or not isinstance(op, Op | CallOp) or self.print_properties_as_attributes:
            super().print_op(op)
        else:
            results = ", ".join(map(self._name, op.results))
            is_generic = self.print_generic_format or type(op).print is Operation.print
            body = self._generic(op) if is_generic else self._custom(op)
            place = f" {self._spelled(origin_of(op.location))}" if self.print_debuginfo else ""
            self.stream.write(f"{results} = {body}{place}" if results else body + place)
        if not self.print_debuginfo and isinstance(op, Op) and op.definition.needs_location(op):
            self.print_string(" ")
            self.print_attribute(op.location)

    def _custom(self, op: Operation) -> str:
        operands, key = operand_values(op), likeness(op)
        if (model := self._models.get(key)) is not None:
            return model[0].format(*[self._name(operands[index]) for index in model[1]])
        holes = self._holes = []
        pieces = self._captured(lambda: op.print(self)).split(_HOLE)
        self._holes = None
        if len(pieces) != len(holes) + 1:
            return op.name + self._captured(lambda: op.print(self))
        form = op.name + "{}".join(piece.replace("{", "{{").replace("}", "}}") for piece in pieces)
        is_plain = len(form) < _LONGEST_KEPT and "\n" not in form and not op.successors
        if is_plain and len(set(operands)) == len(operands) and set(holes) <= set(operands):
            alive = (*op.properties.values(), *op.attributes.values(), op.operand_types, op.result_types)
            self._models[key] = form, list(map(operands.index, holes)), alive
        return form.format(*map(self._name, holes))

    def _generic(self, op: Operation) -> str:
        operands, spelled = operand_values(op), self._spelled
        names = ", ".join(map(self._name, operands))
        successors = self._captured(lambda: self.print_successors(op.successors)) if op.successors else ""
        properties = f" <{{{self._entries(op.properties)}}}>" if op.properties else ""
        attributes = f" {{{self._entries(op.attributes)}}}" if op.attributes else ""
        inputs, outputs = ", ".join([spelled(x.type) for x in operands]), [x.type for x in op.results]
        is_bare = len(outputs) == 1 and type(outputs[0]) is not builtin.FunctionType
        given = spelled(outputs[0]) if is_bare else f"({', '.join(map(spelled, outputs))})"
        return f'"{op.name}"({names}){successors}{properties}{attributes} : ({inputs}) -> {given}'

    def _entries(self, attributes: Mapping[str, Attribute]) -> str:
        entries: list[str] = []
        for name, attribute in attributes.items():
            key = name if _IDENTIFIER.fullmatch(name) else quote(name.encode())
            entries.append(
                key if type(attribute) is builtin.UnitAttr else f"{key} = {self._spelled(attribute)}"
            )
        return ", ".join(entries)

    def _keep_names(self, arguments: Sequence[SSAValue]) -> None:
        """Callers give a function's arguments by name, so `%x_1` must not become `%x`, or another's name."""
        hints = [argument.name_hint for argument in arguments if argument.name_hint]
        if len(set(hints)) == len(hints) and all(len(hint) < _LONGEST_NAME for hint in hints):
            for argument in arguments:
                if hint := argument.name_hint:
                    stem = argument.extract_valid_name(hint)
                    following = int(hint[len(stem) + 1 :] or 0) + 1
                    self.value_names[argument] = hint
                    self.ssa_names[stem] = max(self.ssa_names.get(stem, 0), following)

    def _name(self, value: SSAValue) -> str:
        return "%" + (self.value_names.get(value) or self._new_name(value))

    def _new_name(self, value: SSAValue) -> str:
        if type(value) is BlockArgument and value.index == 0:
            function = value.block.parent_op()
            if isinstance(function, FuncOp) and value.block is function.body.first_block:
                self._keep_names(value.block.args)
                if value in self.value_names:
                    return self.value_names[value]
        # xDSL strips one numeric suffix, so `%x_1_2` could take the name of a second `%x`.
        while (hint := value.name_hint) and hint[-1].isdigit() and value.extract_valid_name(hint) != hint:
            value.name_hint = hint
        if hint:
            count = self.ssa_names.get(hint, 0)
            name, self.ssa_names[hint] = f"{hint}_{count}" if count else hint, count + 1
        else:
            name = self.next_number()
        self.value_names[value] = name
        return name

    def print_ssa_value(self, value: SSAValue) -> str:
        if self._holes is None:
            self.stream.write(name := self._name(value))
            return name[1:]
        self._holes.append(value)
        self.stream.write(_HOLE)
        return _HOLE
