"""Every pass by name, loaded on first use."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name

from xdsl.passes import ModulePass

from .. import onnx, stablehlo, tf

_OWN = {"cse": "cse:CsePass", "inline": "inline:InlinePass"}
PASSES: dict[str, Callable[[], type[ModulePass]]] = {
    name: partial(resolve_name, f"{package}.{path}")
    for package, table in [
        ("passwright.passes", _OWN),
        *((area.__name__, area.PASSES) for area in (stablehlo, onnx, tf)),
    ]
    for name, path in table.items()
}
