"""The standard convolutions, pools, normalizations, attention, quantization, sampling, signal ops and losses."""

from dataclasses import replace

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from passwright.proptest.draw.catalog import generators_of

from . import onnx_files
from .engine import Sweep
from .onnx_files import form_of
from .onnx_layers_known import KNOWN
from .onnx_stand_ins import (
    by_onnxruntime,
    by_reference,
    copied,
    first_with_a_kernel,
    in_single_precision,
    with_time_first,
)

OPS = [
    each.definition
    for each in generators_of("onnx")
    if ".generators.layers." in each.function.__module__
    or each.function.__module__.endswith(".generators.sampling")
    if each.definition.schema.standard is not None
]
_ONLY_ADDED_TYPES = {
    "GlobalLpPool": 22,
    "MaxRoiPool": 22,
    "RoiAlign": 22,
    "QuantizeLinear": 28,
    "DequantizeLinear": 28,
}
"""Versions with no kernel, for which the one before stands in."""
_BODIES = ["CausalConvWithState", "LinearAttention", "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"]
"""onnxruntime runs the same function bodies as we do, so the reference is asked too."""
_SUMS_IN_16_BITS = ("AffineGrid", "Attention")
"""We round only the result, as onnxruntime does for other ops, so its 32-bit kernel is the one to match."""
_LACKS = {
    "Conv": "Dilation not supported",
    "LRN": "size_ % 2 == 1",
    **dict.fromkeys(["ConvInteger", "MatMulInteger", "QLinearMatMul"], "IsScalarOr1ElementVector"),
}
"""The words with which onnxruntime refuses a valid form."""


_PROGRAMS = {"Resize": 400, "QuantizeLinear": 200, "DequantizeLinear": 200} | dict.fromkeys(
    ["Attention", "AveragePool", "CausalConvWithState", "ConvTranspose", "GridSample", "MaxPool", "RoiAlign"],
    100,
)
"""For the ops with many forms."""
UNSWEPT = {
    "onnx.Upsample": "It is read as a Resize. Resize's forms for opsets 7 and 9 are files of it.",
    "onnx.DequantizePacked": "onnxruntime lacks it, and we run the reference; ONNX's node tests hold it.",
}


def versions(op):
    """Upsample, which opset 10 withdrew, is drawn as a Resize."""
    if op.schema.domain:
        return [23]
    return sorted(
        {*onnx_files.versions(op), *{"Resize": (7, 9), "GroupNormalization": [18]}.get(op.schema.name, ())}
    )


def _attributes(node, *kept):
    found = [each for each in node.attribute if each.name in kept]
    del node.attribute[:]
    node.attribute.extend(found)


def _old_resize(graph, node, opset, random):
    """It has only scales and a mode."""
    if len(node.input) != 3 or any(each.name == "axes" or each.s == b"cubic" for each in node.attribute):
        return False
    [scales] = (numpy_helper.to_array(each) for each in graph.initializer if each.name == node.input[2])
    _attributes(node, "mode")
    del node.input[1]
    node.op_type = "Resize" if opset == 10 else "Upsample"
    if opset < 9:
        node.attribute.append(helper.make_attribute("scales", scales.tolist()))
        del node.input[1]
    return opset == 10 or scales.min() >= 1


def _withdrawn_coordinates(graph, node, opset, random):
    found = [each for each in node.attribute if each.s in (b"asymmetric", b"pytorch_half_pixel")]
    for each in found:
        each.s = b"tf_half_pixel_for_nn"
    return bool(found) and random.random() < 0.5


def _replace_parameters(graph, node, shape, random):
    rng = np.random.default_rng(random.randrange(256))
    dtype = helper.tensor_dtype_to_np_dtype(graph.output[0].type.tensor_type.elem_type)
    for index in range(1, len(node.input)):
        node.input[index] = f"parameter_{index}"
        graph.initializer.append(
            numpy_helper.from_array(rng.uniform(0.5, 2, shape).astype(dtype), node.input[index])
        )
    return True


def _old_batch_normalization(graph, node, opset, random):
    """With `spatial = 0`, it has statistics for each element of an image."""
    if len(node.output) > 1 or random.random() < 0.3:
        return False
    node.attribute.append(helper.make_attribute("spatial", 0))
    shape = [size.dim_value for size in graph.output[0].type.tensor_type.shape.dim]
    return _replace_parameters(graph, node, shape[1:], random)


def _old_group_normalization(graph, node, opset, random):
    """It has a scale and a bias for each group."""
    return _replace_parameters(graph, node, helper.get_node_attr_value(node, "num_groups"), random)


OLD_FORMS = {
    **{("Resize", opset): _old_resize for opset in (7, 9, 10)},
    ("Resize", 11): _withdrawn_coordinates,
    ("BatchNormalization", 7): _old_batch_normalization,
    ("GroupNormalization", 18): _old_group_normalization,
}
"""What the exporter never writes. Each respells a node of the newest opset, or says that it cannot."""


def _in_opset(proto, opset):
    for each in (copy := copied(proto)).opset_import:
        each.version = each.version if each.domain else opset
    return copy


def _protos(module, name, opset, random):
    protos = list(onnx_files._written(module, opset))
    if (respell := OLD_FORMS.get((name, opset))) and protos:
        graph = (old := copied(protos[0])).graph
        if respell(graph, graph.node[-1], opset, random):
            return [old]
    return {each.SerializeToString(): each for each in protos}.values()


def forms(module, op, random, opsets=()):
    name, opset = op.schema.name, random.choice(opsets or versions(op))
    for proto in _protos(module, name, opset, random):
        form = form_of(proto, opset)
        theirs = with_time_first(proto) if name in ("RNN", "GRU", "LSTM") else proto
        theirs = _in_opset(theirs, opset - (_ONLY_ADDED_TYPES.get(name) == opset))
        asks = [by_onnxruntime(theirs), in_single_precision(theirs, by_onnxruntime)]
        asks.append(in_single_precision(proto, by_reference))
        if name.endswith("uantizeLinear"):  # whose types decide how it rounds
            asks[1:] = [by_reference(proto)]
        is_brain_float = proto.graph.output[0].type.tensor_type.elem_type == TensorProto.BFLOAT16
        if name in _SUMS_IN_16_BITS or is_brain_float:  # NumPy cannot feed those to onnxruntime
            del asks[0]
        yield replace(form, ask=first_with_a_kernel(*asks, lacks=[_LACKS[name]] if name in _LACKS else []))
        if name in _BODIES:
            yield replace(form, label=f"{form.label}, by onnx.reference", ask=asks[-1])


class Weighted(Sweep):
    def programs_for(self, op):
        return _PROGRAMS.get(op.schema.name, self.programs)


SWEEP = Weighted(
    "onnx",
    OPS,
    [*onnx_files.DTYPES, ml_dtypes.bfloat16],
    forms,
    KNOWN,
    programs=40,
    unswept=UNSWEPT,
    unset={"onnx.LayerNormalization": "stash_type"},
)
