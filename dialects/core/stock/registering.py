"""A user's dialect joins the registry."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

from xdsl.ir import Dialect

from ..errors import InvalidInput
from ..registry import REGISTRY, RegisteredDialect, load

if TYPE_CHECKING:  # importing it would slow every start-up
    from xdsl.interpreter import InterpreterFunctions

Functions: TypeAlias = "InterpreterFunctions | type[InterpreterFunctions]"
_STRUCTURE = ("builtin", "func")


def register_dialect(dialect: Dialect, *functions: Functions) -> None:
    """Let passwright read, run, draw and check an xDSL dialect. `functions` say what its ops compute."""
    owner = REGISTRY.owner(dialect.name)
    if dialect.name in _STRUCTURE or (owner is not None and isinstance(owner.ops, str)):
        raise InvalidInput(f"there is already a dialect named '{dialect.name}'")
    if stray := next((op.name for op in dialect.operations if op.dialect_name() != dialect.name), None):
        raise InvalidInput(f"the op {stray} does not have the name of its dialect, '{dialect.name}'")
    REGISTRY.add(
        RegisteredDialect(
            name=dialect.name,
            prefixes=(dialect.name,),
            ops={dialect.name: dialect},
            runtime="passwright.interp.stock.runtime:RUNTIME",
            testing="passwright.proptest.testing:DEFAULT",
            functions=tuple(each() if isinstance(each, type) else each for each in functions),
            is_stock=True,
        )
    )


def register_found(namespace: Mapping[str, object]) -> None:
    """Each dialect among a Python module's names that nobody has registered, with the module's functions."""
    base: type[InterpreterFunctions] = load("xdsl.interpreter:InterpreterFunctions")
    classes = [value for value in namespace.values() if isinstance(value, type) and issubclass(value, base)]
    functions: dict[type, Functions] = {
        kind: kind for kind in classes if kind is not base and not kind.__module__.startswith("passwright.")
    }
    functions |= {type(value): value for value in namespace.values() if isinstance(value, base)}
    for dialect in (value for value in namespace.values() if isinstance(value, Dialect)):
        owner = REGISTRY.owner(dialect.name)
        is_known = owner is not None and (isinstance(owner.ops, str) or owner.ops[dialect.name] is dialect)
        if not is_known and dialect.name not in _STRUCTURE:
            register_dialect(dialect, *functions.values())
