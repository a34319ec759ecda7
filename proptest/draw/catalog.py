"""Which ops can be drawn, and by which names users know them."""

import difflib
from collections.abc import Iterable, Sequence
from functools import cache

from ...dialects.core.builder import Value
from ...dialects.core.context import make_context
from ...dialects.core.errors import InvalidInput
from ...dialects.core.ops import Op, OpDef
from ...dialects.core.registry import REGISTRY, RegisteredDialect, load
from ...dialects.core.stock.definition import AnyOp, StockOp, definition_of
from ...dialects.core.structure import is_terminator
from ..testing import testing_of
from .draft import GENERATORS, Draft, Generator, Rejected
from .from_constraints import from_constraints

OR_PROGRAMS = "Give `programs` that have it"


def _known() -> str:
    return f"programs are drawn for {', '.join(dialect.name for dialect in REGISTRY)}"


def dialect_named(name: str) -> RegisteredDialect:
    """With its generators registered."""
    if (dialect := REGISTRY.find(name)) is None:
        raise InvalidInput(f"{_known()}, not for '{name}'")
    if dialect.generators:
        load(dialect.generators)
    return dialect


def dialect_name(op: OpDef) -> str:
    return REGISTRY.of(op.name).name


@cache
def _of(dialect: RegisteredDialect, registered: int) -> list[Generator]:
    written = [each for each in GENERATORS.values() if REGISTRY.of(each.definition.name) is dialect]
    kinds = (
        (kind for each in dialect.dialects.values() for kind in each.operations) if dialect.is_stock else ()
    )
    others = (definition_of(kind) for kind in kinds if kind.name not in GENERATORS)
    derived = (
        from_constraints(op) for op in others if isinstance(op, StockOp) and testing_of(dialect).derives(op)
    )
    return [*written, *filter(None, derived)]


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
    """An op that has none is drawn from its constraints, or else guessed: a few operands of the result's type."""
    dialect_named(dialect_name(op))
    derived = from_constraints(op) if isinstance(op, StockOp) else None
    return GENERATORS.get(op.name) or derived or Generator(op, _guess, "biuf", (), range(5), fits=False)


def registered_op(op: AnyOp) -> OpDef | None:
    """None for the class of an op whose dialect is not registered."""
    is_known = isinstance(op, OpDef) or issubclass(op, Op) or REGISTRY.of(op.name).is_stock
    return definition_of(op) if is_known else None


def find_op(name: str) -> OpDef | None:
    """`stablehlo.add`, `add`, `MatMul` and `com.microsoft.Gelu` will do. None for `func.call` and its like."""
    context, name = make_context(), name.replace("::", ".")
    implied = [f"{prefix}.{name}" for dialect in REGISTRY for prefix in dialect.implied_prefixes]
    for option in [name, ".".join(name.split(".")[-2:])] if "." in name else implied:
        if kind := context.get_optional_op(option):
            return registered_op(kind)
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
    is_plain = is_terminator(op.kind) if isinstance(op, StockOp) else is_plain
    return op.name not in GENERATORS and (is_plain or _comes_with_programs(op.name))


def known_op(op: str | AnyOp) -> OpDef | None:
    return find_op(op) if isinstance(op, str) else registered_op(op)


def find_ops(ops: Iterable[str | AnyOp]) -> list[OpDef]:
    """Refuses an op of a dialect that is never drawn."""
    found: list[OpDef] = []
    for op in [ops] if isinstance(ops, str) else ops:
        if (definition := known_op(op)) is not None:
            found.append(definition)
        elif not _comes_with_programs(name := op if isinstance(op, str) else op.name):
            raise InvalidInput(
                f"{name} cannot be drawn: {_known()}. {OR_PROGRAMS}, or call `register_dialect`"
            )
    return found
