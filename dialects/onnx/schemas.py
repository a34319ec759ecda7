"""What an op takes and gives: from `onnx.defs`, from the table of onnxruntime's ops, or from a user."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from onnx import AttributeProto, defs

from .protos import read_attribute


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    """A type variable such as `T`, or a type such as `tensor(int32)`."""
    is_optional: bool = False
    is_variadic: bool = False

    @classmethod
    def parse(cls, text: str) -> "Parameter":
        """From `name:T`, `name?:T` or `name*:T`. The type may be left out."""
        name, _, type = text.partition(":")
        return cls(name.rstrip("?*"), type or "T", name.endswith("?"), name.endswith("*"))


@dataclass(frozen=True)
class AttributeSpec:
    kind: int
    """An `AttributeProto.AttributeType`."""
    default: Any = None
    is_required: bool = False


@dataclass(frozen=True, eq=False)
class Schema:
    domain: str
    name: str
    inputs: Sequence[Parameter]
    outputs: Sequence[Parameter]
    attributes: Mapping[str, AttributeSpec] = field(default_factory=dict)
    graphs: Sequence[str] = ()
    """The attributes that are regions, in the regions' order."""
    standard: defs.OpSchema | None = None
    """ONNX's own schema, with inference and function bodies. None for a custom op."""


def parameter_at(parameters: Sequence[Parameter], index: int) -> Parameter | None:
    if index < len(parameters):
        return parameters[index]
    return parameters[-1] if parameters and parameters[-1].is_variadic else None


def _parameter(formal: Any) -> Parameter:
    # Values of a mixed list, such as a Loop's, share no type.
    type = next(iter(formal.types)) if len(formal.types) == 1 else formal.type_str
    option = formal.option.name
    return Parameter(
        formal.name, type if formal.is_homogeneous else "", option == "Optional", option == "Variadic"
    )


def _split_graphs(attributes: Mapping[str, AttributeSpec]) -> tuple[dict[str, AttributeSpec], list[str]]:
    graphs = [name for name, spec in attributes.items() if spec.kind == AttributeProto.GRAPH]
    plain = {name: spec for name, spec in attributes.items() if name not in graphs}
    return plain, sorted(graphs, reverse=True)  # then_branch before else_branch


@cache
def _versions() -> dict[tuple[str, str], list[defs.OpSchema]]:
    found: dict[tuple[str, str], list[defs.OpSchema]] = {}
    for schema in sorted(defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        found.setdefault((schema.domain, schema.name), []).append(schema)
    return found


@cache
def history(domain: str, name: str) -> dict[int, Schema | None]:
    """A standard op's schemas by the opset that brought them, oldest first. None while it is withdrawn."""
    return {
        s.since_version: None if s.deprecated else _standard(s) for s in _versions().get((domain, name), ())
    }


def words(text: str) -> set[str]:
    """For tables of op names."""
    return set(text.split())


def _standard(schema: defs.OpSchema) -> Schema:
    attributes = {
        name: AttributeSpec(
            int(given.type),  # pyright: ignore[reportArgumentType]
            read_attribute(given.default_value) if given.default_value.type else None,
            given.required,
        )
        for name, given in sorted(schema.attributes.items())
    }
    inputs, outputs = (tuple(map(_parameter, formals)) for formals in (schema.inputs, schema.outputs))
    return Schema(schema.domain, schema.name, inputs, outputs, *_split_graphs(attributes), schema)


@cache
def schema_at(domain: str, name: str, opset: int) -> Schema | None:
    """The standard op that a file of this opset means."""
    versions = history(domain, name)
    return versions.get(max((since for since in versions if since <= opset), default=0))


def first_opset(domain: str, name: str) -> int:
    return min(history(domain, name), default=1)


@cache
def _onnxruntime() -> dict[str, dict[str, Any]]:
    return json.loads(files(__name__.rpartition(".")[0]).joinpath("onnxruntime.json").read_bytes())


def newest_schema(domain: str, name: str) -> Schema | None:
    if known := [schema for schema in history(domain, name).values() if schema]:
        return known[-1]
    if (row := _onnxruntime().get(domain, {}).get(name)) is None:
        return None
    attributes = {
        name: AttributeSpec(
            AttributeProto.AttributeType.Value(kind.rstrip("!")),
            tuple(default) if isinstance(default, list) else default,
            kind.endswith("!"),
        )
        for name, (kind, default) in row["attributes"].items()
    }
    inputs, outputs = (tuple(map(Parameter.parse, row[side])) for side in ("inputs", "outputs"))
    return Schema(domain, name, inputs, outputs, *_split_graphs(attributes))


def versioned_names_in(domain: str) -> list[str]:
    """Such as `SoftmaxV11`."""
    found = (s for (where, _), schemas in _versions().items() if where == domain for s in schemas)
    return [f"{s.name}V{s.since_version}" for s in found if not s.deprecated]


def names_in(domain: str) -> list[str]:
    return sorted(
        {name for where, name in _versions() if where == domain} | set(_onnxruntime().get(domain, ()))
    )
