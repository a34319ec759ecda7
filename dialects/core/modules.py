"""A file may hold several modules, side by side or nested. Each is a program, with symbols of its own."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import islice

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation


def inner_modules(outer: Operation) -> Iterator[ModuleOp]:
    """The next level only. Another tool's op may stand between."""
    for op in (op for region in outer.regions for block in region.blocks for op in block.ops):
        if isinstance(op, ModuleOp):
            yield op
        elif op.regions and not isinstance(op, FuncOp):
            yield from inner_modules(op)


def modules_of(root: ModuleOp) -> dict[ModuleOp, tuple[str, ...]]:
    """`root` and each module in it, with the names that lead there. One without a name has its number."""
    paths: dict[ModuleOp, tuple[str, ...]] = {root: ()}
    for index, inner in enumerate(inner_modules(root)):
        name = str(index) if inner.sym_name is None else inner.sym_name.data
        paths |= {module: (name, *path) for module, path in modules_of(inner).items()}
    return paths


def programs_of(root: ModuleOp) -> list[ModuleOp]:
    """The modules that hold something other than modules, or else `root`."""
    return [each for each in modules_of(root) if not all(isinstance(op, ModuleOp) for op in each.ops)] or [
        root
    ]


def without_inner_modules(module: ModuleOp) -> ModuleOp:
    for inner in list(inner_modules(module)):
        inner.detach()
    return module


@contextmanager
def taken_apart(root: ModuleOp) -> Generator[list[ModuleOp]]:
    """The programs of `root`, each standing alone for the while."""
    programs, (_, *inner) = programs_of(root), modules_of(root)
    places = [
        (op, block, index)
        for block in dict.fromkeys(module.parent for module in inner)
        if block is not None
        for index, op in enumerate(block.ops)
        if isinstance(op, ModuleOp)
    ]
    for module, _, _ in places:
        module.detach()
    try:
        yield programs
    finally:
        for module, block, index in places:
            if (following := next(islice(block.ops, index, None), None)) is None:
                block.add_op(module)
            else:
                block.insert_op_before(module, following)
