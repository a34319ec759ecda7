"""Each ONNX domain is a dialect. The default one also has the ops that give a graph its structure."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from importlib.metadata import entry_points
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure

from ..core.attributes import to_python
from ..core.builder import Builder, Operand, Value, Vocabulary, current_builder, region
from ..core.context import OpenDialect
from ..core.dense import TensorAttr, parse_tensor_attr
from ..core.dim import Size
from ..core.errors import InvalidInput, InvalidIR, PasswrightError, check
from ..core.misread_tensors import new_op_with_exact_value
from ..core.ops import Op, OpDef, attributes_of
from ..core.registry import REGISTRY
from ..core.sparse_syntax import parse_sparse
from ..core.structure import functions_of
from ..core.types import Array, Type, view
from ..shipped import ONNX
from . import types
from .definitions import OnnxOp, encode_attribute, is_label
from .old_attributes import meaning_of
from .protos import as_bytes, write_attribute
from .schemas import AttributeSpec, Parameter, Schema, history, names_in, newest_schema, versioned_names_in
from .sizes import result_sizes

_OPERATORS = {
    "add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "pow": "Pow", "and": "And", "or": "Or", "xor": "Xor",
    "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual", "neg": "Neg", "not": "Not",
    "matmul": "MatMul", "eq": "Equal", "min": "Min", "max": "Max", "where": "Where",
}  # fmt: skip


class _Vocabulary(Vocabulary):
    def constant(self, array: Array) -> Value:
        return Constant(value=array)

    def absent(self) -> Value:
        return NoValue(value=UnitAttr(), result=types.ABSENT)

    def operator(self, name: str, operands: Sequence[Operand]) -> Value:
        if name == "vector":
            return DEFAULT["Reshape"](*operands, [1])
        if name == "concatenate":
            return DEFAULT["Concat"](*operands, axis=0)
        return DEFAULT[_OPERATORS[name]](*operands)

    def axis_size(self, x: Value, axis: int) -> Value:
        return DEFAULT["Gather"](DEFAULT["Shape"](x), np.int64(axis))

    def result_sizes(self, result: SSAValue) -> Sequence[Size | None]:
        return result_sizes(Value(result))

    def terminate(self, results: Sequence[Value]) -> None:
        Yield.many(*results, result=())


VOCABULARY = _Vocabulary()


def subgraph(argument_types: Sequence[Type], body: Callable[..., Any]) -> Region:
    """The body of an If, Loop or Scan. Its ops stay ONNX even while a lowering builds it."""
    outer = current_builder()
    with Builder(outer.block, VOCABULARY, outer.location).active():
        return region(argument_types, body)


class _Standard(OnnxOp):
    """onnx-mlir's text may give it the attributes of an old version."""

    @cached_property
    def op_class(self) -> type[Op]:
        made = super().op_class
        made.create = staticmethod(self._create)  # pyright: ignore[reportAttributeAccessIssue]
        return made

    def _create(self, **parts: Any) -> Operation:
        stored = {**parts.get("attributes", {}), **parts.get("properties", {})}
        parts["operands"] = operands = list(parts.get("operands", ()))
        name, specs = self.schema.name, self.schema.attributes
        if not all(key in specs or is_label(key) for key in stored):
            name, idle = meaning_of(self.schema, stored)
            stored = {key: value for key, value in stored.items() if key not in idle}
            parts |= {"attributes": stored, "properties": {}}
        # xDSL makes a clone without operands, and adds them later.
        if name == "Split" and operands and "num_outputs" not in stored and all(map(_is_empty, operands[1:])):
            name = "SplitV13"  # whose results alone say how many parts there are
        if name == self.schema.name:
            return new_op_with_exact_value(self.op_class, **parts)
        while operands and _is_empty(operands[-1]):
            operands.pop()
        return DOMAINS[self.schema.domain][name].op_class.create(**parts)


def _is_empty(operand: SSAValue) -> bool:
    return types.is_absent(view(operand.type))


_LITERAL = re.compile(r"(dense|sparse)\s*<")


def _parse_value(parser: Parser) -> Attribute:
    """xDSL's own parser refuses strings and sparse tensors, and changes some floats."""
    if (literal := _LITERAL.match(parser.lexer.input.content, parser.pos)) is None:
        return parser.parse_attribute()
    return parse_tensor_attr(parser) if literal[1] == "dense" else parse_sparse(parser)


def _parse_entry(parser: Parser) -> tuple[str, Attribute]:
    name = parser.expect(parser.parse_optional_identifier_or_str_literal, "expected an attribute's name")
    return name, _parse_value(parser) if parser.parse_optional_punctuation("=") else UnitAttr()


