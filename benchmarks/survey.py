"""Real exports of many families: whether each opens, comes back from a file, runs right and lowers, and its time.

    python benchmarks/survey.py FOLDER [--only REGEX] [--write docs/models.md]

Each model is made once in FOLDER, which needs `.[examples,tf]`, skl2onnx, and for some a Python with optimum-onnx.
Each is then measured in a process of its own, on one thread. `--write` replaces the rows of the page's table.
"""

import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import numpy as np
import onnx
import onnxruntime as ort
import real_models
from xdsl.dialects.builtin import NoneType

from passwright import formats, passes
from passwright.dialects import PasswrightError, Unsupported
from passwright.dialects.core.registry import dialect_of, is_target, load
from passwright.dialects.core.structure import functions_of, reachable, walk
from passwright.dialects.core.types import view
from passwright.interp import Runner
from passwright.interp.signature import find_entry

COLUMNS = ("opens", "round trip", "runs right", "lowers", "time")
PLUMBING = {
    "Const",
    "Constant",
    "HashTableV2",
    "NoValue",
    "ReadVariableOp",
    "TensorListFromTensor",
    "TensorListReserve",
    "VarHandleOp",
}
"""Ops that stay only because another does."""
SECONDS = 180
"""For one model."""


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    make: Callable
    """From the case's folder and the command line to the model's path and its inputs by name."""
    tolerance: float = 1e-4
    """For floats, as a share of a result's largest element. All else must be equal."""
    cuts: str = ""
    """Matches nodes that magnify rounding. The operand of each is compared, and then replaced by onnxruntime's."""


def classic(name, folder, _):
    model, inputs = import_module("sklearn_models").MODELS[name]()
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx", inputs


def serving(name, folder, _):
    inputs = import_module("tf_models").make(name, path := folder / "model")
    return next(path.glob("frozen.pb"), path), inputs


def real(name, file, sizes, folder, given):
    model = next(model for model in real_models.MODELS if model.name == name)
    path = model.path(given.folder, given.optimum_python)
    path = path.with_name(file) if file else path
    return path, model.inputs(path, **sizes)


def optimized(name, folder, given):
    """As onnxruntime's tools save the plain model of this name."""
    makers = import_module("onnx_models")
    logging.disable(logging.WARNING)
    next(case for case in makers.cases("") if case.name == name).make(path := folder / "model.onnx")
    (folder / "draft.onnx").unlink(missing_ok=True)
    return path, makers.tokenize(makers.SENTENCES) if "minilm" in name else {"image": makers.photos()[:1]}


def cases():
    for name in [
        "random-forest",
        "gradient-boosting",
        "svc",
        "imputer-logistic",
        "pca-mlp",
        "nearest-neighbours",
        "one-hot-ridge",
        "tfidf-bayes",
    ]:
        yield Case(name, "scikit-learn", partial(classic, name))
    for name in [
        "keras-lstm",
        "keras-text-gru",
        "keras-mobilenet",
        "keras-attention",
        "tf-wide-and-deep",
        "tf-sessions",
        "tf-v1-saved-model",
        "tf-v1-frozen",
    ]:
        yield Case(name, "TensorFlow", partial(serving, name))
    for family, names in {
        "text": "minilm bert distilgpt2 smollm2 t5-encoder t5-decoder",
        "vision": "resnet50 dinov2 detr",
        "speech": "whisper-encoder piper",
    }.items():
        for name in names.split():
            yield Case(name, family, partial(real, name, "", {"batch_size": 1} if family == "vision" else {}))
    sizes = {"encoder_sequence_length / 2": 1500, "encoder_sequence_length": 1500}
    yield Case("whisper-decoder", "speech", partial(real, "whisper-encoder", "decoder_model.onnx", sizes))
    # It takes the sine of a phase in the thousands, and then the angle of numbers that are zero but for rounding.
    yield Case(
        "kokoro", "speech", partial(real, "kokoro", "", {}), cuts="l_sin_gen/Sin$|generator/Transpose_3$"
    )
    # One 8-bit code that rounds the other way moves all that follows.
    for name, tolerance in {"minilm-int8": 5e-2, "minilm-4bit": 1e-4, "resnet50-int8": 5e-2}.items():
        yield Case(name, "quantised", partial(optimized, name), tolerance)


