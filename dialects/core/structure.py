"""Questions about a module's structure that do not depend on its dialects."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, Region, SSAValue
from xdsl.traits import IsTerminator, NoMemoryEffect, Pure, RecursiveMemoryEffect

from .registry import REGISTRY
from .symbols import references
from .xdsl_private import walk as walk


def functions_of(module: ModuleOp) -> dict[str, FuncOp]:
    names = ((op.properties.get("sym_name"), op) for op in module.ops if isinstance(op, FuncOp))
    return {name.data: op for name, op in names if isinstance(name, StringAttr)}  # it may be unverified


def symbols_of(op: Operation) -> Iterator[str]:
    """The symbols that an op's own attributes name."""
    return (name for _, name in references(op))


def referenced_from(root: Operation | Region) -> list[str]:
    """The symbols that `root`, or anything in it, names."""
    ops = [root, *walk(root)] if isinstance(root, Operation) else walk(root)
    return [name for op in ops for name in symbols_of(op)]


def reachable(
    roots: Iterable[FuncOp], functions: Mapping[str, FuncOp], by_bodies: bool = False
) -> list[FuncOp]:
    """The roots, then every function that they name, directly or not."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for function in found:
        for name in referenced_from(function.body if by_bodies else function):
            if name in functions and functions[name] not in seen:
                seen.add(functions[name])
                found.append(functions[name])
    return found


def reachable_functions(entry: FuncOp, functions: Mapping[str, FuncOp]) -> list[FuncOp]:
    """`entry`, then every function that running it may run."""
    return reachable([entry], functions, by_bodies=True)


def needed_functions(module: ModuleOp, roots: Iterable[FuncOp]) -> set[FuncOp]:
    """The functions that must stay if `roots` do. The module, and its other ops, may name some too."""
    functions, others = functions_of(module), (op for op in module.ops if not isinstance(op, FuncOp))
    names = [*symbols_of(module), *(name for op in others for name in referenced_from(op))]
    return set(reachable([*roots, *(functions[name] for name in names if name in functions)], functions))


def captures(region: Region) -> list[SSAValue]:
    """The values that a region uses but does not define, in order of first use."""
    defined: set[SSAValue] = {argument for block in region.blocks for argument in block.args}
    used: dict[SSAValue, None] = {}
    for op in walk(region):
        used.update(dict.fromkeys(op.operands))
        defined.update(op.results)
        defined.update(argument for inner in op.regions for block in inner.blocks for argument in block.args)
    return [value for value in used if value not in defined]


@cache
def is_terminator(kind: type[Operation]) -> bool:
    return kind.has_trait(IsTerminator, value_if_unregistered=False)


@cache
def _has_no_effect_itself(kind: type[Operation]) -> bool:
    traits = (Pure, NoMemoryEffect, RecursiveMemoryEffect)
    says_so = any(kind.has_trait(trait, value_if_unregistered=False) for trait in traits)
    return says_so or kind.name in REGISTRY.of(kind.name).pure_ops


def is_pure(op: Operation) -> bool:
    """Whether running `op` does nothing but compute its results from its operands."""
    if not _has_no_effect_itself(type(op)) or is_terminator(type(op)):
        return False
    return not op.regions or all(
        _has_no_effect_itself(type(inner)) or is_terminator(type(inner)) for inner in walk(op)
    )


def is_dead(op: Operation) -> bool:
    for result in op.results:
        if result.first_use is not None:
            return False
    return is_pure(op)


def erase_dead(root: Operation | Region) -> bool:
    """Whether there was any dead op."""
    found = False
    for op in reversed(list(walk(root))):
        if op.parent is not None and is_dead(op):
            op.parent.erase_op(op)
            found = True
    return found
