"""Writes docs/api.md from the docstrings of what each public module lists in `__all__`."""

import ast
import importlib
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/api.md"
MODULES = (
    "formats",
    "formats.onnx",
    "formats.hlo",
    "formats.tf.graph_def",
    "dialects",
    "passes",
    "interp",
    "proptest",
)
HEAD = """\
# API reference

`tools/generate_api.py` writes this page from the docstrings. The ops of each dialect are in the pages on
[StableHLO](stablehlo.md), [ONNX](onnx.md), [TensorFlow](tensorflow.md) and [the standard dialects](standard.md).
"""
LONGEST_LINE = 110


def signature(name: str, function: ast.FunctionDef, is_bound: bool = False) -> str:
    """As the source spells it, which keeps the names of aliases and is the same under every Python."""
    for own in (function.args.posonlyargs, function.args.args) if is_bound else ():
        own[:] = [each for each in own if each.arg not in ("self", "cls", "draw")]
    returns = (
        f" -> {ast.unparse(function.returns)}" if function.returns and function.name != "__init__" else ""
    )
    line = f"{name}({ast.unparse(function.args)}){returns}"
    pieces = line.replace(" ", "\0").replace(",\0", ", ")  # a line may break only after a comma
    lines = textwrap.wrap(
        pieces, LONGEST_LINE, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(lines).replace("\0", " ")


def members(kind: ast.ClassDef) -> Iterator[str]:
    """Its properties, and the fields and methods that have a docstring."""
    for node, following in zip(kind.body, [*kind.body[1:], None]):
        if isinstance(node, ast.FunctionDef) and (node.name[0] != "_" or node.name == "__call__"):
            is_property = any(ast.unparse(each).endswith("property") for each in node.decorator_list)
            text = ast.get_docstring(node) or ""
            spelled = f"{node.name}: {ast.unparse(node.returns)}" if is_property and node.returns else None
            spelled = spelled or (text and signature(node.name, node, is_bound=True))
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node.target)[0] != "_":
            is_note = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            text = str(following.value.value) if is_note else ""
            spelled = f"{ast.unparse(node.target)}: {ast.unparse(node.annotation)}"
        else:
            continue
        if spelled:
            yield f"- `{' '.join(spelled.split())}`" + f": {' '.join(text.split())}" * bool(text)


def entry(name: str, thing: object) -> Iterator[str]:
    source = ast.parse(inspect.getsource(importlib.import_module(thing.__module__)))
    node = next(each for each in source.body if getattr(each, "name", None) == thing.__name__)
    yield f"### `{name}`"
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        makers = (each for each in node.body if isinstance(each, ast.FunctionDef) and each.name == "__init__")
        lines = [
            f"class {name}({bases})" if bases else f"class {name}",
            *(signature(name, x, True) for x in makers),
        ]
    else:
        lines = [
            signature(name, node, is_bound=any("composite" in ast.unparse(x) for x in node.decorator_list))
        ]
    yield "\n".join(["```text", *lines, "```"])
    yield from filter(
        None, [ast.get_docstring(node), "\n".join(members(node)) if isinstance(node, ast.ClassDef) else ""]
    )


def text() -> str:
    parts = [HEAD.rstrip()]
    for short in MODULES:
        module = importlib.import_module(f"passwright.{short}")
        things = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
        ours = {
            name: x for name, x in things.items() if getattr(x, "__module__", "").startswith("passwright.")
        }
        parts += [f"## `passwright.{short}`", inspect.getdoc(module) or ""]
        if aliases := [f"`{name}`" for name in things if name not in ours]:
            parts.append(f"Type aliases: {', '.join(aliases)}.")
        parts += [part for name, thing in ours.items() for part in entry(name, thing)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8")
