"""Our time over onnxruntime's, on classic models, MiniLM and a Piper voice.

    python benchmarks/onnx_speed.py FOLDER [--only REGEX] [--threads N]

Each model is made once in FOLDER, which needs `.[examples]` and skl2onnx. onnxruntime optimizes fully. The two take
turns on the same inputs, and every result is compared. "BLAS" is our time in products and convolutions alone, over
all of onnxruntime's: no tuning of the other ops can get below that.
"""

import argparse
import logging
import os
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

PARSER = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
PARSER.add_argument("folder", type=Path, help="where the models are kept")
PARSER.add_argument("--only", default="", help="a regular expression for the cases' names")
PARSER.add_argument("--threads", type=int, default=1, help="for both sides (default: %(default)s)")
GIVEN = PARSER.parse_args()
os.environ.update(OPENBLAS_NUM_THREADS=str(GIVEN.threads), ORT_DISABLE_TELEMETRY="1")

import numpy as np  # noqa: E402
import onnx  # noqa: E402
import onnxruntime as ort  # noqa: E402
from onnxruntime import quantization  # noqa: E402
from real_models import MODELS  # noqa: E402

from passwright import formats  # noqa: E402
from passwright.formats.onnx import from_proto  # noqa: E402
from passwright.interp import Runner  # noqa: E402

ROUNDS = 7
PRODUCTS = ("stablehlo.dot_general", "stablehlo.convolution")
RANDOM = np.random.default_rng(0)
FEATURES = np.random.default_rng(1).standard_normal((3500, 20), np.float32)


def real(name):
    return next(model for model in MODELS if model.name == name).path(GIVEN.folder)


def made_once(name, make):
    if not (path := GIVEN.folder / "speed" / f"{name}.onnx").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        make(path)
    return path


def fit(kind, path):
    """With scikit-learn's defaults, on three classes that overlap."""
    from skl2onnx import to_onnx
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.svm import SVC

    x = FEATURES[500:]
    classes = (x[:, :3] + x[:, 3:6] * x[:, 6:9] / 2).argmax(1)
    estimator = {"forest": RandomForestClassifier, "svc": SVC}[kind](random_state=0).fit(x, classes)
    path.write_bytes(to_onnx(estimator, x[:1], options={"zipmap": False}).SerializeToString())


def quantize(path):
    """With 7-bit weights, because onnxruntime's 8-bit products saturate on AVX2."""
    quantization.quantize_dynamic(real("minilm"), path, reduce_range=True)


def sentences(count, length):
    ids = RANDOM.integers(1000, 20000, (count, length))
    return [ids, np.ones_like(ids), np.zeros_like(ids)]


def phonemes(about):
    """Each call has another length, as each sentence would. Without noise, so that results compare."""
    length = about + int(RANDOM.integers(-8, 9))
    return [RANDOM.integers(3, 100, (1, length)), np.int64([length]), np.float32([0, 1, 0])]


@dataclass
class Case:
    name: str
    path: Callable
    inputs: Callable
    tolerance: float
    """As a share of the largest result. One 8-bit code that rounds the other way moves all that follows."""


def cases():
    for kind in ("forest", "svc"):
        yield Case(
            f"{kind} 500 rows", partial(made_once, kind, partial(fit, kind)), lambda: [FEATURES[:500]], 1e-5
        )
    for shape in ((8, 128), (4, 32), (1, 16)):
        inputs, size = partial(sentences, *shape), "x".join(map(str, shape))
        yield Case(f"minilm {size}", partial(real, "minilm"), inputs, 1e-5)
        yield Case(f"minilm-int8 {size}", partial(made_once, "minilm-int8", quantize), inputs, 0.1)
    for length in (100, 30):
        yield Case(f"piper {length} phonemes", partial(real, "piper"), partial(phonemes, length), 2e-3)


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def measure(case):
    """Prints a row, and returns whether the results agree."""
    options, path = ort.SessionOptions(), case.path()
    options.intra_op_num_threads, options.log_severity_level = GIVEN.threads, 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = ort.InferenceSession(path, options)
    run, loading = timed(lambda: Runner().compile(formats.load(path)))
    _, first = timed(run, *case.inputs())
    rounds, agrees = [], True
    for _ in range(ROUNDS):
        inputs = case.inputs()
        found, ours = timed(run, *inputs)
        time.sleep(0.15 * (GIVEN.threads > 1))  # lets BLAS's threads stop spinning
        wanted, theirs = timed(
            session.run, None, {port.name: x for port, x in zip(session.get_inputs(), inputs)}
        )
        rounds.append((ours / theirs, ours, theirs))
        for a, b in zip(found, wanted, strict=True):
            agrees &= a.shape == b.shape and abs(a - b).max() <= case.tolerance * abs(b).max()
    ratio, ours, theirs = sorted(rounds)[ROUNDS // 2]
    run.profile(*inputs)
    rows = run.profile(*inputs).rows
    share = sum(row.seconds for row in rows if row.op in PRODUCTS) / sum(row.seconds for row in rows)
    times = (
        f"{loading:6.2f} {first:7.2f} {1e3 * ours:9.1f} {1e3 * theirs:9.1f} {ratio:6.2f} {ratio * share:5.2f}"
    )
    print(f"{case.name:22} {times}  {'agrees' if agrees else 'WRONG'}", flush=True)
    return agrees


logging.disable(logging.WARNING)
# So that no case's loading pays for imports, as none of onnxruntime's does.
TEXT = '<ir_version: 10, opset_import: ["": 21]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
Runner().compile(from_proto(onnx.parser.parse_model(TEXT)))(np.float32([1]))
print(f"{'':22} {'load s':>6} {'first s':>7} {'ours ms':>9} {'theirs ms':>9} {'ratio':>6} {'BLAS':>5}")
VERDICTS = [measure(case) for case in cases() if re.search(GIVEN.only, case.name)]
sys.exit(0 if VERDICTS and all(VERDICTS) else 1)
