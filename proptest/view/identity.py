"""Names for ops, arguments and results that stay the same from before a pipeline to after it."""

from collections.abc import Iterator
from typing import TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, BlockArgument, Operation, OpResult, Region, SSAValue

Port: TypeAlias = tuple[str, int]
"""A value: the id of what gives it, and which of its results it is."""


class Identities:
    def __init__(self) -> None:
        self._of_ops: dict[Operation, str] = {}

    def __contains__(self, op: Operation) -> bool:
        return op in self._of_ops

    def op(self, op: Operation) -> str:
        return self._of_ops.setdefault(op, str(len(self._of_ops)))

    def equate(self, new: Operation, old: Operation) -> None:
        self._of_ops[new] = self.op(old)

    def region(self, region: Region) -> str:
        """A function goes by its name, since many passes make it anew."""
        if (owner := region.parent) is None:
            return ""
        if isinstance(owner, FuncOp):
            return "@" + "::".join([*_module_names(owner), owner.sym_name.data])
        if isinstance(owner, ModuleOp):
            return "::".join(["module", *_module_names(owner), *_own_name(owner)])
        return f"{self.op(owner)}.{owner.regions.index(region)}"

    def argument(self, block: Block, index: int) -> str:
        if (region := block.parent) is None:
            return ""
        number = "" if block is region.first_block else f"^{region.get_block_index(block)}"
        return f"{self.region(region)}{number}#{index}"

    def port(self, value: SSAValue) -> Port:
        if isinstance(value, BlockArgument):
            return self.argument(value.block, value.index), 0
        return (self.op(value.op), value.index) if isinstance(value, OpResult) else ("", 0)


def _own_name(module: ModuleOp) -> list[str]:
    if module.parent is None:
        return []
    return [module.sym_name.data if module.sym_name else str(module.parent.get_operation_index(module))]


def _module_names(op: Operation) -> Iterator[str]:
    if (parent := op.parent_op()) is not None:
        yield from _module_names(parent)
        yield from _own_name(parent) if isinstance(parent, ModuleOp) else ()
