"""The findings under examples/ are also stored files of format 1, which every later release must open."""

import re
from pathlib import Path

import pytest

from passwright.interp import Runner
from passwright.proptest import external
from passwright.proptest.hunt.folder import Folder

ROOT = Path(__file__).parents[2]
KEPT = ROOT / "examples/findings"


def test_the_manual_lists_each_finding_once():
    listed = re.findall(r"examples/findings/(\S+)/report\.md", (ROOT / "docs/findings.md").read_text("utf-8"))
    kept = [path.parent.relative_to(KEPT).as_posix() for path in KEPT.glob("*/*/finding.json")]
    assert kept and sorted(listed) == sorted(kept)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(KEPT.iterdir()), ids=lambda path: path.name)
def test_a_kept_finding_opens_and_runs(path):
    findings = list(Folder(path, external(path.name)).earlier())
    assert {each.folder for each in findings} == {each for each in path.iterdir() if each.is_dir()}
    for finding in findings:
        assert len(Runner().compile(finding.before)(*finding.inputs)) > 0
