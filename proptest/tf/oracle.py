"""Runs TensorFlow's dialects on TensorFlow: each op goes to its real kernel, in eager mode."""

import inspect
import itertools
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, Region, SSAValue

from ...dialects.core import limits
from ...dialects.core.errors import ExecutionError, PasswrightError, Unsupported, import_extra, op_name
from ...dialects.core.ops import attributes_of
from ...dialects.core.structure import functions_of, is_terminator
from ...dialects.core.types import Array, view
from ...dialects.tf import saved_model
from ...dialects.tf.definition import as_bytes
from ...dialects.tf.handles import HANDLES, identity_of
from ...dialects.tf.inference import branches_of
from ...dialects.tf.ops import OPS
from ...dialects.tf.types import ResourceType, subtypes_of
from ...interp.signature import find_entry
from ...interp.tf.resources import asset_path
from ...passes.tf.functions import BRANCHES, CALLS, LOOPS
from ...passes.tf.references import REFERENCE_OPS
from ..judge.oracles import Run

_SESSIONS = itertools.count()
_RENAMED = {"squeeze_dims": "axis", "strtemplate": "template"}
"""From MLIR's names for attributes to Python's."""
_AS_LONG_AS = {"Tdense": "dense_shapes", "Ndense": "dense_shapes", "sparse_types": "num_sparse"}
"""For lists that MLIR leaves to the types."""
_CHANNELS_LAST_ONLY = (
    "AvgPool Conv2D Conv2DBackpropInput Conv3D DepthToSpace DepthwiseConv2dNative MaxPool SpaceToDepth"
)
"""On a CPU."""


