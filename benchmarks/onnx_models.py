"""Full-size models, as onnxruntime's tools save them, against onnxruntime.

    python benchmarks/onnx_models.py FOLDER [--only REGEX] [--genai-python PYTHON]

Each model is made once in FOLDER. It is then run three ways: by onnxruntime as it is, by onnxruntime after
`onnx-decompose`, and by passwright. Needs `.[examples]` and onnx-ir; the SmolLM2 models need a
Python with onnxruntime-genai, torch and transformers.
"""

import argparse
import json
import logging
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

import numpy as np
import onnx
import onnxruntime as ort
from classify_image import MODEL as RESNET
from classify_image import pixels
from huggingface_hub import hf_hub_download, snapshot_download
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from safetensors.numpy import load_file
from sentence_embeddings import MODEL as MINILM
from sentence_embeddings import SENTENCES, save_fused, tokenize
from tokenizers import Tokenizer

from passwright import formats, passes
from passwright.interp import Runner

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "<|im_start|>user\nWhat does a compiler do?<|im_end|>\n<|im_start|>assistant\n"
NEW_TOKENS = 24
LEVELS = ort.GraphOptimizationLevel


def session(path, level=LEVELS.ORT_DISABLE_ALL, saved=""):
    options = ort.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(saved)
    options.log_severity_level = 3
    return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def onnxruntime_function(path):
    loaded = session(path)
    return lambda *arrays: loaded.run(None, {port.name: x for port, x in zip(loaded.get_inputs(), arrays)})


def plain_minilm(path):
    onnx.save(onnx.load(hf_hub_download(MINILM, "onnx/model.onnx")), path)


def int8_minilm(path):
    """With 7-bit weights, because onnxruntime's 8-bit products saturate on AVX2."""
    save_fused(path)
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(
        path, draft := path.with_name("draft.onnx"), reduce_range=True, extra_options=extra
    )
    session(draft, LEVELS.ORT_ENABLE_EXTENDED, path)


def int4_minilm(path):
    save_fused(path)
    quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=32, is_symmetric=False)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def plain_resnet(path):
    """Written node by node from the weights, with each batch normalization folded into its convolution."""
    weights, nodes, tensors = load_file(hf_hub_download(RESNET, "model.safetensors")), [], []

    def node(kind, *operands, **attributes):
        names = [x if isinstance(x, str) else f"weight{len(nodes)}_{i}" for i, x in enumerate(operands)]
        tensors.extend(onnx.numpy_helper.from_array(x, n) for x, n in zip(operands, names) if x is not n)
        nodes.append(onnx.helper.make_node(kind, names, [name := f"value{len(nodes)}"], name, **attributes))
        return name

    def layer(x, name, stride=1):
        kernel, norm = weights[f"{name}.convolution.weight"], f"{name}.normalization"
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        pads = [kernel.shape[2] // 2] * 4
        return node("Conv", x, kernel * scale[:, None, None, None], bias, strides=[stride] * 2, pads=pads)

    x = node("Relu", layer("image", "resnet.embedder.embedder", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate((3, 4, 6, 3)):
        for index in range(depth):
            block, stride = f"resnet.encoder.stages.{stage}.layers.{index}", 2 if stage and not index else 1
            y = node("Relu", layer(node("Relu", layer(x, f"{block}.layer.0")), f"{block}.layer.1", stride))
            shortcut = x if index else layer(x, f"{block}.shortcut", stride)
            x = node("Relu", node("Add", layer(y, f"{block}.layer.2"), shortcut))
    x = node("Flatten", node("GlobalAveragePool", x))
    logits = node("Gemm", x, weights["classifier.1.weight"], weights["classifier.1.bias"], transB=1)
    ports = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("image", ["batch", 3, 224, 224]), (logits, ["batch", 1000]))
    ]
    graph = onnx.helper.make_graph(nodes, "resnet50", *ports, tensors)
    onnx.save(
        onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 17)]), path
    )


def optimized_resnet(level, path):
    plain_resnet(draft := path.with_name("draft.onnx"))
    session(draft, level, path)


def photos():
    return np.concatenate([pixels(files("skimage") / f"data/{name}.png") for name in ("chelsea", "coffee")])


