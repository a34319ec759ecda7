"""TensorFlow's dialects. Each `tf` op that passwright knows is an attribute here: `tf.AddV2`."""

from xdsl.ir import Dialect, Operation

from ..core.context import OpenDialect
from ..core.ops import OpDef
from . import dataflow, executor, types
from .ops import OPS, SAVED_MODEL_OPS, VOCABULARY, unknown_op
from .types import STRING, ShapeAttr, resource

__all__ = ["DIALECTS", "STRING", "VOCABULARY", "ShapeAttr", "resource"]


class _Dialect(OpenDialect):
    def find_op(self, name: str) -> type[Operation] | None:
        listed = next((op for op in self.operations if op.name == name), None)
        return listed or unknown_op(name)


_TYPES = [types.StringType, types.StringRefType, types.ResourceType, types.VariantType, *types.OPAQUE_TYPES]
DIALECTS: dict[str, Dialect] = {
    dialect.name: dialect
    for dialect in (
        _Dialect("tf", [op.op_class for op in OPS.values()]),
        _Dialect("tf_type", [], [*_TYPES, ShapeAttr, types.FuncAttr]),
        _Dialect(
            "tf_executor",
            [op.op_class for op in (*executor.OPS, *dataflow.OPS)],
            [types.ControlType, types.TokenType],
        ),
        Dialect("tf_saved_model", [op.op_class for op in SAVED_MODEL_OPS.values()]),
    )
}


def __getattr__(name: str) -> OpDef:
    if name not in OPS:
        raise AttributeError(f"passwright does not describe tf.{name}")
    return OPS[name]