class _Constant(_Standard):
    has_syntax = True

    def given(self, op: Operation) -> dict[str, Any]:
        """onnx-mlir lets a constant have any other attribute."""
        return {name: value for name, value in super().given(op).items() if name in self.schema.attributes}

    def constant(self, op: Operation) -> Array | None:
        value = op.attributes.get("value")
        return value.data if isinstance(value, TensorAttr) else constant_from(self.given(op))

    def infer(
        self,
        operands: Sequence[Value],
        attributes: Mapping[str, Attribute],
        regions: Sequence[Region],
        count: int | None,
    ) -> Sequence[Type]:
        array = constant_from(
            {name: to_python(value) for name, value in attributes.items() if not is_label(name)}
        )
        if array is None:
            raise InvalidIR("it needs exactly one value")
        return [types.tensor_of(array.shape, array.dtype)]

    def refine(self, op: Operation) -> Sequence[Type]:
        return [view(type) for type in op.result_types]

    def verify(self, op: Operation) -> None:
        check(not op.operands and len(op.results) == 1, "it has no operands and one result")
        given = self.given(op)
        check(given, "it needs a value")
        check(len(given) == 1, f"it has more than one value: {', '.join(given)}")
        for name in given.keys() - {"value", "sparse_value"}:
            self._check_kind(name, given[name])
        if (array := self.constant(op)) is not None:  # else its weights were left out of the text
            found = types.tensor_of(array.shape, array.dtype)
            check(types.compatible(Value(op.results[0]).type, found), "its value does not have its type")

    def parse(self, parser: Parser) -> Operation:
        entries = parser.parse_optional_comma_separated_list(
            parser.Delimiter.BRACES, lambda: _parse_entry(parser)
        )
        if len(attributes := dict(entries or ())) < len(entries or ()):
            parser.raise_error("an attribute is given twice")
        if attributes and parser.parse_optional_punctuation(":"):
            return self.op_class.create(result_types=[parser.parse_type()], attributes=attributes)
        if "value" in attributes:
            parser.raise_error("expected ':'")
        value = _parse_value(parser)
        if (type := getattr(value, "type", None)) is None:
            parser.raise_error("expected a tensor, such as dense<1.0> : tensor<f32>")
        return self.op_class.create(result_types=[type], attributes={"value": value, **attributes})

    def print(self, op: Operation, printer: Printer) -> None:
        attributes = op.attributes | op.properties
        if list(attributes) == ["value"] and getattr(attributes["value"], "type", None) == op.result_types[0]:
            printer.print_string(" ")
            printer.print_attribute(attributes["value"])
        else:
            printer.print_op_attributes(attributes)
            printer.print_string(" : ")
            printer.print_attribute(op.result_types[0])


_CONSTANT_DTYPES = {"int": np.int64, "float": np.float32, "string": object}


def constant_from(attributes: Mapping[str, Any]) -> Array | None:
    """The value of a Constant, whichever of its attributes holds it."""
    if len(attributes) != 1:
        return None
    [(name, value)] = attributes.items()
    if isinstance(value, np.ndarray):
        return value
    if (dtype := _CONSTANT_DTYPES.get(name.removeprefix("value_").removesuffix("s"))) is None:
        return None
    return as_bytes(np.array(value, dtype)) if dtype is object else np.array(value, dtype)


class _Terminator(OpDef):
    """Unlike `func.return`, it may give values whose shapes are better known than the signature's."""

    has_syntax = True

    def __init__(self, name: str) -> None:
        super().__init__(name, VOCABULARY, (IsTerminator(),))

    def verify(self, op: Operation) -> None:
        if (signature := getattr(op.parent_op(), "function_type", None)) is not None:
            wanted, given = signature.outputs.data, op.operand_types
            agree = len(wanted) == len(given) and all(
                map(types.compatible, map(view, wanted), map(view, given))
            )
            check(agree, "its operands are not the function's results")

    def parse(self, parser: Parser) -> Operation:
        attributes = parser.parse_optional_attr_dict()
        names = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        operands = []
        if names:
            parser.parse_punctuation(":")
            given = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
            operands = parser.resolve_operands(names, given, parser.pos)
        return self.op_class.create(operands=operands, attributes=attributes)

    def print(self, op: Operation, printer: Printer) -> None:
        printer.print_op_attributes(op.attributes)
        if op.operands:
            printer.print_string(" ")
            printer.print_list(op.operands, printer.print_ssa_value)
            printer.print_string(" : ")
            printer.print_list(op.operand_types, printer.print_attribute)


