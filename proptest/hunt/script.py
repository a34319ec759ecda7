"""The script that shows a finding without passwright. All that comes from a model is written with `repr`."""

import ast
import inspect
import sys

from .findings import CRASH, HANG, INVALID, WRONG, Finding
from .target import Command, External

_HEAD = '''\
"""Shows a fault of an optimizer: see report.md. The exit code is 0 only if the fault is gone."""

import faulthandler
import subprocess
import sys
import tempfile
from pathlib import Path
'''
_START = """
HERE = Path(__file__).parent
content = (HERE / {model!r}).read_bytes()
with np.load(HERE / "inputs.npz") as saved:
    feed = {{name: saved[f"arr_{{n}}"] for n, name in enumerate({names!r})}}
"""
_COMMAND = """
def optimize(model):
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in{suffix}"), Path(folder, "out{suffix}")
        source.write_bytes(write(model))
        words = [word.replace("{{in}}", str(source)).replace("{{out}}", str(result)) for word in {words!r}]
        subprocess.run(words, check=True, timeout={timeout!r})
        return read(result.read_bytes())
"""
_FUNCTION = """
def optimize(model):
    module, _, name = (sys.argv[1] if sys.argv[1:] else {name!r}).partition(":")
    sys.path.insert(0, ".")
    try:
        function = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError):
        print("The optimizer cannot be imported. Name it, as in: show.py MODULE:FUNCTION")
        if not (returned := HERE / "returned{suffix}").exists():
            sys.exit(2)
        print("This is about the model that it returned during the hunt.")
        return read(returned.read_bytes())
    return function(model)
"""
_COMPARISON = """
expected = load(read(content))[0](feed)[{result!r}]
got = {optimized}[0](feed)[{result!r}]
print("expected", repr(expected), "got", repr(got), sep="\\n")
if (got.shape, got.dtype) != (expected.shape, expected.dtype):
    sys.exit("FAULT: the result has another shape or type")
"""
_ELEMENT = """\
a, b = expected[{index!r}].item(), got[{index!r}].item()
if repr(a) != repr(b) and not abs(a - b) < {tolerance!r}:
    sys.exit(f"FAULT: an element is {{b}}, not {{a}}")
"""
_END = 'print("the fault is gone")\n'


def _optimizer(target: External) -> str:
    suffix, function = target.format.suffix, target.function
    if preset := target.preset:
        text = f"\nimport {preset.package}\n\n\ndef optimize(model):\n    return {preset.call}\n"
        return "" if preset.is_runtime else text
    if isinstance(function, Command):
        return _COMMAND.format(suffix=suffix, words=[*function.words], timeout=target.timeout)
    module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", "")
    # The script that started the hunt would start another if it were imported.
    is_importable = module != "__main__" and getattr(sys.modules.get(module), name, None) is function
    return _FUNCTION.format(name=f"{module}:{name}" if is_importable else "", suffix=suffix)


def _steps(finding: Finding, target: External) -> str:
    is_runtime = bool(target.preset and target.preset.is_runtime)
    optimized = "load(read(content), optimized=True)" if is_runtime else "load(optimize(read(content)))"
    if finding.kind == WRONG and (witness := finding.witness):
        text = _COMPARISON.format(result=witness.result, optimized=optimized)
        return text + ("" if witness.index is None else _ELEMENT.format(**vars(witness)))
    text = '\nload(read(content))[0](feed)\nprint("the original runs", flush=True)\n'
    if finding.kind == HANG and not isinstance(target.function, Command):
        text += f"faulthandler.dump_traceback_later({target.timeout!r}, exit=True)\n"
    if finding.kind == INVALID:
        return text + "check(returned := optimize(read(content)), read(content))\nload(returned)[0](feed)\n"
    assert finding.kind in (CRASH, HANG)
    return text + (f"{optimized}[0](feed)\n" if is_runtime else "optimize(read(content))\n")


def _without_unused(text: str) -> str:
    """With its imports first, and only the imports and functions that it uses."""
    lines, body = text.splitlines(), ast.parse(text).body
    used = {node.id for node in ast.walk(ast.Module(body, [])) if isinstance(node, ast.Name)}
    imports: set[str] = set()
    for node in reversed(body):
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        if is_import and (names := [x for x in node.names if (x.asname or x.name) in used]):
            node.names = names
            imports.add(ast.unparse(node))
        if is_import or (isinstance(node, ast.FunctionDef) and node.name not in used):
            del lines[node.lineno - 1 : node.end_lineno]
    rest = "\n".join(lines[1:]).strip()
    while "\n" * 4 in rest:
        rest = rest.replace("\n" * 4, "\n" * 3)
    ordered = sorted(
        imports, key=lambda line: (line.split()[1].split(".")[0] not in sys.stdlib_module_names, line)
    )
    return "\n".join([lines[0], "", *ordered, "", "", rest, ""])


def script_of(finding: Finding, target: External) -> str:
    format = target.format
    plain = inspect.getsource(format.plain).partition("\n")[2]
    names = format.input_names(finding.model, len(finding.inputs))
    start = _START.format(model=f"model{format.suffix}", names=names)
    parts = [_HEAD, "import numpy as np", plain, _optimizer(target), start + _steps(finding, target) + _END]
    return _without_unused("\n".join(parts))