class Photos(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter([{"image": photos()}])

    def get_next(self):
        return next(self.left, None)


def int8_resnet(path):
    plain_resnet(path)
    draft, kinds = path.with_name("draft.onnx"), quantization.QuantType
    quantization.quantize_static(
        path,
        draft,
        Photos(),
        quant_format=quantization.QuantFormat.QOperator,
        per_channel=True,
        reduce_range=True,
        activation_type=kinds.QUInt8,
        weight_type=kinds.QInt8,
    )
    session(draft, LEVELS.ORT_ENABLE_ALL, path)


def smollm(python, precision, accuracy_level, path):
    source = snapshot_download(SMOLLM, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    builder = [python, "-m", "onnxruntime_genai.models.builder", "-e", "cpu", "-p", precision]
    places = ["-i", source, "-o", str(path.parent), "-c", str(path.parent / "cache")]
    subprocess.run(
        [*builder, *places, "--extra_options", "hf_token=false", f"accuracy_level={accuracy_level}"],
        check=True,
        capture_output=True,
    )


def embed(run, path):
    inputs = tokenize(SENTENCES)
    [tokens] = run(*inputs.values())
    embeddings = (tokens * inputs["attention_mask"][..., None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    return tokens, f"nearest sentence {np.argmax(embeddings[1:] @ embeddings[0]) + 1}"


def classify(run, path):
    [logits] = run(photos())
    return logits, f"classes {logits.argmax(axis=1).tolist()}"


def generate(run, path):
    """Greedily, with a cache of fixed length, so that all steps after the first have one shape."""
    tokenizer = Tokenizer.from_file(hf_hub_download(SMOLLM, "tokenizer.json")).compile()
    decoder = json.loads(path.with_name("genai_config.json").read_text())["model"]["decoder"]
    graph = onnx.load(path, load_external_data=False).graph
    ids, logits, seen = tokenizer.encode(PROMPT).ids, [], 0
    places = np.arange(len(ids) + NEW_TOKENS)
    empty = np.zeros((1, decoder["num_key_value_heads"], len(places), decoder["head_size"]), np.float32)
    feed = {port.name: empty for port in graph.input}
    for _ in range(NEW_TOKENS):
        feed |= {"input_ids": np.array([ids[seen:]]), "attention_mask": np.int64([places < len(ids)])}
        results = dict(zip((port.name for port in graph.output), run(*feed.values())))
        logits.append(results.pop("logits")[0, -1])
        feed |= {name.replace("present", "past_key_values"): cache for name, cache in results.items()}
        ids, seen = [*ids, int(logits[-1].argmax())], len(ids)
    return np.stack(logits), repr(tokenizer.decode(ids[-NEW_TOKENS:]))


@dataclass
class Case:
    name: str
    make: Callable
    task: Callable
    tolerance: float
    """As a share of the largest result. One 8-bit code that rounds the other way moves all that follows."""


def cases(python):
    yield Case("minilm-fp32", plain_minilm, embed, 1e-5)
    yield Case("minilm-fused", save_fused, embed, 1e-5)
    yield Case("minilm-int8", int8_minilm, embed, 5e-2)
    yield Case("minilm-4bit", int4_minilm, embed, 1e-5)
    yield Case("resnet50-fusedconv", partial(optimized_resnet, LEVELS.ORT_ENABLE_EXTENDED), classify, 1e-5)
    yield Case("resnet50-nchwc", partial(optimized_resnet, LEVELS.ORT_ENABLE_ALL), classify, 1e-5)
    yield Case("resnet50-int8", int8_resnet, classify, 5e-2)
    yield Case("smollm2-fp32", partial(smollm, python, "fp32", 1), generate, 1e-4)
    yield Case("smollm2-4bit", partial(smollm, python, "int4", 1), generate, 1e-4)
    yield Case("smollm2-4bit-level4", partial(smollm, python, "int4", 4), generate, 5e-2)


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def megabytes(path):
    return sum(each.stat().st_size for each in path.parent.glob(f"{path.stem}.*")) / 1e6


def check(case, folder):
    """Prints the figures, and returns whether both ways agree with onnxruntime."""
    path, standard = folder / "model.onnx", folder / "standard.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        case.make(path)
    module = formats.load(path)
    _, seconds = timed(passes.run_pipeline, module, "onnx-decompose")
    formats.save(module, standard)
    onnx.checker.check_model(standard, full_check=True)
    before, after = (onnx.load(each, load_external_data=False) for each in (path, standard))
    assert {node.domain for node in after.graph.node} == {""}
    opsets = [
        next(each.version for each in model.opset_import if not each.domain) for model in (before, after)
    ]
    print(
        f"{case.name}: {sum(bool(node.domain) for node in before.graph.node)} custom ops in {seconds:.1f} s"
    )
    for model, file, opset in zip((before, after), (path, standard), opsets):
        print(f"  {file.name:14} {len(model.graph.node)} nodes, {megabytes(file):.0f} MB, opset {opset}")
    (wanted, answer), seconds = timed(case.task, onnxruntime_function(path), path)
    print(f"  onnxruntime  {seconds:5.1f} s  {answer}")
    agrees = True
    for who, run in (
        ("decomposed", onnxruntime_function(standard)),
        ("passwright", Runner().compile(formats.load(path))),
    ):
        (found, own), seconds = timed(case.task, run, path)
        difference, largest = np.abs(found - wanted).max(), np.abs(wanted).max()
        agrees &= (is_right := own == answer and difference <= case.tolerance * largest)
        verdict = "the same answer" if is_right else f"WRONG: {own}"
        print(
            f"  {who:12} {seconds:5.1f} s  {verdict}; differs by {difference:.1e} in {largest:.1f}",
            flush=True,
        )
    return agrees


def main():
    parser = argparse.ArgumentParser(description="Check full-size ONNX models against onnxruntime.")
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--genai-python", default=sys.executable, help="a Python with onnxruntime-genai")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    chosen = [case for case in cases(given.genai_python) if re.search(given.only, case.name)]
    verdicts = [check(case, given.folder / case.name) for case in chosen]
    sys.exit(0 if verdicts and all(verdicts) else 1)


if __name__ == "__main__":
    main()
