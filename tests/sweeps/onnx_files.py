"""A drawn ONNX op as files of several opsets. onnxruntime runs each, and passwright reads it back."""

from functools import cache, partial

import onnx
from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr

from passwright.dialects import PasswrightError
from passwright.dialects.onnx.schemas import history
from passwright.dialects.onnx.versions import OPSETS
from passwright.formats.onnx import from_proto, to_proto
from passwright.proptest.onnx.oracle import onnxruntime_session

from .engine import Form

OLDEST = 7
DTYPES = ["f4", "f4", "f4", "f4", "f8", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


def versions(op):
    """The first opset of each version of a standard op."""
    found = history(op.schema.domain, op.schema.name) if op.schema.domain == "" else {}
    return sorted({max(since, OLDEST) for since, schema in found.items() if schema})


def _written(module, opset):
    """As the exporter spells it, and with the newest spelling, which may mean something else in this opset."""
    for asked in (opset, None):
        copy = module.clone()
        if asked:
            copy.attributes[OPSETS] = DictionaryAttr({"ai.onnx": IntegerAttr(asked, 64)})
        try:
            proto = to_proto(copy)
        except PasswrightError:
            continue
        for each in proto.opset_import:
            each.version = opset if each.domain == "" else each.version
        proto.ir_version = max(
            onnx.helper.find_min_ir_version_for(proto.opset_import, ignore_unknown=True), 4
        )
        yield proto


def form_of(proto, opset):
    """Result shapes are left out, so that ours cannot pass for the library's."""
    del proto.graph.value_info[:]
    for port in proto.graph.output:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")

    @cache
    def session():
        try:
            return onnxruntime_session(proto.SerializeToString())
        except PasswrightError as error:
            return error

    def ask(inputs):
        if isinstance(session(), PasswrightError):
            raise session()
        return session()(*inputs)

    return Form(f"opset {opset}", partial(from_proto, proto), ask, opset)


def forms(module, op, random, opsets=()):
    """In one of the op's versions, or of `opsets`."""
    opset = random.choice(opsets or versions(op))
    for proto in {each.SerializeToString(): each for each in _written(module, opset)}.values():
        yield form_of(proto, opset)
