"""Every pass and pipeline by name. A pass is loaded on first use."""

from collections.abc import Callable
from functools import partial

from xdsl.passes import ModulePass

from ...dialects.core.registry import REGISTRY, load

_FOR_ALL_DIALECTS = {"cse": "passwright.passes.cse:CsePass", "inline": "passwright.passes.inline:InlinePass"}
PASSES: dict[str, Callable[[], type[ModulePass]]] = {
    name: partial(load, reference)
    for table in (_FOR_ALL_DIALECTS, *(dialect.passes for dialect in REGISTRY))
    for name, reference in table.items()
}
NAMED_PIPELINES = {name: text for dialect in REGISTRY for name, text in dialect.pipelines.items()}
