"""Writes each dialect's `__init__.pyi`, from which editors and type checkers learn its ops.

Run it after an op, or a name in a dialect's `__all__`, changes. It needs TensorFlow, whose registry names operands.
"""

import ast
import inspect
import keyword
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from passwright.dialects import onnx, stablehlo, tf
from passwright.dialects.onnx.definitions import OnnxOp
from passwright.dialects.onnx.domains import DEFAULT, Domain
from passwright.dialects.onnx.extras import EXTRAS
from passwright.dialects.onnx.schemas import names_in, versioned_names_in
from passwright.dialects.stablehlo.definition import HloOp
from passwright.dialects.tf.definition import TfOp
from passwright.dialects.tf.ops import OPS

HEADER = """\
# Written by tools/generate_stubs.py: do not edit.
# pyright: reportSelfClsParameterName=false, reportIncompatibleMethodOverride=false, reportGeneralTypeIssues=false
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Generic, Never, ParamSpec
from xdsl.ir import Dialect, Region
from ..core.builder import Operand as _O, Results, Value
from .{module} import {base}
{imports}
__all__ = {names}
_P = ParamSpec("_P")
_R = Results | EllipsisType
_B = Sequence[Region]
class _Op({base}, Generic[_P]):
    def __call__(self, *operands: _P.args, **attributes: _P.kwargs) -> Value: ...
    def many(self, *operands: _P.args, **attributes: _P.kwargs) -> Sequence[Value]: ...
def _op(signature: Callable[_P, None]) -> _Op[_P]: ...
DIALECTS: dict[str, Dialect]"""


def header(package: ModuleType, base: type, declared: Iterable[str]) -> str:
    """A stub hides its module, so it imports again whatever it does not declare itself."""
    wanted = set(package.__all__) - set(declared)
    imports = [
        f"from .{node.module or ''} import {', '.join(f'{name} as {name}' for name in names)}"
        for node in ast.parse(Path(str(package.__file__)).read_text()).body
        if isinstance(node, ast.ImportFrom)
        if (names := [alias.name for alias in node.names if alias.name in wanted])
    ]
    module = base.__module__.rpartition(".")[2]
    return HEADER.format(
        module=module, base=base.__name__, imports="\n".join(imports), names=sorted(package.__all__)
    )


def stub(name: str, operands: Sequence[str], attributes: Mapping[str, Any]) -> list[str]:
    """`x?` is an optional operand, and `x*` variadic. Any attribute may be left out, as a pattern does."""
    attributes = {key: value for key, value in sorted(attributes.items()) if _is_name(key)}
    parts, taken, is_optional, rest = [], {*attributes, "result", "regions"}, False, "*"
    for operand in operands:
        word = operand.rstrip("?*").replace("-", "_").replace(" ", "_")
        while word in taken or keyword.iskeyword(word):
            word += "_"
        taken.add(word)
        is_optional |= operand.endswith("?")
        if operand.endswith("*"):
            rest = f"*{word}: _O"
            break
        parts.append(f"{word}: _O{' = None' * is_optional}")
    parts += ["/", rest] if parts else [rest]
    parts += [f"{key}: object = {_shown(value)}" for key, value in attributes.items()]
    parts += ["result: _R = None", "regions: _B = ()"]
    return ["@_op", f"def {name}({', '.join(parts)}) -> None: ..."]


def _is_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def _shown(default: Any) -> str:
    if type(default) is float and abs(default) < float("inf"):
        return repr(float(f"{default:.7g}"))
    return repr(default) if type(default) in (int, bool, str) else "..."


def namespace(name: str, base: str, lines: Iterable[str]) -> list[str]:
    return [f"class _{name}{base}:", *(f"    {line}" for line in lines), f"{name}: _{name}"]


def onnx_op(name: str, op: OnnxOp) -> list[str]:
    operands = [p.name + ("*" if p.is_variadic else "?" * p.is_optional) for p in op.schema.inputs]
    return stub(name, operands, dict.fromkeys(op.attribute_names) | {**op.defaults})


