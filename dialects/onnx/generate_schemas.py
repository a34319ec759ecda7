"""Writes onnxruntime.json from the installed onnxruntime: `python -m passwright.dialects.onnx.generate_schemas`.

An operand is `name:type`, with `?` or `*` after an optional or variadic name. An attribute is
`[kind, default]`, with `!` after the kind of a required one.
"""

import json
from pathlib import Path
from typing import Any

from onnx import AttributeProto

from ..core.errors import import_extra
from .protos import read_attribute
from .schemas import history

_DOMAINS = ("", "com.microsoft", "com.microsoft.nchwc")


def _parameter(formal: Any) -> str:
    mark = {"Optional": "?", "Variadic": "*"}.get(formal.option.name, "")
    return f"{formal.name}{mark}:{next(iter(formal.types)) if len(formal.types) == 1 else formal.typeStr}"


def _attribute(given: Any) -> list[Any]:
    default = AttributeProto.FromString(given._default_value)
    kind = AttributeProto.AttributeType.Name(int(given.type)) + "!" * given.required
    return [kind, read_attribute(default) if default.type else None]


def table() -> str:
    """JSON with one line for each op that the standard does not have."""
    state = import_extra("onnxruntime.capi.onnxruntime_pybind11_state", "ort")
    rows: dict[str, dict[str, str]] = {domain: {} for domain in _DOMAINS}
    for schema in sorted(state.get_all_operator_schema(), key=lambda s: (s.name, s.since_version)):
        if schema.domain in rows and not schema.deprecated and not history(schema.domain, schema.name):
            row = {
                "inputs": list(map(_parameter, schema.inputs)),
                "outputs": list(map(_parameter, schema.outputs)),
                "attributes": {name: _attribute(given) for name, given in sorted(schema.attributes.items())},
            }
            rows[schema.domain][schema.name] = f'"{schema.name}": {json.dumps(row)}'
    domains = (f'"{domain}": {{\n' + ",\n".join(ops.values()) + "\n}" for domain, ops in rows.items())
    return "{\n" + ",\n".join(domains) + "\n}\n"


if __name__ == "__main__":
    Path(__file__).with_name("onnxruntime.json").write_text(table(), encoding="utf-8")
