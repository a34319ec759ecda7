"""Puts a drawn op to ONNX's libraries in each of its versions in turn.

The library is onnxruntime. `onnx.reference` stands in only where that has no kernel for the op, version or type.
"""

import re
import warnings
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
import onnx
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from passwright.dialects import PasswrightError
from passwright.dialects.core.errors import ExecutionError
from passwright.dialects.core.types import kind_of
from passwright.dialects.onnx.types import dtype_of
from passwright.passes import run_pipeline

from .engine import Sweep
from .onnx_files import _written, form_of, versions

_LOWERED_TOO = ("CumProd", "CumSum", "Gather", "GatherElements", "GatherND", "If", "Loop")
"""The pass lowers these in another way than the runner, which sees its arguments and has guards."""
_NO_KERNEL = re.compile("NOT_IMPLEMENTED|official support|No Op registered")


def is_by_reference(case):
    return case.label.endswith("onnx.reference")


def _carrier(port):
    """onnxruntime's Python interface has only NumPy's own types. These hold the others exactly."""
    if (
        not port.type.HasField("tensor_type")
        or (dtype := dtype_of(port.type.tensor_type.elem_type)).isbuiltin == 1
    ):
        return None
    return TensorProto.FLOAT if kind_of(dtype) == "f" else TensorProto.INT32


def _ask_onnxruntime(proto, opset):
    graph = (wide := deepcopy(proto)).graph
    before, after, last = [], [], graph.node[-1]
    if last.op_type == "CastLike" and any(each.name == "round_mode" for each in last.attribute):
        last.op_type = "Cast"  # the function body that onnxruntime runs leaves that attribute out
        last.input.pop()
        last.attribute.append(helper.make_attribute("to", graph.output[0].type.tensor_type.elem_type))
    for port in (*graph.input, *graph.output):
        if carrier := _carrier(port):
            own, outer = port.type.tensor_type.elem_type, f"{port.name} carried"
            if port in graph.input:
                exact = {"saturate": 0} if dtype_of(own).name.startswith("float8") else {}
                before.append(helper.make_node("Cast", [outer], [port.name], to=own, **exact))
            else:
                after.append(helper.make_node("Cast", [port.name], [outer], to=carrier))
            port.name, port.type.tensor_type.elem_type = outer, carrier
    nodes = [*before, *graph.node, *after]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    ask = form_of(wide, opset).ask

    def cast(values, ports):
        codes = (port.type.tensor_type.elem_type for port in ports)
        with np.errstate(invalid="ignore"):
            return [x.astype(dtype_of(code)) if before or after else x for x, code in zip(values, codes)]

    return lambda inputs: cast(ask(cast(inputs, graph.input)), proto.graph.output)


def _ask_reference(proto):
    evaluator = cache(partial(ReferenceEvaluator, proto))

    def ask(inputs):
        feed = {port.name: x.copy() for port, x in zip(proto.graph.input, inputs)}
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                results = evaluator().run(None, feed)
                codes = (port.type.tensor_type.elem_type for port in proto.graph.output)
                # It lets NumPy choose some results' types.
                return [np.asarray(x).astype(dtype_of(code)) for x, code in zip(results, codes)]
        except Exception as error:
            raise ExecutionError(f"onnx.reference says: {error}") from error

    return ask


def _is_valid(proto):
    try:
        for node in proto.graph.node:
            if not any(attribute.type == attribute.GRAPH for attribute in node.attribute):
                context = onnx.checker.C.CheckerContext()
                context.ir_version = proto.ir_version
                context.opset_imports = {each.domain: each.version for each in proto.opset_import}
                onnx.checker.check_node(node, context)
        onnx.shape_inference.infer_shapes(proto, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def _load_error(ask):
    """A model that loads fails later, for want of inputs."""
    try:
        ask([])
    except PasswrightError as error:
        return error.message
    return ""


def _form(proto, opset):
    """None if the model is not valid in this opset."""
    form = form_of(proto, opset)
    if not _is_valid(proto):
        return None
    ask = _ask_onnxruntime(proto, opset)
    if _NO_KERNEL.search(_load_error(ask)):
        return replace(form, label=f"{form.label} by onnx.reference", ask=_ask_reference(proto))
    return replace(form, ask=ask)


def _lowered(load):
    run_pipeline(module := load(), "onnx-to-stablehlo{partial=true}")
    return module


class _Turns:
    """The forms of one op's programs. Each goes to the opset that has had the fewest results."""

    def __init__(self, opsets, respell):
        self.opsets, self.respell, self.results = opsets, respell, Counter()

    def _protos(self, module, opset):
        written = list(_written(module, opset))
        if written and self.respell and self.respell(copy := deepcopy(written[-1]), opset):
            written.append(copy)
        return {each.SerializeToString(): each for each in written}.values()

    def _ask(self, form, inputs):
        results = form.ask(inputs)
        self.results[form.opset] += 1
        return results

    def __call__(self, module, op, random):
        for opset in sorted(self.opsets, key=lambda opset: (self.results[opset], random.random())):
            if forms := [form for proto in self._protos(module, opset) if (form := _form(proto, opset))]:
                if op.schema.name in _LOWERED_TOO:
                    forms.append(replace(forms[0], load=partial(_lowered, forms[0].load)))
                return [replace(form, ask=partial(self._ask, form)) for form in forms]
        return []


@dataclass
class EveryVersion(Sweep):
    """An op's test fails unless each of its versions was compared. These tables have ops' short names."""

    respellings: dict = field(default_factory=dict)
    older: dict = field(default_factory=dict)
    """The opsets that only an op's respelling reaches."""
    more_dtypes: dict = field(default_factory=dict)
    more_programs: dict = field(default_factory=dict)

    def run(self, op, programs=None, seed=0, most_faults=1):
        name = op.schema.name
        turns = _Turns([*self.older.get(name, ()), *(versions(op) or [21])], self.respellings.get(name))
        own = replace(self, forms=turns, dtypes=[*self.dtypes, *self.more_dtypes.get(name, ())])
        tally = Sweep.run(own, op, programs or self.more_programs.get(name), seed, most_faults)
        if (missed := [opset for opset in turns.opsets if not turns.results[opset]]) and not tally.faults:
            tally.faults.append(f"{op.name} was never compared in the opsets {missed}: {tally.refusals}")
        return tally