@cache
def _parameters(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


class TensorFlowSession:
    """One module's tables and variables, inside TensorFlow. Creating it runs the initializers."""

    def __init__(self, module: ModuleOp) -> None:
        self.tf = import_extra("tensorflow", "tf")
        self.schemas = import_extra("tensorflow.python.framework.op_def_registry", "tf")
        self.module, self.functions = module, functions_of(module)
        # TensorFlow keeps named resources for the whole process.
        self.prefix = f"passwright{next(_SESSIONS)}"
        self.names: dict[Any, str] = {}
        self.bound: dict[Operation, Any] = {}
        for function in saved_model.initializers(module):
            self._enter(function, [])

    def run(self, entry: str | None, inputs: Sequence[Array]) -> list[Array]:
        results = self._enter(find_entry(self.module, entry), list(map(self._tensor, inputs)))
        return [np.asarray(result.numpy(), result.dtype.as_numpy_dtype) for result in results]

    def _tensor(self, array: Array) -> Any:
        return self.tf.constant(np.array(array), self.tf.as_dtype(array.dtype))

    def _enter(self, function: FuncOp, arguments: list[Any]) -> list[Any]:
        for index, target in saved_model.bindings(function).items():
            if target not in self.bound:
                attributes = attributes_of(target)
                if target.name == saved_model.ASSET:
                    self.bound[target] = self.tf.constant(as_bytes(attributes["filename"]))
                else:
                    self.bound[target] = self.tf.Variable(self._tensor(attributes["value"])).handle
            arguments.insert(index, self.bound[target])
        return self._region(function.body, arguments, {})

    def _call(self, name: str, arguments: Sequence[Any]) -> list[Any]:
        return self._region(self.functions[name].body, arguments, {})

    def _region(self, region: Region, arguments: Sequence[Any], values: dict[SSAValue, Any]) -> list[Any]:
        values.update(zip(region.block.args, arguments, strict=True))
        for op in region.block.ops:
            operands = [values[operand] for operand in op.operands]
            if is_terminator(type(op)):
                return operands
            try:
                values.update(zip(op.results, self._op(op, operands, values)))
            except PasswrightError as error:
                raise error.at(op) from None
            except (self.tf.errors.OpError, TypeError, ValueError) as error:
                raise ExecutionError(f"TensorFlow says: {' '.join(str(error).split())}", op) from None
        return []

    def _op(self, op: Operation, operands: list[Any], values: dict[SSAValue, Any]) -> Sequence[Any]:
        attributes = attributes_of(op)
        if op.name in ("tf.Const", "arith.constant"):
            return [self._tensor(attributes["value"])]
        if op.name in ("tf_executor.graph", "tf_executor.island"):
            return [*self._region(op.regions[0], [], values), None]
        if op.name in CALLS:
            return self._call(attributes.get("f") or attributes["callee"], operands)
        if op.name in BRANCHES:
            names = branches_of(op)
            return self._call(names[self._choose(op, operands[0], len(names))], operands[1:])
        if op.name in ("tf.IfRegion", "tf.CaseRegion"):
            return self._region(op.regions[self._choose(op, operands[0], len(op.regions))], [], values)
        if op.name in LOOPS or op.name == "tf.WhileRegion":
            test, body = op.regions or (self.functions[attributes[key]].body for key in ("cond", "body"))
            for _ in range(limits.limit("loop_steps")):
                proceed, *forwarded = self._region(test, operands, values)
                if not self.tf.raw_ops.ToBool(input=proceed):
                    return forwarded or operands
                operands = self._region(body, forwarded or operands, values)
            raise limits.exceeded("loop_steps")
        if op.name == "tf.Cast" and isinstance(view(op.results[0].type).element, ResourceType):
            return operands
        return self._raw(op, operands, attributes)

    def _choose(self, op: Operation, selector: Any, count: int) -> int:
        if "If" in op.name:
            return 0 if self.tf.raw_ops.ToBool(input=selector) else 1
        return int(selector) if 0 <= int(selector) < count else count - 1

    def _raw(self, op: Operation, operands: list[Any], attributes: dict[str, Any]) -> Sequence[Any]:
        if op.name in REFERENCE_OPS or op.name.startswith("tf_executor."):
            raise Unsupported("TensorFlow's eager mode has no V1 control flow and no reference variables")
        # Some of the other ops read and write files.
        if (name := op.name.removeprefix("tf.")) not in OPS:
            raise Unsupported(f"only the tf ops that passwright knows go to TensorFlow, not {op_name(op)}")
        if "Table" in name and f"{name}V2" in OPS:  # eager mode has no reference types
            name += "V2"
        if op.name in HANDLES:
            own = self.names.setdefault(identity_of(op) or op, f"resource{len(self.names)}")
            attributes |= {"container": self.prefix, "shared_name": own}
        if name == "InitializeTableFromTextFileV2":
            operands[1] = self.tf.constant(os.fsencode(asset_path(operands[1].numpy())))
        if name in _CHANNELS_LAST_ONLY.split() and attributes["data_format"] in ("NCHW", "NCDHW"):
            return self._channels_last(op, operands, attributes)
        schema, function = self.schemas.get(name), getattr(self.tf.raw_ops, name)
        renamed = {new: attributes[old] for old, new in _RENAMED.items() if old in attributes}
        given = self._derived(op, schema, attributes) | renamed | attributes
        arguments = {key: self._plain(given[key]) for key in _parameters(function) if key in given}
        arguments |= zip(_parameters(function), _grouped(schema.input_arg, operands, attributes))
        return [result for result in self.tf.nest.flatten(function(**arguments)) if result is not None]

    def _channels_last(self, op: Operation, operands: list[Any], attributes: dict[str, Any]) -> list[Any]:
        order = [0, *range(2, len(layout := attributes["data_format"])), 1]
        moved: dict[str, Any] = {
            key: np.reshape(attributes[key], (len(order), -1))[order].ravel().tolist()
            for key in ("dilations", "explicit_paddings", "ksize", "strides")
            if attributes.get(key)
        }
        moved["data_format"] = "".join(layout[axis] for axis in order)
        operands, image = list(operands), -1 if op.name == "tf.Conv2DBackpropInput" else 0
        operands[image] = self.tf.transpose(operands[image], order)
        if image and len(operands[0]) == len(order):
            operands[0] = self.tf.gather(operands[0], order)
        [result] = self._raw(op, operands, attributes | moved)
        return [self.tf.transpose(result, np.argsort(order))]

    def _plain(self, value: Any) -> Any:
        return (
            self.tf.as_dtype(value)
            if isinstance(value, np.dtype)
            else list(value)
            if isinstance(value, tuple)
            else value
        )

    def _derived(self, op: Operation, schema: Any, attributes: dict[str, Any]) -> dict[str, Any]:
        """The attributes that MLIR leaves to the types."""
        derived: dict[str, Any] = {}
        for output, types in zip(schema.output_arg, _grouped(schema.output_arg, op.result_types, attributes)):
            if output.number_attr:
                derived[output.number_attr] = len(types)
            if output.type_list_attr:
                derived[output.type_list_attr] = [view(type).known_dtype for type in types]
            if output.type_attr and types:
                derived[output.type_attr] = view(types[0] if output.number_attr else types).known_dtype
        if op.name in ("tf.EmptyTensorList", "tf.TensorListReserve"):
            derived["element_dtype"] = view(subtypes_of(op.results[0].type)[0]).dtype
        if op.name == "tf.VarHandleOp":
            held: Attribute = subtypes_of(op.results[0].type)[0]
            derived |= {"dtype": view(held).dtype, "shape": view(held).dims}
        return derived


def _grouped(parameters: Sequence[Any], values: Sequence[Any], attributes: dict[str, Any]) -> list[Any]:
    """One item for each parameter: a value, or a list. Lists whose lengths no attribute gives share what is left."""

    def length(key: str) -> int | None:
        stated = attributes.get(key, attributes.get(_AS_LONG_AS.get(key, ""))) if key else 1
        return len(stated) if isinstance(stated, tuple) else stated

    keys, rest = [each.number_attr or each.type_list_attr for each in parameters], iter(values)
    lengths = list(map(length, keys))
    share = (len(values) - sum(filter(None, lengths))) // max(lengths.count(None), 1)
    return [
        list(itertools.islice(rest, share if count is None else count)) if key else next(rest)
        for key, count in zip(keys, lengths)
    ]


def on_tensorflow(module: ModuleOp, entry: str | None) -> Run:
    return lambda *inputs: TensorFlowSession(module).run(entry, inputs)
