"""`optimize-onnx` beside other optimizers, on real models with dynamic axes.

    python benchmarks/optimizers.py FOLDER [--only REGEX] [--tools REGEX] [--optimum-python PYTHON]

Each tool runs from file to file in a process of its own, and its imports are not timed. Constants are not counted as
nodes. Needs `.[examples,hunt]`. The exit code is 1 if a result of ours differs from its original.
"""

import logging
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort
import real_models

FAMILIES = {"gpt2|smollm2": "gpt2", "t5": "t5", "dinov2": "vit", "whisper": "bart", "": "bert"}
"""What onnxruntime's transformer optimizer is told of each model."""
OTHER_SIZES = {"batch_size": 1, "sequence_length": 1, "past_sequence_length": 5, "decoder_sequence_length": 3}
TOLERANCE = 1e-3
"""As a share of a result's largest value."""


def passwright(pipeline, name):
    from passwright import formats, passes

    def optimize(source, target):
        passes.run_pipeline(module := formats.load(source), pipeline)
        formats.save(module, target)

    return optimize


def onnxsim(name):
    import onnxsim

    return lambda source, target: onnx.save(onnxsim.simplify(onnx.load(source))[0], target)


def onnxslim(name):
    import onnxslim

    return lambda source, target: onnx.save(onnxslim.slim(onnx.load(source)), target)


def onnxscript(name):
    from onnxscript import optimizer

    return lambda source, target: onnx.save(optimizer.optimize(onnx.load(source)), target)


def transformers(name):
    from onnxruntime.transformers.optimizer import optimize_model

    family = next(family for names, family in FAMILIES.items() if re.search(names, name))
    return lambda source, target: optimize_model(str(source), family).save_model_to_file(str(target))


TOOLS = {
    "passwright": partial(passwright, "optimize-onnx"),
    "onnxsim": onnxsim,
    "onnxslim": onnxslim,
    "onnxscript": onnxscript,
    "passwright, com.microsoft": partial(passwright, "optimize-onnx{domain=com.microsoft}"),
    "passwright, com.microsoft, with promises": partial(
        passwright, "optimize-onnx{domain=com.microsoft finite=true binary_masks=true}"
    ),
    "onnxruntime.transformers": transformers,
}


def print_seconds(tool, name, source, target):
    logging.disable()
    optimize = TOOLS[tool](name)
    start = time.perf_counter()
    optimize(source, target)
    print(time.perf_counter() - start)


def seconds_of(python, *arguments):
    code = "import optimizers, sys; optimizers.print_seconds(*sys.argv[1:])"
    done = subprocess.run(
        [python, "-c", code, *arguments], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
    return float(done.stdout.split()[-1])


def count(graph):
    inner = (body for node in graph.node for each in node.attribute for body in (each.g, *each.graphs))
    return sum(node.op_type != "Constant" for node in graph.node) + sum(map(count, inner))


def nodes(path):
    return count(onnx.load(path, load_external_data=False).graph)


def runner(path):
    """With onnxruntime's own optimizations, as it is deployed, on one thread."""
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, {port.name: feed[port.name] for port in session.get_inputs()})


def difference(wanted, found):
    if [x.shape for x in wanted] != [x.shape for x in found]:
        return np.inf
    return np.max([np.abs(a - b).max() / np.abs(a).max() for a, b in zip(wanted, found)])


def time_ratio(run, original, feed, rounds):
    """The median over pairs of runs."""

    def timed(function):
        start = time.perf_counter()
        function(feed)
        return time.perf_counter() - start

    return statistics.median(timed(run) / timed(original) for _ in range(rounds))


def compare(model, source, tools, given):
    """Prints a row for each tool. Returns whether ours keep the results."""
    feeds = [model.inputs(source), model.inputs(source, **OTHER_SIZES)]
    original, is_right = runner(source), True
    wanted = list(map(original, feeds))
    print(f"| **{model.name}** | {nodes(source)} | | | |", flush=True)
    for tool in tools:
        python = given.optimum_python if TOOLS[tool] is transformers else sys.executable  # it imports torch
        with tempfile.TemporaryDirectory() as folder:
            target, gap, left = Path(folder, "model.onnx"), np.inf, ""
            try:
                seconds = seconds_of(python, tool, model.name, source.resolve(), target)
                left = nodes(target)
                run = runner(target)
                gap = np.max([difference(each, run(feed)) for each, feed in zip(wanted, feeds)])
                ratio = time_ratio(run, original, feeds[0], given.rounds)
                print(f"| {tool} | {left} | {gap:.0e} | {ratio:.2f} | {seconds:.1f} |", flush=True)
            except Exception as error:  # the tools share no base class
                print(
                    f"| {tool} | {left} | fails: {str(error).partition(chr(10))[0][:120]} | | |", flush=True
                )
        is_right &= gap <= TOLERANCE or not tool.startswith("passwright")
    return is_right


if __name__ == "__main__":
    parser = real_models.arguments("Compare ONNX optimizers.")
    parser.set_defaults(only="^(?!detr|kokoro)")
    parser.add_argument("--tools", default="", help="a regular expression for the tools' names")
    parser.add_argument("--rounds", type=int, default=7, help="timed runs of each result")
    given = parser.parse_args()
    chosen = [tool for tool in TOOLS if re.search(given.tools, tool)]
    print("| model and tool | nodes | difference | run time | seconds |\n|---|---|---|---|---|")
    verdicts = [compare(*each, chosen, given) for each in real_models.chosen(given)]
    sys.exit(not all(verdicts))
