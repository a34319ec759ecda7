"""`tf.Example` and `tf.SequenceExample`, described to protobuf so that reading them needs no TensorFlow."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from ...dialects.core.errors import ExecutionError

_MESSAGES = {
    "Bytes": "value:bytes*",
    "Floats": "value:float*",
    "Integers": "value:int64*",
    "Feature": "string:Bytes float32:Floats int64:Integers",
    "Steps": "feature:Feature*",
    # A map is a list of pairs. Spelled so, its keys need not be UTF-8.
    "FeaturePair": "key:bytes value:Feature",
    "StepsPair": "key:bytes value:Steps",
    "Features": "pairs:FeaturePair*",
    "FeatureLists": "pairs:StepsPair*",
    "Example": "context:Features",
    "SequenceExample": "context:Features lists:FeatureLists",
}
"""The fields of each, in order of their numbers. A star marks one that repeats."""


@cache
def _class(name: str) -> Any:
    file: Any = descriptor_pb2.FileDescriptorProto(name="example.proto")
    for message_name, fields in _MESSAGES.items():
        message, is_choice = file.message_type.add(name=message_name), message_name == "Feature"
        message.oneof_decl.extend([descriptor_pb2.OneofDescriptorProto(name="kind")] * is_choice)
        for number, spelling in enumerate(fields.split(), 1):
            field_name, type = spelling.removesuffix("*").split(":")
            kind = {"type_name": type} if type in _MESSAGES else {"type": f"TYPE_{type.upper()}"}
            label = "LABEL_REPEATED" if spelling.endswith("*") else "LABEL_OPTIONAL"
            message.field.add(
                name=field_name, number=number, label=label, oneof_index=0 if is_choice else None, **kind
            )
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def decoded(name: str, serialized: Sequence[bytes]) -> list[Any]:
    messages, read = list[Any](), _class(name).FromString
    try:
        messages.extend(map(read, serialized))
    except DecodeError:
        raise ExecutionError(f"input #{len(messages)} is not a serialized tf.{name}") from None
    return messages


def by_key(features: Any, skips_bare: bool = False) -> dict[bytes, Any]:
    """Of pairs with one key the last counts, but in an Example not if its feature is bare: of no kind."""
    found = {pair.key: pair.value for pair in features.pairs}
    if skips_bare and len(found) < len(features.pairs):
        return {pair.key: pair.value for pair in features.pairs if pair.value.WhichOneof("kind")}
    return found