def made(case, given):
    """The model's path and its inputs. Strings are kept as hexadecimal, as `.npz` drops their last zero bytes."""
    folder = given.folder / "survey" / case.name
    if not (note := folder / "path.txt").exists():
        folder.mkdir(parents=True, exist_ok=True)
        path, inputs = case.make(folder, given)
        as_text = np.vectorize(lambda x: (x if isinstance(x, bytes) else x.encode()).hex())
        np.savez(
            folder / "inputs.npz", **{k: as_text(x) if x.dtype.kind in "OU" else x for k, x in inputs.items()}
        )
        note.write_text(str(path.relative_to(given.folder)))
    as_bytes, inputs = np.vectorize(bytes.fromhex, [object]), np.load(folder / "inputs.npz").items()
    return given.folder / note.read_text(), {k: as_bytes(x) if x.dtype.kind == "U" else x for k, x in inputs}


def on_onnxruntime(model, inputs):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session, as_text = ort.InferenceSession(model, options), np.vectorize(bytes.decode, [object])
    return partial(session.run, None, {k: as_text(x) if x.dtype == object else x for k, x in inputs.items()})


def compiled(module, inputs):
    run = Runner().compile(module)
    return partial(run, *(inputs[name] for name, _ in run.inputs))


def as_arrays(results):
    """A ZipMap gives a dictionary for each row."""
    for result in results:
        if isinstance(result, list) and isinstance(result[0], dict):
            yield np.array([sorted(row) for row in result])
            yield np.float32([[row[key] for key in sorted(row)] for row in result])
        else:
            yield np.asarray(result)


def distance(found, wanted):
    """The largest difference, as a share of its result's largest element. Infinite if more than floats differ."""
    worst = 0.0
    for got, want in zip(as_arrays(found), as_arrays(wanted), strict=True):
        if (got.shape, got.dtype) != (want.shape, want.dtype) or not want.size:
            return np.inf
        if want.dtype.kind == "f":
            share = np.abs(got - want).max() / np.abs(want).max()
            worst = max(worst, share if np.isfinite(share) else np.inf)
        elif not np.array_equal(got, want):
            return np.inf
    return worst


def verdict(found, wanted, case):
    share = distance(found, wanted)
    return "yes" if share <= case.tolerance else f"NO: differs by {share:.0e}"


def in_stretches(case, path, inputs):
    """The verdict on a model that is cut before some nodes."""
    graph = (model := onnx.load(path)).graph
    nodes, first = [node for node in graph.node if re.search(case.cuts, node.name)], len(graph.output)
    graph.output.extend(
        onnx.helper.make_tensor_value_info(n.input[0], onnx.TensorProto.FLOAT, None) for n in nodes
    )
    wanted = on_onnxruntime(model.SerializeToString(), inputs)()
    for node, value in zip(nodes, wanted[first:], strict=True):
        node.input[0] += " as given"
        graph.input.append(
            onnx.helper.make_tensor_value_info(node.input[0], onnx.TensorProto.FLOAT, value.shape)
        )
        inputs = inputs | {node.input[0]: value}
    found = compiled(formats.onnx.from_proto(model), inputs)()
    return f"{verdict(found, wanted, case)}, in {len(nodes) + 1} stretches"


def needs_the_host(op):
    """Whether it has no lowering, or is where sizes start to depend on data."""
    operands, results = (
        [view(x.type) for x in xs if x.type != NoneType()] for xs in (op.operands, op.results)
    )
    is_first = all(type.is_static for type in operands) and not all(type.is_static for type in results)
    is_numeric = all(type.kind != "O" for type in operands + results)
    return (is_first and is_numeric) or not load(dialect_of(op).lowering).candidates(op.name)


def lowering(module, inputs, is_onnx):
    """For all sizes if it can, and else for those of the inputs. Names the ops that stay."""
    shapes = (
        'shapes="' + ",".join(f"{name}:{'x'.join(map(str, x.shape))}" for name, x in inputs.items()) + '"'
    )
    name = "onnx-decompose,onnx-to-stablehlo" if is_onnx else "tf-to-stablehlo"
    for scope, options in (("yes", ""), ("for given shapes", shapes + " partial=true" * is_onnx)):
        try:
            with warnings.catch_warnings(action="ignore"):
                passes.run_pipeline(lowered := module.clone(), f"{name}{{{options}}}")
        except Unsupported:
            if options:
                raise
            continue
        functions = reachable([find_entry(lowered)], functions_of(lowered))
        ops = (op for function in functions for op in walk(function) if op.results and not is_target(op))
        if not (left := list(ops)):
            return scope
    names = {op: name for op in left if (name := op.name.partition(".")[2]) not in PLUMBING}
    named = {name for op, name in names.items() if needs_the_host(op)} or set(names.values())
    others = sum(name not in named for name in names.values())
    return f"not {', '.join(sorted(named))}" + f", nor {others} more with them" * bool(others)


