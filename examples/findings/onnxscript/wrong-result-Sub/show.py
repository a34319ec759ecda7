"""Shows a fault of an optimizer: see report.md. The exit code is 0 only if the fault is gone."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
import importlib
import sys
import numpy as np
import onnx
import onnxscript


def read(content: bytes) -> onnx.ModelProto:
    return onnx.ModelProto.FromString(content)


def write(model: onnx.ModelProto) -> bytes:
    return model.SerializeToString()


def inputs_of(model: onnx.ModelProto) -> list[str]:
    weights = {each.name for each in model.graph.initializer}
    return [each.name for each in model.graph.input if each.name not in weights]


def load(
    model: onnx.ModelProto, optimized: bool = False, off: Sequence[str] = (), save_as: str = ""
) -> tuple[Callable[[dict[str, Any]], dict[str, Any]], list[str]]:
    ort = importlib.import_module("onnxruntime")
    options, levels = ort.SessionOptions(), ort.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimized else levels.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.optimized_model_filepath = save_as
    session = ort.InferenceSession(
        write(model), options, ["CPUExecutionProvider"], disabled_optimizers=set(off), enable_fallback=False
    )
    needed, names = inputs_of(model), [each.name for each in model.graph.output]
    return lambda feed: dict(zip(names, session.run(names, {name: feed[name] for name in needed}))), []


def optimize(model):
    return onnxscript.optimizer.optimize(model)


HERE = Path(__file__).parent
content = (HERE / 'model.onnx').read_bytes()
with np.load(HERE / "inputs.npz") as saved:
    feed = {name: saved[f"arr_{n}"] for n, name in enumerate(['input_0'])}

expected = load(read(content))[0](feed)['output_0']
got = load(optimize(read(content)))[0](feed)['output_0']
print("expected", repr(expected), "got", repr(got), sep="\n")
if (got.shape, got.dtype) != (expected.shape, expected.dtype):
    sys.exit("FAULT: the result has another shape or type")
a, b = expected[()].item(), got[()].item()
if repr(a) != repr(b) and not abs(a - b) < 4.999999858590343e-10:
    sys.exit(f"FAULT: an element is {b}, not {a}")
print("the fault is gone")
