"""Runs the manual. In each page, top to bottom and in one empty folder:

a block after `<!-- file: NAME -->` is saved, a `python` block is run, and so is each `$` line of a
`console` block. The lines below a command must be in its output, with `...` for anything.
"""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n)?^```(\w*)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)


def run_command(line, shown):
    program, *words = shlex.split(line.replace("\\\n", " "), comments=True)
    done = subprocess.run([Path(sys.executable).with_name(program), *words], capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert done.returncode == line.endswith("# exits 1"), f"{line}\n{output}"
    pieces = [re.escape(piece.strip()) for piece in shown.split("...")]
    assert re.search(".*?".join(pieces), output, re.S), f"{line}\n{output}"


QUICK = ("README.md", "tutorial.md", "rules.md", "property-testing.md")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[] if page.name in QUICK else pytest.mark.slow)
        for page in PAGES
        if BLOCK.search(page.read_text("utf-8"))
    ],
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A page may register ops and generators, so its Python gets a process of its own.
    script = []
    for name, language, body in BLOCK.findall(page.read_text("utf-8")):
        if name:
            Path(name).write_text(body, "utf-8")
        elif language == "python":
            script.append(body)
        elif language == "console":
            if any(".save(" in part for part in script):  # the command may read what the Python wrote
                run_python(script)
            for line, shown in COMMAND.findall(body):
                run_command(line, shown)
    run_python(script)


def run_python(parts):
    Path("page.py").write_text("\n".join(parts), "utf-8")
    done = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_api_reference_is_current():
    generator = runpy.run_path(str(ROOT / "tools/generate_api.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["text"](), "run tools/generate_api.py"


def test_the_demo_runs(capsys):
    runpy.run_path(str(ROOT / "examples/demo.py"), run_name="__main__")
    assert "rule subtract_self on stablehlo.subtract is wrong" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []
