"""Compiles and runs a model on inputs that its own signature describes, and compares the results."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import DictionaryAttr, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from .. import formats
from ..dialects.core.attributes import to_python
from ..dialects.core.dense import TensorAttr
from ..dialects.core.errors import InvalidInput, PasswrightError
from ..dialects.core.structure import walk
from ..dialects.core.types import Array, Type, view
from ..interp import Runner
from ..interp.execution import Execution
from ..interp.plain_inputs import plain_input
from ..interp.signature import alone, find_entry, is_bound, qualified_names, usual_entries
from ..passes.engine.pipeline import Pipeline, run_pipeline
from .judge.contract import Comparison, Tolerance
from .judge.oracles import ORACLES

STATIC_TYPE = "python_test_attrs.static_type"
SHAPE_VALUE = "python_test_attrs.shape_value"


@dataclass(frozen=True)
class Report:
    """One run of one entry. `difference` is empty unless the oracle disagrees."""

    entry: str
    inputs: Sequence[Array]
    results: Sequence[Any]
    compile_seconds: float
    run_seconds: float
    difference: str = ""

    def __str__(self) -> str:
        times = f"compiled in {self.compile_seconds * 1e3:.1f} ms, ran in {self.run_seconds * 1e3:.1f} ms"
        return "; ".join(filter(None, [f"@{self.entry} {times}", self.difference]))


class CheckFailed(PasswrightError, AssertionError):
    """The results differ from the oracle's."""

    def __init__(self, report: Report, place: str) -> None:
        super().__init__(str(report), place=place)
        self.report = report


def _words(module: ModuleOp) -> list[bytes]:
    """Strings to draw from: the module's own, which its tables may know, and two that they will not."""
    stored = (a for op in walk(module) for a in (*op.properties.values(), *op.attributes.values()))
    arrays = [a.data.flat[:1000] for a in stored if isinstance(a, TensorAttr) and a.data.dtype.kind == "O"]
    return [*chain(*arrays), b"unheard-of", b"Two words!"]


def _described(declared: Type, attributes: Mapping[str, Attribute]) -> Type | Array:
    """An argument's value, or else the static type to draw one of."""
    if SHAPE_VALUE in attributes:
        if not isinstance(value := attributes[SHAPE_VALUE], TensorAttr):
            raise InvalidInput(f"its {SHAPE_VALUE} is not a dense tensor")
        type, described = view(value.type), np.array(to_python(value))
    else:
        type = described = view(attributes.get(STATIC_TYPE, declared.attribute))
    if not type.is_static:
        raise InvalidInput(f"{type} is not a static tensor type: give it a {STATIC_TYPE} or a {SHAPE_VALUE}")
    if type.element != declared.element or not declared.admits(type.dims):
        raise InvalidInput(f"{type} does not fit its type, {declared}")
    if type.known_dtype is None or (type.kind == "O" and "string" not in str(type.element).lower()):
        raise InvalidInput(f"no value of type {type} can be drawn")
    return described


def make_inputs(module: ModuleOp, function: FuncOp, seed: int = 0, bound: float = 10_000) -> list[Array]:
    """A value for each argument that the caller passes. Numbers are uniform within ±`bound`."""
    if seed < 0 or not 0 <= bound < math.inf:
        raise InvalidInput("the seed and the bound must be finite, and not negative")
    rng, words, inputs = np.random.default_rng(seed), _words(module), []
    labels = function.arg_attrs or [DictionaryAttr({})] * len(function.args)
    for index, (type, own) in enumerate(zip(function.function_type.inputs, labels)):
        if is_bound(attributes := own.data):
            continue
        try:
            described = _described(view(type), attributes)
        except InvalidInput as error:
            raise InvalidInput(f"argument #{index}: {error.message}", function) from None
        inputs.append(plain_input(described, rng, bound, words) if isinstance(described, Type) else described)
    return inputs


def differences(got: Any, wanted: Any, rtol: float = 1e-5, atol: float = 1e-5) -> Iterator[str]:
    """A line for each result that is not as wanted. Only floats have a tolerance, and NaN equals NaN."""
    return Comparison(wanted, got, Tolerance(rtol, atol)).differences()


def models_in(path: Path) -> list[Path]:
    """The path itself if it is a file or a model's folder, and otherwise the models below it."""
    marks = formats.folder_marks()
    if not path.is_dir() or any((path / mark).is_file() for mark in marks):
        return [path]
    # A protocol buffer may hold anything.
    suffixes = formats.suffixes().keys() - {".pb", ".pbtxt"}
    files = sorted(file for file in path.rglob("*") if file.is_file())
    found = [
        f.parent if f.name in marks else f for f in files if f.suffix.lower() in suffixes or f.name in marks
    ]
    if not found:
        raise InvalidInput("this folder has no model", place=str(path))
    return found


@dataclass(frozen=True)
class Harness:
    """The options of `check`."""

    compare_with: str | None = None
    """tensorflow, onnxruntime, xla or unoptimized. It gets the module as it was before `passes`."""
    passes: Pipeline = ""
    entry: str | None = None
    """By default `main` or, without one, each public function."""
    seed: int = 0
    bound: float = 10_000
    rtol: float = 1e-5
    atol: float = 1e-5
    planned: bool = True
    assets: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.compare_with not in (None, *ORACLES):
            raise InvalidInput(f"cannot compare with '{self.compare_with}': choose from {', '.join(ORACLES)}")
        if not (self.rtol >= 0 and self.atol >= 0):
            raise InvalidInput("a tolerance cannot be negative")

    def reports(self, model: ModuleOp | Path) -> Iterator[Report]:
        module = model if isinstance(model, ModuleOp) else formats.load(model)
        home = None if isinstance(model, ModuleOp) else model if model.is_dir() else model.parent
        functions, names = usual_entries(module), qualified_names(module)
        if self.entry is not None or not functions:
            functions = [find_entry(module, self.entry)]
        for function in functions:
            yield self._run(
                module, function, names[function], home if self.assets is None else Path(self.assets)
            )

    def _run(self, module: ModuleOp, function: FuncOp, name: str, assets: Path | None) -> Report:
        inputs = make_inputs(module, function, self.seed, self.bound)
        start = time.perf_counter()
        run_pipeline(optimized := module.clone(), self.passes)
        executable = Runner(assets=assets, planned=self.planned).compile(optimized, name)
        if self.planned:
            executable.lower(*inputs)  # specialises and plans, which a first call would otherwise do
        compiled = time.perf_counter()
        results = executable(*inputs)
        times = compiled - start, time.perf_counter() - compiled
        if self.compare_with is None:
            return Report(name, inputs, results, *times)
        with Execution(assets=assets).active():
            wanted = ORACLES[self.compare_with](*alone(module, name))(*inputs)
        return Report(
            name, inputs, results, *times, "; ".join(differences(results, wanted, self.rtol, self.atol))
        )


def check(model: ModuleOp | str | PathLike[str], **options: Any) -> list[Report]:
    """Run a module, a file or each model in a folder, with the options of `Harness`. Raises `CheckFailed`."""
    harness, reports = Harness(**options), []
    for each in [model] if isinstance(model, ModuleOp) else models_in(Path(model)):
        for report in harness.reports(each):
            if report.difference:
                raise CheckFailed(report, str(each) if isinstance(each, Path) else "")
            reports.append(report)
    return reports