class _EntryPoint(OpDef):
    uses_properties = False

    def verify(self, op: Operation) -> None:
        check(isinstance(op.get_attr_or_prop("func"), SymbolRefAttr), "it needs `func = @name`")


class _Custom(OnnxOp):
    """An op without a schema. It may have side effects, so no pass touches it."""

    def __init__(self) -> None:
        anything = (Parameter("values", "", is_optional=True, is_variadic=True),)
        super().__init__("onnx.Custom", Schema("", "Custom", anything, anything), VOCABULARY)
        self.traits = ()
        self.op_class.create = staticmethod(self._create)  # pyright: ignore[reportAttributeAccessIssue]
        self.op_class.display_name = property(lambda op: ".".join(filter(None, identity_of(op))))  # pyright: ignore[reportAttributeAccessIssue]

    def _create(self, **parts: Any) -> Operation:
        """onnx-mlir writes every op that it does not know this way, so read those that we know as themselves."""
        stored = {**parts.get("attributes", {}), **parts.get("properties", {})}
        domain, name = (getattr(stored.get(key), "data", "") for key in ("domain_name", "function_name"))
        own = {key: value for key, value in stored.items() if key not in _CUSTOM_ONLY}
        known = find_op(domain, name)
        if (
            known
            and known.schema.standard is None
            and all(is_label(k) or k in known.schema.attributes for k in own)
        ):
            return known.op_class.create(**parts | {"attributes": own, "properties": {}})
        return Op.create.__func__(self.op_class, **parts)  # pyright: ignore[reportFunctionMemberAccess]

    def given(self, op: Operation) -> dict[str, Any]:
        return {name: value for name, value in super().given(op).items() if name not in _CUSTOM_ONLY}

    def infer(
        self,
        operands: Sequence[Value],
        attributes: Mapping[str, Attribute],
        regions: Sequence[Region],
        count: int | None,
    ) -> Sequence[Type]:
        return [types.UNKNOWN] * (1 if count is None else count)

    def verify(self, op: Operation) -> None:
        check(isinstance(op.get_attr_or_prop("function_name"), StringAttr), "it needs a function_name")


_CUSTOM_ONLY = {
    "domain_name",
    "function_name",
    "output_element_type",
    "shape_infer_pattern",
    "inputs_for_infer",
}


def identity_of(op: Operation) -> tuple[str, str]:
    """The domain and the name that a file gives this op."""
    definition: OnnxOp = op.definition  # pyright: ignore[reportAttributeAccessIssue]
    if definition is not Custom:
        return definition.schema.domain, definition.schema.name
    domain, name = (getattr(op.get_attr_or_prop(key), "data", "") for key in ("domain_name", "function_name"))
    return domain, name


DOMAINS: dict[str, "Domain"] = {}


class Domain:
    """The ops of one ONNX domain, as attributes: `onnx.microsoft.FusedGemm`. Make one to add your own."""

    def __init__(self, name: str, dialect: str, version: int = 1) -> None:
        """`dialect` is the prefix of its ops in MLIR text. `version` is the opset of a module that names none."""
        if not re.fullmatch(r"[A-Za-z_]\w*", dialect):
            raise InvalidInput(f"{dialect!r} cannot be the name of a dialect")
        if taken := next(
            (d for d in DOMAINS.values() if (d.name == name) != (d.dialect.name == dialect)), None
        ):
            raise InvalidInput(f"the domain '{taken.name}' already has the dialect '{taken.dialect.name}'")
        self.name, self.version = name, version
        self.dialect = _Dialect(self, dialect)
        self.ops: dict[str, OnnxOp] = {}
        DOMAINS[name] = self
        REGISTRY.add_prefix(ONNX, dialect, lambda: self.dialect)

    def define(
        self, name: str, inputs: Sequence[str], outputs: Sequence[str] = ("output",), **attributes: Any
    ) -> OnnxOp:
        """Add an op. `"bias?"` is optional and `"parts*"` variadic; `"ids:tensor(int64)"` has a type of its own.

        An attribute is given by its default or, if it is required, by its type: `int`, `float` or `str`.
        """
        specs = {
            key: AttributeSpec(write_attribute(key, value(), None).type, None, True)
            if isinstance(value, type)
            else AttributeSpec(write_attribute(key, value, None).type, to_python(encode_attribute(value)))
            for key, value in attributes.items()
        }
        schema = Schema(
            self.name, name, [*map(Parameter.parse, inputs)], [*map(Parameter.parse, outputs)], specs
        )
        self.ops[name] = OnnxOp(f"{self.dialect.name}.{name}", schema, VOCABULARY)
        return self.ops[name]

    def find(self, name: str) -> OnnxOp | None:
        if name not in self.ops:
            schema, old = newest_schema(self.name, name), re.fullmatch(r"(\w+)V(\d{1,3})", name)
            legacy = history(self.name, old[1]).get(int(old[2])) if old and schema is None else None
            if (schema := schema or legacy) is None:
                return None
            kind = _Standard if schema.standard and not legacy else OnnxOp
            self.ops[name] = kind(f"{self.dialect.name}.{name}", schema, VOCABULARY, legacy is not None)
        return self.ops[name]

    def __getitem__(self, name: str) -> OnnxOp:
        if (found := self.find(name)) is None:
            raise NoSuchOp(f"there is no op {self.dialect.name}.{name}")
        return found

    __getattr__ = __getitem__

    def __dir__(self) -> list[str]:
        return sorted({*names_in(self.name), *self.ops})


