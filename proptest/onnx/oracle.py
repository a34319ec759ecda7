"""Runs ONNX on onnxruntime."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr

from ... import formats
from ...dialects import onnx
from ...dialects.core.errors import ExecutionError, import_extra
from ...dialects.core.types import Array
from ...dialects.core.xdsl_private import clone
from ...interp.signature import find_entry
from ..judge.oracles import Run


def _plain(item: Any, convert: Callable[[Any], Any]) -> Any:
    return (
        convert(item) if isinstance(item, str | bytes) else np.float32(item) if type(item) is float else item
    )


def _recoded(value: Any, convert: Callable[[Any], Any]) -> Any:
    """onnxruntime's strings are `str`, and ours are `bytes`."""
    if isinstance(value, list):
        return [_recoded(item, convert) for item in value]
    if isinstance(value, dict):  # it gives a map's floats as Python's, though they have 32 bits
        return {_plain(key, convert): _plain(item, convert) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        return np.fromiter(map(convert, value.flat), object, value.size).reshape(value.shape)
    return value


def on_onnxruntime(module: ModuleOp, entry: str | None) -> Run:
    name, module = find_entry(module, entry).sym_name, clone(module)
    for op in [op for op in module.ops if op.name == onnx.EntryPoint.name]:
        module.body.block.erase_op(op)
    module.body.block.add_op(onnx.EntryPoint.op_class.create(attributes={"func": SymbolRefAttr(name)}))
    with tempfile.TemporaryDirectory() as folder:
        formats.save(module, path := Path(folder, "model.onnx"))
        return onnxruntime_session(str(path))


def onnxruntime_session(model: str | bytes) -> Run:
    """Of a file, or of its contents, with no optimizations."""
    ort, path = import_extra("onnxruntime", "ort"), model if isinstance(model, str) else "the model"
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1  # starting more takes longer than a drawn program does
    with _onnxruntime_errors(path):
        session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    ports = [*session.get_inputs(), *session.get_overridable_initializers()]

    def run(*inputs: Array) -> Sequence[Array]:
        with _onnxruntime_errors(path):
            feed = {port.name: _recoded(x, bytes.decode) for port, x in zip(ports, inputs)}
            return _recoded(session.run(None, feed), str.encode)

    return run


@contextmanager
def _onnxruntime_errors(path: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # they share no base class
        raise ExecutionError(f"onnxruntime says: {str(error).replace(path, 'the model')}") from error
