"""ONNX's standard back-end interface. Like any back end's module, this one can stand for the class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TypeProto, ValueInfoProto, defs, helper
from onnx.backend import base

from ...dialects.core.errors import InvalidInput, PasswrightError
from ...dialects.core.labels import output_names
from ...dialects.core.verifier import verify
from ...dialects.onnx import types
from ...dialects.onnx.domains import DOMAINS
from ...formats.onnx import from_proto
from ..runner import Executable, Runner

__all__ = ["Backend", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


def _with_text(value: Any) -> Any:
    """The interface has `str` where a `Runner` has `bytes`."""
    if isinstance(value, list):
        return list(map(_with_text, value))
    if not isinstance(value, np.ndarray) or value.dtype != object:
        return value
    decoded = (item.decode(errors="surrogateescape") for item in value.flat)
    return np.fromiter(decoded, object, value.size).reshape(value.shape)


def _type_of(value: Any) -> TypeProto:
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return helper.make_sequence_type_proto(types.to_proto(types.tensor_of(None, value[0].dtype)))
    return types.to_proto(types.tensor_of(np.shape(value), np.asarray(value).dtype))


class _Prepared(base.BackendRep):
    def __init__(self, executable: Executable) -> None:
        self.executable = executable
        self.outputs = base.namedtupledict("Outputs", output_names(executable.function))

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a list, a dict by name, or the one array of a model that takes one."""
        if isinstance(inputs, Mapping):
            if set(inputs) != set(names := [name for name, _ in self.executable.inputs]):
                raise InvalidInput(f"the inputs are {names}, not {list(inputs)}")
            inputs = [inputs[name] for name in names]
        results = self.executable(*(inputs if isinstance(inputs, list | tuple) else [inputs]))
        return self.outputs(*map(_with_text, results))


class Backend(base.Backend):
    """Each method passes `backend="xla"` on to the `Runner`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> base.BackendRep:
        if not cls.supports_device(device):
            raise InvalidInput(f"the only device is CPU, not {device}")
        verify(module := from_proto(model))
        return _Prepared(Runner(kwargs.get("backend", "numpy")).compile(module))

    @classmethod
    def is_compatible(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except PasswrightError:
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: NodeProto,
        inputs: Sequence[Any],
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`inputs` has a value for each input of the node that is not left empty."""
        if len(inputs) != len(names := list(filter(None, node.input))):
            raise InvalidInput(f"the node takes {len(names)} inputs, not {len(inputs)}")
        values = dict(zip(names, inputs))
        declared = [helper.make_value_info(name, _type_of(value)) for name, value in values.items()]
        outputs = [ValueInfoProto(name=name) for name in node.output if name]
        opsets = {node.domain: DOMAINS[node.domain].version if node.domain in DOMAINS else 1}
        opsets[""] = kwargs.get("opset_version", defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], node.op_type, declared, outputs),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.prepare(model, device, **kwargs).run(values)


is_compatible, supports_device = Backend.is_compatible, Backend.supports_device
prepare, run_model, run_node = Backend.prepare, Backend.run_model, Backend.run_node
