"""Greedy tokens with a growing cache, on the first run of a model, against onnxruntime.

    python benchmarks/tokens.py FOLDER [--optimum-python PYTHON]

Each model is exported once into FOLDER, by a Python that has optimum-onnx. Needs `.[examples]`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort
from tokenizers import Tokenizer

from passwright import formats
from passwright.interp import Runner

MODELS = ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct")
PROMPT, NEW_TOKENS = "A compiler is a program that", 64


def generate(run, session, ids):
    """The new tokens, and the seconds that each took."""
    ports, outputs = session.get_inputs(), [port.name for port in session.get_outputs()]
    caches = (port for port in ports if port.name.startswith("past"))
    feed = {port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in caches}
    seen, times = 0, []
    for _ in range(NEW_TOKENS):
        start = time.perf_counter()
        feed["input_ids"], feed["attention_mask"] = np.int64([ids[seen:]]), np.ones((1, len(ids)), np.int64)
        feed["position_ids"] = np.arange(seen, len(ids))[None]
        results = dict(zip(outputs, run({port.name: feed[port.name] for port in ports})))
        feed |= {name.replace("present", "past_key_values"): cache for name, cache in results.items()}
        ids, seen = [*ids, int(results["logits"][0, -1].argmax())], len(ids)
        times.append(time.perf_counter() - start)
    return ids[-NEW_TOKENS:], times


def compare(folder):
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).compile().encode(PROMPT).ids
    start = time.perf_counter()
    session = ort.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    their_start = time.perf_counter() - start
    wanted, theirs = generate(lambda feed: session.run(None, feed), session, ids)
    start = time.perf_counter()
    run = Runner().compile(formats.load(folder / "model.onnx"))
    our_start = time.perf_counter() - start
    found, ours = generate(lambda feed: run(*feed.values()), session, ids)
    later = [1e3 * statistics.mean(times[1:]) for times in (ours, theirs)]
    print(f"{folder.name}: {'the same' if found == wanted else 'OTHER'} tokens")
    print(
        "  after the first: {:.1f} ms a token, onnxruntime {:.1f}: {:.2f}x".format(
            *later, later[0] / later[1]
        )
    )
    print(f"  file to first token: {our_start + ours[0]:.1f} s, onnxruntime {their_start + theirs[0]:.1f}")
    return found == wanted


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time greedy decoding against onnxruntime.")
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("--optimum-python", default=sys.executable, help="a Python with optimum-onnx")
    given, verdicts = parser.parse_args(), []
    for model in MODELS:
        if not (folder := given.folder / model.partition("/")[2]).exists():
            export = ["-m", "optimum.exporters.onnx", "-m", model, "--task", "text-generation-with-past"]
            subprocess.run([given.optimum_python, *export, folder], check=True)
        verdicts.append(compare(folder))
    sys.exit(not all(verdicts))