def best_times(*functions):
    """In turns, so that a busy machine slows them alike."""
    best, start = [np.inf] * len(functions), time.perf_counter()
    while time.perf_counter() - start < 1.5:
        for index, function in enumerate(functions):
            before = time.perf_counter()
            function()
            best[index] = min(best[index], time.perf_counter() - before)
    return best


def measure(case, given):
    """Prints each column as it is known, so that a crash or the time limit loses only the rest."""
    path, inputs = made(case, given)

    def report(column, find):
        try:
            answer = find()
        except PasswrightError as error:
            answer = f"NO: {error.op_name} {' '.join(error.message.split())[:120]}"
        print(json.dumps({column: answer}), flush=True)
        return not answer.startswith("NO")

    def opens():
        nonlocal module
        module = formats.load(path)
        return "yes"

    def round_trip():
        """A saved ONNX file goes to onnxruntime. TensorFlow's models are saved as MLIR, and run here."""
        with tempfile.TemporaryDirectory() as folder:
            formats.save(module, copy := Path(folder, "copy.onnx" if is_onnx else "copy.mlir"))
            again = on_onnxruntime(copy, inputs) if is_onnx else compiled(formats.load(copy), inputs)
            return verdict(again(), wanted, case)

    def runs():
        nonlocal ours
        ours = compiled(module, inputs)
        found = ours()
        return in_stretches(case, path, inputs) if case.cuts else verdict(found, wanted, case)

    def times():
        own, other = best_times(ours, theirs)
        return f"{own / other:.1f} ({own * 1e3:.1f} ms)"

    module = ours = None
    is_onnx = path.suffix == ".onnx"
    theirs = (on_onnxruntime if is_onnx else import_module("tf_models").on_tensorflow)(path, inputs)
    wanted = theirs()
    if report("opens", opens):
        if report("runs right", runs):
            report("time", times)
        report("round trip", round_trip)
        report("lowers", partial(lowering, module, inputs, is_onnx))


def surveyed(case, given):
    command = [sys.executable, __file__, given.folder, "--optimum-python", given.optimum_python]
    if not (given.folder / "survey" / case.name / "path.txt").exists():
        subprocess.run([*command, "--make", case.name], check=True, stdout=subprocess.DEVNULL)
    try:
        done = subprocess.run([*command, "--measure", case.name], capture_output=True, timeout=SECONDS)
        output, missing = done.stdout, "NO: it failed" if done.returncode else "NO"
        sys.stderr.buffer.write(done.stderr[-2000:] if done.returncode else b"")
    except subprocess.TimeoutExpired as late:
        output, missing = late.stdout or b"", f"NO: over {SECONDS} s"
    found = {
        k: v for line in output.splitlines() if line.startswith(b"{") for k, v in json.loads(line).items()
    }
    return [found.get(column, missing) for column in COLUMNS]


def main():
    parser = real_models.arguments("Survey real exports.")
    parser.add_argument("--write", type=Path, metavar="PAGE", help="put the rows into this page's table")
    parser.add_argument("--make", metavar="NAME", help="only make this model")
    parser.add_argument("--measure", metavar="NAME", help="measure this model in this process")
    given, known = parser.parse_args(), {case.name: case for case in cases()}
    if given.make or given.measure:
        (made if given.make else measure)(known[given.make or given.measure], given)
        return
    rows, failures = {}, 0
    for case in (case for case in known.values() if re.search(given.only, case.name)):
        cells = surveyed(case, given)
        rows[case.name] = f"| {case.name} | {case.family} | {' | '.join(cells)} |"
        failures += any(not cell.startswith("yes") for cell in cells[:3])
        print(rows[case.name], flush=True)
    if given.write:
        page = given.write.read_text("utf-8")
        head, table, tail = re.fullmatch(
            r"(.*?\| model \|.*?-\|\n)((?:\|[^\n]*\n)*)(.*)", page, re.S
        ).groups()
        every = {line.split()[1]: line for line in table.splitlines()} | rows
        given.write.write_text(
            head + "".join(f"{every[name]}\n" for name in known if name in every) + tail, "utf-8"
        )
    print(f"{len(rows) - failures} of {len(rows)} open, come back and run right")
    sys.exit(1 if failures or not rows else 0)


if __name__ == "__main__":
    main()
