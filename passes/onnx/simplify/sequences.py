"""A sequence that is built only to be taken apart."""

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import Array
from ...engine.rules import rule


@rule(lambda *items, at: onnx.SequenceAt(onnx.SequenceConstruct(*items), at), shared=True)
def item_of_list(*items: Value, at: Array) -> Value:
    require(at.size == 1 and -len(items) <= at.item() < len(items), "there is no such item")
    return items[at.item()]


@rule(lambda *items, axis: onnx.ConcatFromSequence(onnx.SequenceConstruct(*items), axis=axis), shared=True)
def join_list(*items: Value, axis: int) -> Value:
    return onnx.Concat(*items, axis=axis)


@rule(
    lambda x, at, axis, keeps, sizes=None: onnx.SequenceAt(
        onnx.SplitToSequence(x, sizes, axis=axis, keepdims=keeps), at
    ),
    shared=True,
)
def item_of_split(x: Value, at: Array, axis: int, keeps: int, sizes: Array | None = None) -> Value:
    """How PyTorch's dynamo exporter writes `split` and `unbind`."""
    require(at.size == 1 and (keeps or sizes is None), "runtimes differ on its shape")
    if sizes is not None and sizes.ndim:
        lengths = sizes.tolist()
    else:
        whole, step = int(x.sizes[axis]), 1 if sizes is None else sizes.item()
        require(step > 0, "its parts have no length")
        lengths = [min(step, whole - start) for start in range(0, whole, step)]
    require(-len(lengths) <= at.item() < len(lengths), "there is no such item")
    start = sum(lengths[: at.item()])
    if not keeps:
        return onnx.Gather(x, at.reshape(()).astype("int64") % len(lengths), axis=axis)
    return onnx.Slice(x, [start], [start + lengths[at.item()]], [axis])
