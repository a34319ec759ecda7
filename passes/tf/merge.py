"""One handle op for each resource in a function."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.core.structure import functions_of
from ...dialects.tf.handles import MERGEABLE_HANDLES
from .handles import check_alike, handles_in, one_handle, replace_handle


def merge_handles(module: ModuleOp) -> None:
    duplicates = [
        (function, ops)
        for function in functions_of(module).values()
        for ops in handles_in(function, MERGEABLE_HANDLES).values()
        if len(ops) > 1
    ]
    for _, ops in duplicates:  # all before any change, so that an error leaves the module as it was
        check_alike(ops[0], ops[1:], whole_type=True)
    for function, ops in duplicates:
        handle = one_handle(function, ops[0], ops)
        for op in ops:
            replace_handle(op, handle)


@dataclass(frozen=True)
class MergeHandlesPass(ModulePass):
    """Keep one handle op for each table or variable in a function."""

    name = "quant-merge-duplicate-resource-ops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        merge_handles(op)
