"""Which table or variable a handle op stands for."""

from typing import NamedTuple

from xdsl.ir import Operation

from ..core.ops import attributes_of
from .definition import as_bytes, sharing_name

LIFTABLE_TABLES = frozenset({"tf.HashTable", "tf.HashTableV2", "tf.MutableHashTableV2"})
MERGEABLE_HANDLES = LIFTABLE_TABLES | {"tf.VarHandleOp"}
HANDLES = MERGEABLE_HANDLES | {
    "tf.MutableHashTable",
    "tf.MutableHashTableOfTensorsV2",
    "tf.MutableDenseHashTableV2",
}
ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"
"""The shared name with which TensorFlow asks for a new resource each time."""


class Identity(NamedTuple):
    container: bytes
    name: bytes

    @classmethod
    def of(cls, container: str | bytes, name: str | bytes) -> "Identity":
        return cls(as_bytes(container) or b"localhost", as_bytes(name))

    def __str__(self) -> str:
        text = self.name if self.container == b"localhost" else b"/".join(self)
        return repr(text.decode(errors="replace"))


def identity_of(op: Operation) -> Identity | None:
    """None unless `op` is a handle to a resource that other ops can name."""
    if op.name not in HANDLES:
        return None
    attributes = attributes_of(op)
    identity = Identity.of(attributes["container"], attributes["shared_name"] or sharing_name(op) or "")
    return None if identity.name in (b"", ANONYMOUS) else identity
