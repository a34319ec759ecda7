"""Which ops can be drawn, and by which names users know them."""

import difflib
import importlib
from collections.abc import Iterable, Sequence
from functools import cache

import ml_dtypes
import numpy as np

from ...dialects.core.builder import Value
from ...dialects.core.context import make_context
from ...dialects.core.errors import InvalidInput
from ...dialects.core.ops import OpDef
from ..tf.call_graphs import CALL_GRAPH_OPS
from .draft import GENERATORS, Draft, Generator, Rejected

# Repeats are weights.
_COMMON = [*map(np.dtype, ["f4", "f4", "i4", "f4", "?", "f8", "f2", "i8", "i4", "u1", "i1"])]
DTYPES = {
    "stablehlo": [*_COMMON, np.dtype(ml_dtypes.bfloat16), np.dtype("u4"), np.dtype("c8")],
    "onnx": _COMMON,
    "tf": _COMMON,
}
OR_PROGRAMS = "Give `programs` that have it"
_PREFIXES = ("stablehlo", "chlo", "onnx", "microsoft")


@cache
def _load(dialect: str) -> None:
    if dialect not in DTYPES:
        raise InvalidInput(f"programs are drawn for {', '.join(DTYPES)}, not for '{dialect}'")
    importlib.import_module(f"..{dialect}.generators", __package__)


@cache
def _of(dialect: str, registered: int) -> list[Generator]:
    return [each for each in GENERATORS.values() if each.definition.vocabulary.package == dialect]


def generators_of(dialect: str) -> list[Generator]:
    _load(dialect)
    return _of(dialect, len(GENERATORS))


def _guess(draft: Draft) -> Sequence[Value]:
    shape = draft.lead().shape
    for _ in range(draft.between(0, 2)):
        draft.operand(draft.pick((shape, shape, shape[-1:], ())))
    try:
        results = draft.build()
    except (ValueError, LookupError, TypeError) as error:  # inference takes the op's arity for granted
        raise Rejected from error
    if results and results[0].op is not None:
        results[0].op.verify_()
    return results


def generator_for(op: OpDef) -> Generator:
    """For an op that has none, a guess: one to three operands of the result's type."""
    _load(op.vocabulary.package)
    return GENERATORS.get(op.name) or Generator(op, _guess, "biuf", (), range(5), fits=False)


def find_op(name: str) -> OpDef | None:
    """`stablehlo.add`, `add`, `MatMul` and `com.microsoft.Gelu` will do. None for `func.call` and its like."""
    context, name = make_context(), name.replace("::", ".").removeprefix("com.")
    for option in [name] if "." in name else [f"{prefix}.{name}" for prefix in _PREFIXES]:
        if kind := context.get_optional_op(option):
            return getattr(kind, "definition", None)
    known = [each.definition.name for dialect in DTYPES for each in generators_of(dialect)]
    close = "".join(f": try '{each}'" for each in difflib.get_close_matches(name, known, 1))
    raise InvalidInput(f"there is no op named '{name}'{close}")


def is_plumbing(op: OpDef) -> bool:
    """Constants, terminators and the ops of call graphs come with programs, but are not drawn as ops."""
    is_plain = op.name.rpartition(".")[2].lower() in ("constant", "const", "novalue", "return", "yield")
    _load(op.vocabulary.package)
    return op.name not in GENERATORS and (is_plain or op.name in CALL_GRAPH_OPS)


def find_ops(ops: Iterable[str | OpDef]) -> list[OpDef]:
    """Refuses an op of a dialect that is never drawn."""
    found: list[OpDef] = []
    for op in [ops] if isinstance(ops, str) else ops:
        if (definition := op if isinstance(op, OpDef) else find_op(op)) is not None:
            found.append(definition)
        elif op not in CALL_GRAPH_OPS:
            raise InvalidInput(
                f"{op} cannot be drawn: programs are drawn for {', '.join(DTYPES)}. {OR_PROGRAMS}"
            )
    return found
