"""A frozen GraphDef, binary or as text."""

import re
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from google.protobuf import message, text_format
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import InvalidInput, import_extra
from ...dialects.core.verifier import verify
from ..files import decode, read_bytes
from .graphs import GraphReader, kind_of_node, needed

__all__ = ["load"]

_FILLS_A_TABLE = re.compile("InitializeTable|LookupTableImport")


@contextmanager
def tensorflows_refusals(path: Path) -> Generator[None]:
    failure: type[Exception] = import_extra("tensorflow", "tf").errors.OpError
    try:
        yield
    except (failure, message.DecodeError, ValueError, TypeError, LookupError, RuntimeError) as error:
        problem = " ".join(str(error).split())[:500]
        raise InvalidInput(f"TensorFlow cannot import it: {problem}", place=str(path)) from None


def _parsed(path: Path, definition: Any) -> Any:
    if re.match(rb"\n.{1,5}\n.*?\x12", content := read_bytes(path), re.DOTALL):
        return definition.FromString(content)
    try:
        return text_format.Parse(decode(content, str(path)), definition())
    except text_format.ParseError as error:
        raise InvalidInput(
            f"this is not a GraphDef: {str(error)[:200]}", place=f"{path}:{error.GetLine()}"
        ) from None


def _ends(nodes: Sequence[Any]) -> list[Any]:
    """The results of nodes that nothing uses, but for the loose ends of branches, and for spare constants."""
    used = {x.op for node in nodes for x in node.inputs} | {
        op for node in nodes for op in node.control_inputs
    }
    ends = [
        node
        for node in nodes
        if node not in used
        and node.outputs
        and "Switch" not in kind_of_node(node.inputs[0].op if node.type == "Identity" else node)
    ]
    computed = [node for node in ends if node.inputs]
    return [x for node in computed or ends for x in node.outputs]


def _by_name(tensors: Sequence[Any]) -> dict[str, Any]:
    return {x.name.removesuffix(":0"): x for x in tensors}


def load(path: str | PathLike[str], inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> ModuleOp:
    """`main` takes the `inputs` and the placeholders that it needs. By default it gives what no node uses."""
    tensorflow, path = import_extra("tensorflow", "tf"), Path(path)
    with tensorflows_refusals(path):
        definition = _parsed(path, tensorflow.compat.v1.GraphDef)
        with (source := tensorflow.Graph()).as_default():
            tensorflow.import_graph_def(definition, name="")
        fed, wanted = (
            [source.get_tensor_by_name(name if ":" in name else f"{name}:0") for name in names]
            for names in (inputs, outputs)
        )
        if not (wanted := wanted or _ends(source.get_operations())):
            raise InvalidInput("no node of this graph gives a result", place=str(path))
        cut = {x.name: x for x in fed}
        used = set(needed((x.op for x in wanted if x.name not in cut), cut))
        nodes = [node for node in source.get_operations() if node in used]
        for node in (node for node in nodes if node.type in ("Variable", "VariableV2", "VarHandleOp")):
            problem = f"this graph is not frozen: the value of '{node.name}' is in a checkpoint"
            raise InvalidInput(f"{problem}; freeze the graph, or open its SavedModel", place=str(path))
        fed += [node.outputs[0] for node in nodes if node.type in ("Placeholder", "PlaceholderV2")]
        reader = GraphReader(source, definition.library, str(path))
        reader.entry("main", _by_name(fed), _by_name(wanted), {})
        fillers = (node for node in source.get_operations() if _FILLS_A_TABLE.match(node.type))
        if targets := [node for node in fillers if node not in used and node.inputs[0].op in used]:
            reader.initializer("__fill_tables", targets, {})
        module = reader.module()
    verify(module)
    return module
