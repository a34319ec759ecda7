"""The folder of a hunt: one folder for each finding, a summary, and what a later hunt needs to resume."""

import json
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ...dialects.core.errors import InvalidInput
from ...formats.files import naming, read_bytes, read_text, replacing
from .findings import KINDS, Cause, Finding
from .format import Format, all_formats
from .script import script_of
from .target import External

_VERSION = 1
_STATE, _RECORD, _SUMMARY = "hunt.json", "finding.json", "summary.md"
_MOST_OPS_IN_NAME = 3
_DAMAGE = (ValueError, TypeError, KeyError, AttributeError, EOFError, BadZipFile)


def versions_of(target: External) -> str:
    found: dict[str, str] = {}
    for package in (*([target.preset.package] if target.preset else ()), *target.format.packages):
        with suppress(metadata.PackageNotFoundError):
            found[package] = f"{package} {metadata.version(package)}"
    return ", ".join(found.values())


def _block(title: str, text: str) -> str:
    """Indented, so that nothing in a model can end it."""
    return f"## {title}\n\n" + "".join(f"    {line}\n" for line in text.splitlines()) if text else ""


def _report(finding: Finding, target: External) -> str:
    def arrays(named: Any) -> str:
        with np.printoptions(threshold=200, floatmode="unique"):
            return "\n".join(f"{name} = {array!r}" for name, array in named)

    format, cause = target.format, finding.cause
    inputs = zip(format.input_names(finding.model, len(finding.inputs)), finding.inputs)
    guilty = f" It is gone without the pass `{cause.guilty}`." if cause.guilty else ""
    parts = [
        f"# {target.label}: {finding.kind}\n",
        f"`python show.py` shows it.{guilty}\n\nVersions: {versions_of(target)}.\n",
        _block("Fault", finding.message),
        _block("Model", format.shown(finding.model)),
        _block("After the optimizer", (finding.returned and format.shown(finding.returned)) or ""),
        _block("Inputs", arrays(inputs)),
        _block(f"Expected, by {format.runtime} without optimizations", arrays(finding.expected.items())),
        _block("Got", arrays(finding.got.items())),
    ]
    return "\n".join(filter(None, parts))


def _record(path: Path) -> dict[str, Any]:
    record = json.loads(read_text(path))
    if record["version"] != _VERSION:
        raise InvalidInput(f"a newer passwright wrote this (format {record['version']})", place=str(path))
    return record


def _finding(path: Path, format: Format) -> Finding:
    try:
        record = _record(path / _RECORD)
        fields: dict[str, Any] = {**record["cause"], "ops": frozenset(map(str, record["cause"]["ops"]))}
        if (cause := Cause(**fields)).kind not in KINDS:
            raise ValueError(cause.kind)
        with naming(path / "inputs.npz"), np.load(path / "inputs.npz", allow_pickle=False) as saved:
            inputs = [saved[f"arr_{number}"] for number in range(len(saved.files))]
        model = read_bytes(path / f"model{format.suffix}")
        return Finding(cause, str(record["message"]), format.name, model, inputs, folder=path)
    except _DAMAGE as error:
        raise InvalidInput(f"this finding is damaged: {error!r}", place=str(path)) from None


def is_finding(path: Path) -> bool:
    return (path / _RECORD).is_file()


def read_finding(path: Path) -> Finding:
    """From its own folder alone, with the model that the optimizer returned."""
    format = next((each for each in all_formats() if (path / f"model{each.suffix}").is_file()), None)
    if format is None:
        raise InvalidInput("this finding is damaged: it has no model", place=str(path))
    returned = path / f"returned{format.suffix}"
    return replace(_finding(path, format), returned=read_bytes(returned) if returned.exists() else b"")


class Folder:
    def __init__(self, path: Path, target: External) -> None:
        self.path, self.target = path, target
        self.hunts, self.seconds, self.programs, self.fixed = 0, 0.0, 0, set[str]()
        self._preset = target.label if target.is_preset else ""
        if (state := path / _STATE).exists():
            try:
                self._resume(_record(state))
            except _DAMAGE as error:
                raise InvalidInput(f"this is not the state of a hunt: {error!r}", place=str(state)) from None
        elif (path / _SUMMARY).exists():
            raise InvalidInput(
                "a hunt would replace this file, and did not write it", place=str(path / _SUMMARY)
            )
        with naming(path):
            path.mkdir(parents=True, exist_ok=True)

    def _resume(self, state: dict[str, Any]) -> None:
        if (state["format"], state["preset"]) != (self.target.format_name, self._preset):
            other = state["preset"] or f"another optimizer of {state['format']}"
            raise InvalidInput(f"this folder has the findings of {other}", place=str(self.path))
        self.hunts, self.seconds, self.programs = (
            int(state["hunts"]),
            float(state["seconds"]),
            int(state["programs"]),
        )
        self.fixed = set(map(str, state["fixed"]))

    def earlier(self) -> Iterator[Finding]:
        for path in sorted(self.path.glob(f"[!.]*/{_RECORD}")):
            yield _finding(path.parent, self.target.format)

    def add(self, finding: Finding) -> Finding:
        """The folder appears whole or not at all."""
        words = [finding.kind, *([finding.cause.guilty] if finding.cause.is_narrow else finding.op_names)]
        stem = re.sub(r"[^A-Za-z0-9_-]+", "-", "-".join(words[: 1 + _MOST_OPS_IN_NAME]))[:60]
        names = (self.path / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
        path = next(each for each in names if not each.exists())
        scratch, suffix = self.path / f".{secrets.token_hex(4)}", self.target.format.suffix
        cause = {**vars(finding.cause), "ops": sorted(finding.cause.ops)}
        record = {"version": _VERSION, "cause": cause, "message": finding.message}
        texts = {
            _RECORD: json.dumps(record, indent=1) + "\n",
            "report.md": _report(finding, self.target),
            "show.py": script_of(finding, self.target),
        }
        files = {name: text.encode(errors="replace") for name, text in texts.items()}
        files |= {f"model{suffix}": finding.model, f"returned{suffix}": finding.returned}
        with naming(path):
            try:
                scratch.mkdir()
                for name in filter(files.get, files):
                    (scratch / name).write_bytes(files[name])
                np.savez_compressed(scratch / "inputs.npz", *finding.inputs, allow_pickle=False)
                scratch.rename(path)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
        return replace(finding, folder=path)

    def remove(self, finding: Finding) -> None:
        """One that this very hunt has added."""
        if finding.folder:
            shutil.rmtree(finding.folder)

    def save(self, seconds: float, programs: int, summary: str) -> None:
        """The numbers are this hunt's own."""
        seconds, programs = self.seconds + seconds, self.programs + programs
        state = {"version": _VERSION, "format": self.target.format_name, "preset": self._preset}
        state |= {"hunts": self.hunts + 1, "seconds": round(seconds, 1), "programs": programs}
        total = f"All hunts in this folder: {self.hunts + 1}, with {programs} programs in {seconds:.0f} s."
        for name, text in {
            _STATE: json.dumps(state | {"fixed": sorted(self.fixed)}, indent=1) + "\n",
            _SUMMARY: f"# {self.target.label}\n\n{total}\n\n{_block('The latest', summary)}",
        }.items():
            with replacing(self.path / name) as scratch:
                scratch.write_text(text, encoding="utf-8", errors="replace")
