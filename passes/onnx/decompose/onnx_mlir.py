"""The ops that only onnx-mlir's text has."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Operation

from ....dialects.core.builder import Value
from ....dialects.onnx.extras import spell_out, spelled_out_ops
from ...engine.rules import rule


@rule(*spelled_out_ops())
def spell_out_extra_op(*operands: Value | None, op: Operation, **attributes: Any) -> Sequence[Value]:
    return spell_out(op)
