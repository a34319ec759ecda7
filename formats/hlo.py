"""XLA's HLO, as text or as a binary or text proto. jaxlib converts it to StableHLO."""

import importlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr
from xdsl.ir import Block, Operation
from xdsl.rewriter import Rewriter

from ..dialects import stablehlo as hlo
from ..dialects.core.builder import Builder, Value
from ..dialects.core.errors import InvalidInput, Unsupported, import_extra, op_name
from ..dialects.core.ops import attributes_of
from ..dialects.core.structure import walk
from ..dialects.core.types import Type, view
from ..dialects.core.verifier import verify
from .files import decode, read_bytes, read_text
from .stablehlo import native
from .stablehlo.apart import natively
from .stablehlo.bytecode import from_bytecode

__all__ = ["parse"]

_REPLICA_COUNT = re.compile(r"^\ufeff?[ \t]*HloModule\b.*\breplica_count=(\d+)", re.MULTILINE)


def parse(text: str, *, name: str = "<text>") -> ModuleOp:
    """A verified StableHLO module from HLO text. Tuples in the entry's signature are flattened."""
    proto = natively(native.hlo_text_to_proto, text.removeprefix("\ufeff").encode(), "read this HLO", name)
    converted = _converted(proto, name)
    if stated := _REPLICA_COUNT.search(text):  # a proto has no field for it
        converted.attributes["mhlo.num_replicas"] = IntegerAttr(int(stated[1]), 64)
    return converted


def load(path: Path) -> ModuleOp:
    content, suffix = read_bytes(path), path.suffix.lower()
    if suffix not in (".pb", ".pbtxt") or content.startswith(b"HloModule"):
        return parse(decode(content, str(path)), name=str(path))
    content = content if suffix == ".pb" else _from_text_proto(path)
    return _converted(_module_proto(content, str(path)), str(path))


def _from_text_proto(path: Path) -> bytes:
    schema = import_extra("tensorflow.compiler.xla.service.hlo_pb2", "tf")
    text_format, text = importlib.import_module("google.protobuf.text_format"), read_text(path)
    first = next((line.strip() for line in text.splitlines() if line.strip()[:1] not in ("", "#")), "")
    kind = {"hlo_module": schema.HloProto, "hlo": schema.HloSnapshot}.get(
        first.partition("{")[0].strip(" :"), schema.HloModuleProto
    )
    try:
        return text_format.Parse(text, kind()).SerializeToString()
    except text_format.ParseError as error:
        raise InvalidInput(f"this is not an HLO text proto: {error}", place=str(path)) from None


def _module_proto(content: bytes, name: str) -> bytes:
    """An HloSnapshot holds an HloProto, and that an HloModuleProto, each in its first field."""
    first_field = importlib.import_module("google.protobuf.wrappers_pb2").BytesValue.FromString
    with suppress(importlib.import_module("google.protobuf.message").DecodeError):
        for _ in range(3):
            with suppress(InvalidInput):
                return natively(native.checked_hlo_proto, content, "read this proto", name)
            content = first_field(content).value
    raise InvalidInput("this is no valid HloModuleProto, HloProto or HloSnapshot", place=name)


def _converted(proto: bytes, name: str) -> ModuleOp:
    bytecode = natively(native.hlo_proto_to_bytecode, proto, "convert this HLO", name)
    module = from_bytecode(bytecode, f"{name} as StableHLO", allow_unregistered=True)
    for op in list(walk(module)):
        if _is_copy(op):
            Rewriter.replace_op(op, [], op.operands)
        elif op_name(op).startswith("mhlo."):
            _expand(op)
    verify(module)
    return module


def _is_copy(op: Operation) -> bool:
    """MHLO's copies are read as a conversion to the same type, or an annotation that says nothing."""
    is_bare = (
        op.properties == {"call_target_name": StringAttr("Sharding")} and "mhlo.sharding" not in op.attributes
    )
    return (is_bare or op.name == hlo.convert.name) and op.operand_types == op.result_types


def _expand(op: Operation) -> None:
    """jaxlib leaves in MHLO the ops that StableHLO does not have. These have no twin to be read as."""
    name, attributes = op_name(op), attributes_of(op)
    if name == "mhlo.fusion":
        *body, end = (block := op.regions[0].block).ops
        for argument, operand in zip(block.args, op.operands):
            argument.replace_all_uses_with(operand)
        Rewriter.replace_op(op, list(map(block.detach_op, body)), list(end.operands))
    elif name == "mhlo.bitcast":
        with Builder(block := Block(), hlo.VOCABULARY, op.location).active():
            result = _relabelled(Value(op.operands[0]), view(op.results[0].type), attributes)
        Rewriter.replace_op(op, list(map(block.detach_op, list(block.ops))), [result.ssa])
    else:
        raise Unsupported("StableHLO has no such op: give the HLO from before XLA's optimisations", op)


def _relabelled(x: Value, result: Type, attributes: dict[str, Any]) -> Value:
    """The same memory under another shape and layout. A layout lists the axes from minor to major."""
    source, target = (attributes[f"{side}_layout"].tolist()[::-1] for side in ("source", "result"))
    stored = result.with_shape([result.shape[axis] for axis in target])
    x = hlo.reshape(hlo.transpose(x, permutation=source), result=x.type.with_shape(stored.shape))
    x = hlo.bitcast_convert(x, result=stored)
    return hlo.transpose(x, permutation=[target.index(axis) for axis in range(result.rank)])
