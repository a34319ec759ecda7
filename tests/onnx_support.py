"""Shared by the tests of standard ONNX."""

import numpy as np
import onnx
import onnxruntime as ort

from passwright import formats
from passwright.formats.onnx import from_proto, to_proto
from passwright.interp import Runner


def model(text, opset=21, **domains):
    """From ONNX's own text syntax. `com_example=1` imports the domain com.example."""
    imports = "".join(f', "{name.replace("_", ".")}": {version}' for name, version in domains.items())
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{imports}]>\n{text}')


def through_text(proto):
    """The model after import, printing, parsing and export."""
    return to_proto(formats.parse(formats.to_text(from_proto(proto))))


def onnxruntime(proto, *inputs):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(proto.SerializeToString(), options)
    return session.run(None, {port.name: x for port, x in zip(proto.graph.input, inputs)})


def run(proto, *inputs):
    return Runner().compile(from_proto(proto))(*inputs)


def floats(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape).astype(np.float32) for shape in shapes]


def assert_same(results, expected, tolerance=1e-5):
    assert len(results) == len(expected)
    for got, wanted in zip(results, expected):
        if isinstance(wanted, list):
            assert_same(got, wanted, tolerance)
        elif wanted is None:
            assert got is None
        elif isinstance(wanted, dict):
            np.testing.assert_equal(
                {k.decode() if isinstance(k, bytes) else k: x for k, x in got.items()}, wanted
            )
        elif wanted.dtype == object:
            assert got.shape == wanted.shape
            texts = ([s.decode() if isinstance(s, bytes) else s for s in each.flat] for each in (got, wanted))
            assert next(texts) == next(texts)
        elif wanted.dtype.kind in "iu":
            np.testing.assert_array_equal(got, wanted, strict=True)
        else:
            np.testing.assert_allclose(got, wanted, tolerance, tolerance, strict=True)


def op_types(proto):
    return [node.op_type for node in proto.graph.node if node.op_type != "Constant"]
