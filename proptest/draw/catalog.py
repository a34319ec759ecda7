"""Which ops can be drawn, and by which names users know them."""

import difflib
from collections.abc import Iterable, Sequence
from functools import cache

from ...dialects.core.builder import Value
from ...dialects.core.context import make_context
from ...dialects.core.errors import InvalidInput
from ...dialects.core.ops import OpDef
from ...dialects.core.registry import REGISTRY, RegisteredDialect, load
from ..testing import testing_of
from .draft import GENERATORS, Draft, Generator, Rejected

OR_PROGRAMS = "Give `programs` that have it"


def _known() -> str:
    return f"programs are drawn for {', '.join(dialect.name for dialect in REGISTRY)}"


def dialect_named(name: str) -> RegisteredDialect:
    """With its generators registered."""
    if (dialect := REGISTRY.find(name)) is None:
        raise InvalidInput(f"{_known()}, not for '{name}'")
    load(dialect.generators)
    return dialect


def dialect_name(op: OpDef) -> str:
    return REGISTRY.of(op.name).name


@cache
def _of(dialect: RegisteredDialect, registered: int) -> list[Generator]:
    return [each for each in GENERATORS.values() if REGISTRY.of(each.definition.name) is dialect]


def generators_of(dialect: str) -> list[Generator]:
    return _of(dialect_named(dialect), len(GENERATORS))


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
    dialect_named(dialect_name(op))
    return GENERATORS.get(op.name) or Generator(op, _guess, "biuf", (), range(5), fits=False)


def find_op(name: str) -> OpDef | None:
    """`stablehlo.add`, `add`, `MatMul` and `com.microsoft.Gelu` will do. None for `func.call` and its like."""
    context, name = make_context(), name.replace("::", ".")
    implied = [f"{prefix}.{name}" for dialect in REGISTRY for prefix in dialect.implied_prefixes]
    for option in [name, ".".join(name.split(".")[-2:])] if "." in name else implied:
        if kind := context.get_optional_op(option):
            return getattr(kind, "definition", None)
    known = [each.definition.name for dialect in REGISTRY for each in generators_of(dialect.name)]
    close = "".join(f": try '{each}'" for each in difflib.get_close_matches(name, known, 1))
    raise InvalidInput(f"there is no op named '{name}'{close}")


def _comes_with_programs(name: str) -> bool:
    is_structure = name in ("builtin.module", "func.call", "func.func", "func.return")
    return is_structure or name in testing_of(REGISTRY.of(name)).whole_program_ops


def is_plumbing(op: OpDef) -> bool:
    """Constants, terminators and the ops of call graphs come with programs, but are not drawn as ops."""
    is_plain = op.name.rpartition(".")[2].lower() in ("constant", "const", "novalue", "return", "yield")
    dialect_named(dialect_name(op))
    return op.name not in GENERATORS and (is_plain or _comes_with_programs(op.name))


def find_ops(ops: Iterable[str | OpDef]) -> list[OpDef]:
    """Refuses an op of a dialect that is never drawn."""
    found: list[OpDef] = []
    for op in [ops] if isinstance(ops, str) else ops:
        if (definition := op if isinstance(op, OpDef) else find_op(op)) is not None:
            found.append(definition)
        elif not _comes_with_programs(op):
            raise InvalidInput(f"{op} cannot be drawn: {_known()}. {OR_PROGRAMS}")
    return found
