import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAY_IMPORT = {
    "dialects": set(),
    "formats": {"dialects"},
    "passes": {"dialects"},
    "interp": {"dialects", "formats", "passes"},
    "proptest": {"dialects", "formats", "passes", "interp"},
    "cli": {"dialects", "formats", "passes", "interp", "proptest"},
}


def own_imports(node):
    return [each for each in ast.walk(node) if isinstance(each, ast.ImportFrom) and each.level]


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_go_one_way_and_stand_at_the_top(folder):
    for path in (ROOT / folder).rglob("*.py"):
        tree, depth = ast.parse(path.read_text()), len(path.relative_to(ROOT).parts)
        for node in (node for node in own_imports(tree) if node.level == depth):
            others = {node.module.partition(".")[0]} if node.module else {name.name for name in node.names}
            assert others <= MAY_IMPORT[folder] | {folder}, path
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        assert not any(map(own_imports, functions)), path


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_no_iterator_pauses_inside_a_context(folder):
    """The context would leak to the caller. If the collector then ends it, CPython 3.11 can crash."""
    for path in (ROOT / folder).rglob("*.py"):
        functions = [x for x in ast.walk(ast.parse(path.read_text())) if isinstance(x, ast.FunctionDef)]
        plain = (x for x in functions if "contextmanager" not in map(ast.unparse, x.decorator_list))
        for block in (x for function in plain for x in ast.walk(function) if isinstance(x, ast.With)):
            if not all(ast.unparse(item).startswith("suppress(") for item in block.items):
                assert not any(isinstance(x, ast.Yield | ast.YieldFrom) for x in ast.walk(block)), path


OWN_FOLDERS = {"stablehlo", "hlo.py", "xla", "onnx", "tf", "standard"}
MAY_NAME_A_DIALECT = {
    "dialects/shipped.py": "it is the table of them",
    "formats/reproducer.py": "version 1 of the format spells strings in TensorFlow's way",
    "interp/__init__.py": "custom_call is public there",
    "proptest/__init__.py": "tf_programs is public there",
}
DIALECT = re.compile(
    r"(?<![a-z])(stablehlo|[cm]?hlo|onnx|microsoft|nchwc|tf|saved_model|sdy|arith|scf)(?![a-z0-9])",
    re.IGNORECASE,
)


def words_of_code(text):
    """Names, imports and strings, but no docstring, comment or help text."""
    nodes = list(ast.walk(ast.parse(text)))
    prose = {n.value for n in nodes if isinstance(n, ast.Expr) or getattr(n, "arg", None) == "help"}
    for node in nodes:
        if not (isinstance(node, ast.Constant) and node in prose):
            yield from (value for _, value in ast.iter_fields(node) if isinstance(value, str))


def named_dialects(text):
    return [word for word in words_of_code(text) if DIALECT.search(word)]


def test_outside_its_own_folders_no_code_names_a_dialect():
    paths = [path.relative_to(ROOT) for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py")]
    shared = [path for path in paths if OWN_FOLDERS.isdisjoint(path.parts)]
    naming = {
        path.as_posix(): words for path in shared if (words := named_dialects((ROOT / path).read_text()))
    }
    assert naming.keys() == MAY_NAME_A_DIALECT.keys(), naming


@pytest.mark.parametrize(
    "code", ["from .onnx import x", "if op.name == 'tf.Const': pass", "hlo.add(x)", "is_onnx"]
)
def test_a_name_of_a_dialect_is_seen(code):
    assert named_dialects(code) and not named_dialects(f'"""{code}"""')


def test_importing_the_library_changes_no_setting_and_loads_no_dialect():
    code = """if True:
        import gc, sys, tracemalloc, hypothesis, numpy, xdsl.interpreter, xdsl.parser
        before = gc.get_threshold(), gc.isenabled(), gc.get_freeze_count()
        tracemalloc.start()
        import passwright.formats, passwright.interp, passwright.passes
        assert not {f"passwright.dialects.{name}" for name in ("onnx", "tf", "standard")} & sys.modules.keys()
        import passwright.proptest
        assert before == (gc.get_threshold(), gc.isenabled(), gc.get_freeze_count())
        now, peak = tracemalloc.get_traced_memory()
        assert max(peak - now, *(each.size for each in tracemalloc.take_snapshot().traces)) < 2 << 20"""
    subprocess.run([sys.executable, "-c", code], check=True)
