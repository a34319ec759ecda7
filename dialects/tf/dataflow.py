"""The nodes of V1 control flow in `tf_executor`. TensorFlow's syntax for them is read, and the generic one printed."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import FunctionType, i1, i32
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser, UnresolvedOperand

from ..core.attributes import to_attribute
from ..core.errors import check
from ..core.types import tensor
from .definition import MANY, Signature, TfOp
from .ops import VOCABULARY
from .types import CONTROL, TokenType

TOKEN = TokenType()
_FLAG, _INDEX = (tensor((), element).attribute for element in (i1, i32))
_MOST_BRANCHES = 1 << 16
_Short = Callable[[Attribute], tuple[Sequence[Attribute], Sequence[Attribute]]]


def data_of(op: Operation) -> list[SSAValue]:
    """Its operands that are not control tokens."""
    return [operand for operand in op.operands if operand.type != CONTROL]


def _operands(parser: Parser) -> list[UnresolvedOperand]:
    first, rest = parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
    return parser.parse_optional_undelimited_comma_separated_list(first, rest) or []


class _Node(TfOp):
    def __init__(self, name: str, operands: int, results: int, short: _Short, **attributes: object) -> None:
        """`short` gives the types of the data operands and of the results, where the text has one type for all."""
        signature = Signature(max(operands, 0), results, True, attributes=attributes, traits=())
        super().__init__(f"tf_executor.{name}", VOCABULARY, signature)
        self._operands, self._short = operands, short
        setattr(self.op_class, "parse", staticmethod(self.parse))  # noqa: B010 - it is a class method

    def parse(self, parser: Parser) -> Operation:
        start, attributes, count = parser.pos, dict[str, object](), 1
        names = parser.parse_optional_comma_separated_list(
            parser.Delimiter.SQUARE, parser.parse_unresolved_operand
        )
        names = [*(names or ()), *_operands(parser)]
        if self is enter:
            parser.parse_keyword("frame")
            attributes["frame_name"] = parser.parse_str_literal()
            if parser.parse_optional_keyword("parallel_iterations"):
                attributes["parallel_iterations"] = parser.parse_integer()
            attributes["is_constant"] = bool(parser.parse_optional_keyword("constant"))
        elif self is switch_n:
            parser.parse_keyword("of")
            if not 0 < (count := parser.parse_integer()) <= _MOST_BRANCHES:
                parser.raise_error(f"expected from 1 to {_MOST_BRANCHES} outputs")
            attributes["num_outs"] = count
            controls = parser.parse_optional_comma_separated_list(
                parser.Delimiter.PAREN, parser.parse_unresolved_operand
            )
            names += controls or ()
        type = parser.parse_type() if self is not trigger and parser.parse_punctuation(":") else CONTROL
        if isinstance(type, FunctionType):
            inputs, results = type.inputs.data, type.outputs.data
        else:
            inputs, results = self._short(type)
            inputs, results = (
                [*inputs, *[CONTROL] * (len(names) - len(inputs))],
                [*list(results[:1]) * count, *results[1:]],
            )
        return self.op_class.create(
            operands=parser.resolve_operands(names, inputs, start),
            result_types=results,
            attributes={key: to_attribute(x) for key, x in attributes.items()}
            | parser.parse_optional_attr_dict(),
        )

    def verify(self, op: Operation) -> None:
        super().verify(op)
        parent, data = op.parent_op(), data_of(op)
        check(parent is not None and parent.name == "tf_executor.graph", "it must be directly in a graph")
        check(data == list(op.operands[: len(data)]), "its control tokens must come last")
        fits = bool(data) if self._operands == MANY else len(data) == self._operands
        check(fits, f"it cannot take {len(data)} operands that are not control tokens")
        ends_well = len(op.results) > (self is switch_n) and op.results[-1].type == CONTROL
        check(self is sink or ends_well, "its last result must be a control token")
        if self is source:
            users = [use.operation.name for use in op.results[1].uses]
            check(op.results[1].type == TOKEN and users == [sink.name], "its token must go to one sink")
        if self is sink:
            check(
                getattr(data[0].owner, "name", "") == source.name and data[0].type == TOKEN,
                "it needs a source's token",
            )


def _passing(type: Attribute) -> tuple[list[Attribute], list[Attribute]]:
    return [type], [type, CONTROL]


switch = _Node("Switch", 2, 3, lambda type: ([type, _FLAG], [type, type, CONTROL]))
switch_n = _Node("_SwitchN", 2, MANY, lambda type: ([type, _INDEX], [type, CONTROL]))
merge = _Node("Merge", MANY, 3, lambda type: ([type, type], [type, _INDEX, CONTROL]))
enter = _Node("Enter", 1, 2, _passing, frame_name=str, is_constant=False)
exit_ = _Node("Exit", 1, 2, _passing)
loop_condition = _Node("LoopCond", 1, 2, _passing)
source = _Node("NextIteration.Source", 0, 3, lambda type: ([], [type, TOKEN, CONTROL]))
sink = _Node("NextIteration.Sink", 2, 0, lambda type: ([TOKEN, type], []))
trigger = _Node("ControlTrigger", 0, 1, lambda _: ([], [CONTROL]))
OPS: Sequence[TfOp] = (switch, switch_n, merge, enter, exit_, loop_condition, source, sink, trigger)
