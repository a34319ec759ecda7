"""Common subexpressions, in graphs whose nodes all have names of their own."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms.common_subexpression_elimination import cse

from ..dialects.core.structure import walk


@dataclass(frozen=True)
class CsePass(ModulePass):
    """Merge equal ops, as xDSL's pass does, but whatever names ONNX gave them."""

    name = "cse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # Asking each op what is a label spares other dialects from loading this one.
        labelled = {}
        for each in walk(op):
            if is_label := getattr(getattr(each, "definition", None), "is_label", None):
                labelled[each] = each.attributes
                each.attributes = {name: a for name, a in each.attributes.items() if not is_label(name)}
        try:
            cse(op)
        finally:
            for each, attributes in labelled.items():
                each.attributes = attributes
