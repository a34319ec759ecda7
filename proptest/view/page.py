"""One HTML page that shows what a pipeline does to a module. `page.html` draws it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import FusedLoc, ModuleOp, NoneAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass

from ...dialects.core.builder import constant_of
from ...dialects.core.dense import TensorAttr
from ...dialects.core.errors import op_name
from ...dialects.core.labels import input_names
from ...dialects.core.locations import describe
from ...dialects.core.registry import REGISTRY
from ...dialects.core.structure import captures, walk
from ...dialects.core.xdsl_private import clone
from ...interp.signature import qualified_names
from ...passes.engine.pipeline import run_passes, spelling
from ..judge.observer import Observer

_LONGEST_VALUE, _MOST_ELEMENTS = 160, 16


def _brief(attribute: Attribute) -> str:
    if isinstance(attribute, TensorAttr) and attribute.data.size > _MOST_ELEMENTS:
        return f"dense<…> : {attribute.type}"
    text = str(attribute)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _types(values: Sequence[SSAValue]) -> str:
    return ", ".join(str(value.type).removeprefix("tensor<").removesuffix(">") for value in values)


def _label(op: Operation) -> str:
    value = constant_of(op.results[0]) if op.results else None
    return str(np.ravel(value)[0])[:20] if value is not None and np.size(value) == 1 else op_name(op)


class _History(Observer):
    """Rewrites keep locations, so a location of its own for each op says where later ops came from."""

    def __init__(self, module: ModuleOp) -> None:
        super().__init__()
        self.steps: list[dict[str, Any]] = []
        self._tags = [FusedLoc((op.location,), NoneAttr()) for op in walk(module)]
        self._origins = {id(tag): index for index, tag in enumerate(self._tags)}
        for op, tag in zip(walk(module), self._tags):
            op.location = tag

    def origins(self, ops: Sequence[Operation]) -> list[int]:
        return sorted({self._origins[id(op.location)] for op in ops if id(op.location) in self._origins})

    @contextmanager
    def running(self, each: ModulePass, module: ModuleOp) -> Iterator[None]:
        self.steps.append({"name": spelling(each), "rewrites": []})
        with super().running(each, module):
            yield

    def rewrote(self, rule: str, op: Operation, created: list[Operation], erased: list[Operation]) -> None:
        super().rewrote(rule, op, created, erased)
        kept = [new for new in created if new.parent is not None]
        gone = [old for old in erased[::-1] if old not in created]
        lines = [
            f"{sign} {op_name(x)} : {_types(x.results)}"
            for sign, ops in (("-", gone), ("+", kept))
            for x in ops
        ]
        record = {"rule": rule, "op": op_name(op), "place": describe(op.location), "lines": lines}
        self.steps[-1]["rewrites"].append(record | {"origins": self.origins([op, *gone])})

    def graphs(self, module: ModuleOp) -> list[dict[str, Any]]:
        bodies = ((name, f) for f, name in qualified_names(module).items() if f.body.blocks)
        return [{"name": name, "nodes": self._nodes(f.body.blocks[0], input_names(f))} for name, f in bodies]

    def _nodes(self, block: Block, names: Sequence[str]) -> list[dict[str, Any]]:
        """In order of definition. An op with regions is one node."""
        makers: dict[SSAValue, int] = {argument: index for index, argument in enumerate(block.args)}
        nodes: list[dict[str, Any]] = [
            {"label": name, "type": _types([x]), "inputs": [], "origins": [], "detail": [], "kind": "input"}
            for name, x in zip(names, block.args)
        ]
        for op in _flat(block):
            used = (*op.operands, *(value for region in op.regions for value in captures(region)))
            inside = list(walk(op))
            detail = [op_name(op), describe(op.location)]
            detail += [f"{key} = {_brief(value)}" for key, value in (op.properties | op.attributes).items()]
            detail += [f"  {op_name(inner)}" for inner in inside[:_MOST_ELEMENTS]]
            nodes.append(
                {"label": _label(op), "type": _types(op.results), "origins": self.origins([op, *inside])}
                | {"inputs": [makers[value] for value in used if value in makers], "detail": detail}
                | {"kind": "op" if used or not op.results else "constant"}
            )
            makers.update(dict.fromkeys(op.results, len(nodes) - 1))
        return nodes


def _flat(block: Block) -> Iterator[Operation]:
    for op in block.ops:
        yield from _flat(op.regions[0].block) if op.name in REGISTRY.conventions.wrappers else ()
        yield op


def page(module: ModuleOp, passes: Sequence[ModulePass], title: str) -> str:
    history = _History(module := clone(module))
    before = history.graphs(module)
    with history.active():
        run_passes(module, passes)
    data = {"title": title, "before": before, "after": history.graphs(module), "passes": history.steps}
    # With no `<`, a model's names cannot end the script element that holds them.
    embedded = json.dumps(data).replace("<", "\\u003c")
    return Path(__file__).with_suffix(".html").read_text("utf-8").replace("/*DATA*/", embedded)
