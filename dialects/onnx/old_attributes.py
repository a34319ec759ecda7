"""Attributes of old opsets, which onnx-mlir leaves on an op that has its present name."""

from collections.abc import Mapping

from xdsl.ir import Attribute

from ..core.attributes import to_python
from .definitions import is_label
from .schemas import Schema, history


def _is_idle(name: str, stored: Mapping[str, Attribute]) -> bool:
    """Whether the newest opset computes the same without it."""
    if name in ("is_test", "spatial"):
        return _is_set(stored, name)
    return name in ("consumed_inputs", "output_sequence") or (name == "broadcast" and "axis" not in stored)


def _is_set(stored: Mapping[str, Attribute], name: str) -> bool:
    return name in stored and isinstance(value := to_python(stored[name]), int) and value == 1


def meaning_of(schema: Schema, stored: Mapping[str, Attribute]) -> tuple[str, set[str]]:
    """The name of the op's version that has these attributes, and those of them that it does without.

    An attribute that is neither honoured nor idle stays on the present op, whose verifier names it.
    """
    versions = {since: old for since, old in history(schema.domain, schema.name).items() if old}
    lost = {name for old in versions.values() for name in old.attributes} - schema.attributes.keys()
    idle = {name for name in lost & stored.keys() if _is_idle(name, stored)}
    needed = {name for name in stored.keys() - idle if not is_label(name)}
    # Old opsets train where `is_test` is 0, and onnx-mlir does not. Nor does it read `axis` alone.
    is_doubtful = "is_test" in needed or ("broadcast" in lost and not _is_set(stored, "broadcast"))
    fitting = [since for since, old in versions.items() if needed <= old.attributes.keys()]
    is_old = needed & lost and fitting and not is_doubtful
    return f"{schema.name}V{fitting[-1]}" if is_old else schema.name, idle