def onnx_domain(domain: Domain) -> Iterator[str]:
    for name in names_in(domain.name):
        yield from onnx_op(name, domain[name])
    if old := versioned_names_in(domain.name):
        yield "_OLD: OnnxOp"
        yield from (f"{' = '.join(sorted(old)[i : i + 10])} = _OLD" for i in range(0, len(old), 10))


def onnx_stub() -> Iterator[str]:
    domains = {name: each for name in onnx.__all__ if isinstance(each := getattr(onnx, name), Domain)}
    yield header(onnx, OnnxOp, ["Constant", *domains])
    yield from onnx_domain(DEFAULT)
    for name, op in EXTRAS.items():
        yield from onnx_op(name, op)
    for name, domain in domains.items():
        no_other = "def __getattr__(self, name: Never) -> Never: ..."
        yield from namespace(name, "(Domain)", [no_other, *onnx_domain(domain)])


def hlo_ops(module: ModuleType, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if isinstance(op := getattr(module, name), HloOp):
            schema = op.schema
            operands = [name for name, _ in schema.operands] + (
                [f"{schema.variadic[0]}*"] if schema.variadic else []
            )
            attributes = dict.fromkeys([*schema.codecs, *op.attribute_names]) | {**op.defaults}
            yield from stub(name, operands, attributes)


def stablehlo_stub() -> Iterator[str]:
    ops = [name for name in sorted(stablehlo.__all__) if isinstance(getattr(stablehlo, name), HloOp)]
    yield header(stablehlo, HloOp, ["chlo", *ops])
    yield from hlo_ops(stablehlo, ops)
    own = [name for name, op in vars(stablehlo.chlo).items() if getattr(op, "name", "").startswith("chlo.")]
    functions = inspect.getmembers(stablehlo.chlo, inspect.isfunction)
    helpers = [
        name for name, each in functions if inspect.getmodule(each) is stablehlo.chlo and name[0] != "_"
    ]
    yield from (f"from .chlo import {name} as _{name}" for name in helpers)
    kept = [f"{name} = staticmethod(_{name})" for name in helpers]
    yield from namespace("chlo", "", [*kept, *hlo_ops(stablehlo.chlo, sorted(own))])


def tf_op(name: str, op: TfOp) -> list[str]:
    from tensorflow.python.framework import op_def_registry

    signature, theirs = op.signature, op_def_registry.get(name)
    inputs = list(theirs.input_arg) if theirs else []
    operands = [each.name + "*" * bool(each.number_attr or each.type_list_attr) for each in inputs]
    if any("*" in each for each in operands) != signature.variadic or not inputs:
        operands = ["operands*"] if signature.variadic else [f"x{i}" for i in range(signature.operands)]
    # MLIR's form of an op leaves out what its operands' types say.
    derived = {key for each in inputs for key in (each.type_attr, each.number_attr, each.type_list_attr)}
    others = [each.name for each in theirs.attr if each.name not in derived] if theirs else []
    others += ["is_stateless"] * (name.removesuffix("Region") in ("Case", "If", "While"))  # MLIR's own
    attributes = dict.fromkeys([*others, *op.attribute_names]) | {**op.defaults}
    return stub(name, operands, attributes)


def tf_stub() -> Iterator[str]:
    yield header(tf, TfOp, [])
    for name in sorted(OPS):
        yield from tf_op(name, OPS[name])


STUBS: dict[ModuleType, Callable[[], Iterator[str]]] = {
    onnx: onnx_stub,
    stablehlo: stablehlo_stub,
    tf: tf_stub,
}


def path_of(package: ModuleType) -> Path:
    return Path(str(package.__file__)).with_suffix(".pyi")


def text_of(package: ModuleType) -> str:
    return "".join(f"{line}\n" for line in STUBS[package]())


if __name__ == "__main__":
    for each in STUBS:
        path_of(each).write_text(text_of(each))