class NoSuchOp(PasswrightError, AttributeError):
    """A domain is asked for an op that it does not have."""


class _Dialect(OpenDialect):
    def __init__(self, domain: Domain, name: str) -> None:
        own_types = [
            types.StringType,
            types.SequenceType,
            types.OptionalType,
            types.MapType,
            types.LayoutAttr,
        ]
        super().__init__(name, [], own_types if name == "onnx" else [])
        self.__dict__["domain"] = domain

    domain: Domain

    @property
    def operations(self) -> Iterator[type[Operation]]:
        """All of them, because xDSL's own tools cannot ask for one."""
        domain, names = self.domain, dir(self.domain)
        yield from (domain[name].op_class for name in names)
        others = {name: (domain, name) for name in versioned_names_in(domain.name)}
        if domain is DEFAULT:
            yield from (op.op_class for op in OWN_OPS)
            others |= {name: (domain, ours) for name, ours in _ONNX_MLIR_NAMES.items()}
            others |= {name: (each, name) for each in (ml, preview, training) for name in names_in(each.name)}
        for name in others.keys() - names:
            yield _spelling(f"{self.name}.{name}", *others[name])

    def find_op(self, name: str) -> type[Operation] | None:
        found = self.domain.find(name.partition(".")[2])
        return found and found.op_class


def _spelling(name: str, domain: Domain, meant: str) -> type[Operation]:
    """Reads as another op, whose definition waits until a text needs it."""

    def create(**parts: Any) -> Operation:
        return domain[meant].op_class.create(**parts)

    return type(name, (Operation,), {"name": name, "create": staticmethod(create)})


_ONNX_MLIR_NAMES = {"MaxPoolSingleOut": "MaxPool", "BatchNormalizationInferenceMode": "BatchNormalization"}

DEFAULT = Domain("", "onnx", 21)
ml = Domain("ai.onnx.ml", "onnx_ml", 3)
preview = Domain("ai.onnx.preview", "onnx_preview")
training = Domain("ai.onnx.preview.training", "onnx_training")
microsoft = Domain("com.microsoft", "microsoft")
nchwc = Domain("com.microsoft.nchwc", "nchwc")

Constant = DEFAULT.ops["Constant"] = _Constant("onnx.Constant", DEFAULT["Constant"].schema, VOCABULARY)
Custom = _Custom()
NoValue = OpDef("onnx.NoValue", VOCABULARY, (Pure(),))
NoValue.uses_properties = False
Return, Yield = _Terminator("onnx.Return"), _Terminator("onnx.Yield")
EntryPoint = _EntryPoint("onnx.EntryPoint", VOCABULARY, ())
OWN_OPS: list[OpDef] = [Custom, NoValue, Return, Yield, EntryPoint]
"""The ops of the dialect that no file has. `extras` adds the rest."""


@cache
def _load_installed_domains() -> None:
    for entry in entry_points(group=ONNX.plugins):
        entry.load()


def find_op(domain: str, name: str) -> OnnxOp | None:
    """The op that a node of this domain and type stands for."""
    domain = "" if domain == "ai.onnx" else domain
    if domain not in DOMAINS:
        _load_installed_domains()
    found = DOMAINS[domain].find(name) if domain in DOMAINS else None
    return None if found is None or found.is_legacy else found


def entry_function(module: ModuleOp) -> FuncOp:
    """The function that is the model's graph: the entry point, `main`, or the only public function."""
    functions = functions_of(module)
    named = [attributes_of(op)["func"] for op in module.ops if op.name == EntryPoint.name]
    public = [
        name for name, function in functions.items() if function.sym_visibility != StringAttr("private")
    ]
    candidates = named or (["main"] if "main" in functions else public or list(functions))
    if len(candidates) != 1 or candidates[0] not in functions:
        raise InvalidInput("the module needs one onnx.EntryPoint that names a function, or a function @main")
    return functions[candidates[0]]
