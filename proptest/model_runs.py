"""Compiles and runs a model on inputs that its own signature describes, and compares the results."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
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
from ..dialects.core.labels import caller_labels, is_symbol
from ..dialects.core.structure import walk
from ..dialects.core.types import Array, Type, view
from ..interp import Runner
from ..interp.execution import Execution
from ..interp.plain_inputs import plain_input
from ..interp.signature import alone, caller_inputs, find_entry, qualified_names, usual_entries
from ..passes.engine.given_shapes import filled, given_types, parse_shapes, spell_shapes
from ..passes.engine.pipeline import Pipeline, run_pipeline
from .judge.contract import Comparison, Tolerance
from .judge.oracles import ORACLES

STATIC_TYPE = "python_test_attrs.static_type"
SHAPE_VALUE = "python_test_attrs.shape_value"
_SIZES = range(2, 8)  # 1 would broadcast, and so hide faults


@dataclass(frozen=True)
class Report:
    """One run of one entry. `difference` is empty unless the oracle disagrees."""

    entry: str
    inputs: Sequence[Array]
    results: Sequence[Any]
    compile_seconds: float
    run_seconds: float
    difference: str = ""
    shapes: str = ""
    """Those of the dynamic inputs, as the option `shapes` takes them."""

    def __str__(self) -> str:
        times = f"compiled in {self.compile_seconds * 1e3:.1f} ms, ran in {self.run_seconds * 1e3:.1f} ms"
        shapes = self.shapes and f"shapes {self.shapes}"
        return "; ".join(filter(None, [f"@{self.entry} {times}", shapes, self.difference]))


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


def _described(declared: Type, given: Type, attributes: Mapping[str, Attribute]) -> Type | Array:
    """An argument's value, or else the type to draw one of. `given` is its type after the option `shapes`."""
    type = described = given
    if SHAPE_VALUE in attributes:
        if not isinstance(value := attributes[SHAPE_VALUE], TensorAttr):
            raise InvalidInput(f"its {SHAPE_VALUE} is not a dense tensor")
        type, described = view(value.type), np.array(to_python(value))
    elif STATIC_TYPE in attributes and (given == declared or not given.is_static):
        type = described = view(attributes[STATIC_TYPE])
        if not type.is_static:
            raise InvalidInput(f"its {STATIC_TYPE}, {type}, is not a static tensor type")
    if type.element != given.element or not given.admits(type.dims):
        raise InvalidInput(f"{type} does not fit its type, {given}")
    if type.known_dtype is None or (type.kind == "O" and "string" not in str(type.element).lower()):
        raise InvalidInput(f"no value of type {type} can be drawn")
    return described


def _as_compiled(described: Type | Array, compiled: Type) -> Type | Array:
    """With the sizes that a pass has fixed."""
    if not isinstance(described, Type) or compiled.dims is None:
        return described
    if described.dims is None:
        return described.with_shape(compiled.dims)
    return filled(described, dict(enumerate(compiled.dims)))


def _sized(inputs: Sequence[tuple[Type | Array, Mapping[int, str]]], seed: int) -> Iterator[Type | Array]:
    """Axes of one name get one size. So do all that have none, as two inputs' batches must agree."""
    drawn, sizes = cycle(np.random.default_rng([seed, 1]).permutation(_SIZES).tolist()), dict[str, int]()
    for each, symbols in inputs:
        for axis, size in enumerate((each.dims or ()) if isinstance(each, Type) else each.shape):
            if size is not None and is_symbol(symbol := symbols.get(axis, "")):
                sizes.setdefault(symbol, size)
    for each, symbols in inputs:
        if isinstance(each, Type):
            dynamic = {axis: symbols.get(axis, "") for axis, n in enumerate(each.dims or ()) if n is None}
            names = {axis: name if is_symbol(name) else "" for axis, name in dynamic.items()}
            sizes |= {name: next(drawn) for name in dict.fromkeys(names.values()) if name not in sizes}
            each = filled(each, {axis: sizes[name] for axis, name in names.items()})
        yield each


