"""Real ONNX models with dynamic axes, and inputs for them. Each is fetched or exported once.

    python benchmarks/real_models.py FOLDER [--only REGEX] [--optimum-python PYTHON]

Needs `.[examples]`, and for the exports a Python with optimum-onnx and timm.
"""

import argparse
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download


@dataclass(frozen=True)
class Model:
    name: str
    repository: str
    file: str
    task: str = ""
    """For optimum's exporter. Without one, the repository has the file."""
    given: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Inputs that cannot be drawn."""
    sizes: Mapping[str, int] = field(default_factory=dict)

    def path(self, folder, optimum_python=sys.executable):
        path = folder / self.repository.partition("/")[2] / Path(self.file).name
        if not path.exists() and self.task:
            export = ["-m", "optimum.exporters.onnx", "-m", self.repository, "--task", self.task]
            subprocess.run([optimum_python, *export, "--no-post-process", path.parent], check=True)
        elif not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(hf_hub_download(self.repository, self.file), path)
        return path

    def inputs(self, path, **sizes):
        """By name, in the model's order. `sizes` are those of its dynamic axes."""
        graph, rng = onnx.load(path, load_external_data=False).graph, np.random.default_rng(0)
        sizes, weights = {**SIZES, **self.sizes, **sizes}, {each.name for each in graph.initializer}
        past, feed = sizes["past_sequence_length"], {}
        for port in (port for port in graph.input if port.name not in weights):
            if port.name in self.given:
                feed[port.name] = self.given[port.name]
                continue
            dtype = onnx.helper.tensor_dtype_to_np_dtype((type := port.type.tensor_type).elem_type)
            shape = [axis.dim_value or eval_size(axis.dim_param, sizes) for axis in type.shape.dim]
            if port.name == "position_ids":
                array = np.broadcast_to(past + np.arange(shape[1]), shape)
            elif "mask" in port.name:
                array = np.ones(shape)
                array[1:, ..., -1] = 0
            elif dtype.kind == "i":
                array = rng.integers(1, 2 if port.name == "token_type_ids" else 100, shape)
            else:
                array = rng.standard_normal(shape) / 2
            feed[port.name] = np.ascontiguousarray(array, dtype)
        return feed


def eval_size(name, sizes):
    """Exporters name an axis `past_sequence_length + sequence_length`."""
    return sum(sizes[part.strip()] for part in name.split("+"))


SIZES = {
    "batch_size": 2,
    "sequence_length": 32,
    "past_sequence_length": 16,
    "encoder_sequence_length": 32,
    "decoder_sequence_length": 8,
    "num_channels": 3,
    "height": 224,
    "width": 224,
}
_PHONEMES = np.random.default_rng(0).integers(3, 100, (1, 24))
MODELS = [
    Model("minilm", "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    Model("bert", "google-bert/bert-base-uncased", "model.onnx", "feature-extraction"),
    Model("distilgpt2", "distilbert/distilgpt2", "model.onnx", "text-generation-with-past"),
    Model("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", "model.onnx", "text-generation-with-past"),
    Model("t5-encoder", "google-t5/t5-small", "encoder_model.onnx", "text2text-generation"),
    Model("t5-decoder", "google-t5/t5-small", "decoder_model.onnx", "text2text-generation"),
    Model("resnet50", "microsoft/resnet-50", "model.onnx", "image-classification"),
    Model("dinov2", "facebook/dinov2-small", "model.onnx", "feature-extraction"),
    Model(
        "whisper-encoder",
        "openai/whisper-tiny",
        "encoder_model.onnx",
        "automatic-speech-recognition",
        sizes={"batch_size": 1, "feature_size": 80, "encoder_sequence_length": 3000},
    ),
    Model(
        "piper",
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        # With no noise, its random ops do not show.
        given={"input": _PHONEMES, "input_lengths": np.int64([24]), "scales": np.float32([0, 1, 0])},
    ),
    Model("detr", "facebook/detr-resnet-50", "model.onnx", "object-detection", sizes={"batch_size": 1}),
    Model(
        "kokoro",
        "onnx-community/Kokoro-82M-v1.0-ONNX",
        "onnx/model.onnx",
        given={
            "input_ids": _PHONEMES[:, :12],
            "style": np.random.default_rng(0).standard_normal((1, 256), np.float32) / 8,
            "speed": np.float32([1]),
        },
    ),
]


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where the models are kept")
    parser.add_argument("--only", default="", help="a regular expression for the models' names")
    parser.add_argument("--optimum-python", default=sys.executable, help="a Python with optimum-onnx")
    return parser


def chosen(given):
    """Each model that the command line asks for, with its file."""
    wanted = (model for model in MODELS if re.search(given.only, model.name))
    return [(model, model.path(given.folder, given.optimum_python)) for model in wanted]


if __name__ == "__main__":
    for model, path in chosen(arguments("Fetch and export the models.").parse_args()):
        print(
            model.name, path, {name: x.shape for name, x in model.inputs(path).items() if "past" not in name}
        )
