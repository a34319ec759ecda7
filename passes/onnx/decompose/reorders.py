"""Moves reorders into the blocked layout down the graph, until they meet those out of it and cancel."""

from typing import Any

from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import Declined, require
from ....dialects.core.ops import attributes_of
from ....dialects.onnx import nchwc
from ...engine.rules import rule
from .activations import ACTIVATIONS
from .nchwc import blocked, padded, trimmed
from .toolkit import to_channels_first


def _source(x: Value) -> tuple[Value, Operation]:
    """The plain image that `x` is the blocked form of, and the op that blocks it."""
    if x.op is None or x.op.name != nchwc.ReorderInput.name:
        raise Declined("an operand does not come from a ReorderInput")
    image = Value(x.op.operands[0])
    return padded(to_channels_first(image) if attributes_of(x.op)["channels_last"] else image, x.op), x.op


@rule(nchwc.ReorderOutput)
def cancel_reorders(x: Value, *, channels: int, channels_last: int) -> Value:
    return trimmed(_source(x)[0], channels, channels_last)


@rule(*(getattr(onnx, name) for name in (*ACTIVATIONS, "Gelu")))
def activate_before_reorder(x: Value, *, op: Operation, **attributes: Any) -> Value:
    image, reorder = _source(x)
    definition: Any = op.definition  # pyright: ignore[reportAttributeAccessIssue]
    return blocked(definition(image, **attributes), reorder)


@rule(onnx.Add, onnx.Mul, onnx.Sum)
def combine_before_reorder(*operands: Value, op: Operation) -> Value:
    images, reorders = zip(*map(_source, operands))
    planes = {image.dims and image.dims[1:] for image in images}
    require(len(planes) == 1 and None not in (planes.pop() or [None]), "it may broadcast within an image")
    definition: Any = op.definition  # pyright: ignore[reportAttributeAccessIssue]
    return blocked(definition(*images), reorders[0])


@rule(onnx.Concat)
def concatenate_before_reorder(*operands: Value, axis: int) -> Value:
    images, reorders = zip(*map(_source, operands))
    require(axis in (1, -3), "it does not join channels")
    return blocked(onnx.Concat(*images, axis=1), reorders[0])