def make_inputs(
    module: ModuleOp,
    function: FuncOp,
    given: Sequence[Type],
    compiled: Sequence[Type],
    seed: int,
    bound: float,
) -> list[Array]:
    """A value for each argument that the caller passes. Numbers are uniform within ±`bound`."""
    attributes = function.arg_attrs.data if function.arg_attrs else [DictionaryAttr({})] * len(given)
    labels, inputs = caller_labels(function), list[tuple[Type | Array, Mapping[int, str]]]()
    for position, (index, (name, symbols)) in enumerate(labels.items()):
        try:
            each = _described(
                view(function.function_type.inputs.data[index]), given[index], attributes[index].data
            )
            each = _as_compiled(each, compiled[position]) if len(compiled) == len(labels) else each
            if isinstance(each, Type) and each.dims is None:
                raise InvalidInput(f"{each} has no rank: give its shape, as in --shapes {name}:2x3")
        except InvalidInput as error:
            raise InvalidInput(f"argument #{index}: {error.message}", function) from None
        inputs.append((each, symbols))
    rng, words = np.random.default_rng(seed), _words(module)
    return [plain_input(x, rng, bound, words) if isinstance(x, Type) else x for x in _sized(inputs, seed)]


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
        f.parent if f.name in marks else f
        for f in files
        if formats.suffix_of(f) in suffixes or f.name in marks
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
    shapes: str | Sequence[str] = ()
    """Such as `x:1x3,batch:2`. Other dynamic axes get small sizes, drawn from the seed."""

    def __post_init__(self) -> None:
        if self.compare_with not in (None, *ORACLES):
            raise InvalidInput(f"cannot compare with '{self.compare_with}': choose from {', '.join(ORACLES)}")
        if not (self.rtol >= 0 and self.atol >= 0):
            raise InvalidInput("a tolerance cannot be negative")
        if self.seed < 0 or not 0 <= self.bound < math.inf:
            raise InvalidInput("the seed and the bound must be finite, and not negative")
        parse_shapes(self.shapes or ())

    def reports(self, model: ModuleOp | Path) -> Iterator[Report]:
        module = model if isinstance(model, ModuleOp) else formats.load(model)
        home = None if isinstance(model, ModuleOp) else model if model.is_dir() else model.parent
        functions, names = usual_entries(module), qualified_names(module)
        if self.entry is not None or not functions:
            functions = [find_entry(module, self.entry)]
        assets = home if self.assets is None else Path(self.assets)
        for function, given in given_types(functions, self.shapes or ()).items():
            yield self._run(module, function, names[function], given, assets)

    def _run(
        self, module: ModuleOp, function: FuncOp, name: str, given: Sequence[Type], assets: Path | None
    ) -> Report:
        start = time.perf_counter()
        run_pipeline(optimized := module.clone(), self.passes)
        executable = Runner(assets=assets, planned=self.planned).compile(optimized, name)
        compiling = time.perf_counter() - start
        compiled = [type for _, type in executable.inputs]
        inputs = make_inputs(module, function, given, compiled, self.seed, self.bound)
        declared = zip(caller_inputs(function), inputs)
        shapes = spell_shapes((label, x.shape) for (label, type), x in declared if not type.is_static)
        try:
            start = time.perf_counter()
            if self.planned:
                executable.lower(*inputs)  # specialises and plans, which a first call would otherwise do
            planned = time.perf_counter()
            results = executable(*inputs)
            times, difference = (compiling + planned - start, time.perf_counter() - planned), ""
            if self.compare_with is not None:
                with Execution(assets=assets).active():
                    wanted = ORACLES[self.compare_with](*alone(module, name))(*inputs)
                difference = "; ".join(differences(results, wanted, self.rtol, self.atol))
        except PasswrightError as error:
            error.message += shapes and f"; the shapes were {shapes}, and --shapes gives others"
            raise
        return Report(name, inputs, results, *times, difference, shapes)


def check(model: ModuleOp | str | PathLike[str], **options: Any) -> list[Report]:
    """Run a module, a file or each model in a folder, with the options of `Harness`. Raises `CheckFailed`."""
    harness, reports = Harness(**options), []
    for each in [model] if isinstance(model, ModuleOp) else models_in(Path(model)):
        for report in harness.reports(each):
            if report.difference:
                raise CheckFailed(report, str(each) if isinstance(each, Path) else "")
            reports.append(report)
    return reports
