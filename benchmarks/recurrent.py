"""Keras's recurrent layers, as `model.export` saves them, against TensorFlow on one thread.

python benchmarks/recurrent.py [--only REGEX] [--profile]
"""

import argparse
import re
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

from survey import best_times, distance  # it keeps NumPy to one thread

# isort: split
import keras
import numpy as np
from keras import layers
from tf_models import on_tensorflow

from passwright import formats
from passwright.interp import Runner

CASES = {
    "lstm-128": (32, 100, False, lambda: [layers.LSTM(128)]),
    "lstm-64-one-row": (1, 100, False, lambda: [layers.LSTM(64)]),
    "lstm-16": (4, 50, False, lambda: [layers.LSTM(16)]),
    "lstm-64-masked": (8, 100, True, lambda: [layers.LSTM(64)]),
    "lstm-64-any-length": (8, None, False, lambda: [layers.LSTM(64)]),
    "lstm-64-masked-any-length": (8, None, True, lambda: [layers.LSTM(64)]),
    "bilstm-64-stacked": (
        16,
        80,
        False,
        lambda: [layers.Bidirectional(layers.LSTM(64, return_sequences=True)), layers.LSTM(64)],
    ),
    "gru-64": (8, 100, False, lambda: [layers.GRU(64)]),
}
"""The batch, the length, whether zeros are masked, and the layers."""


def measure(name, folder, profile):
    batch, length, masks, make = CASES[name]
    keras.utils.set_random_seed(0)
    stack = [layers.Embedding(1000, 64, mask_zero=masks), *make(), layers.Dense(4)]
    keras.Sequential([keras.Input([length], dtype="int32", name="x"), *stack]).export(folder, verbose=False)
    x = np.random.default_rng(0).integers(1, 1000, (batch, length or 100), np.int32)
    x[1:, -9:] = 0
    theirs, run = on_tensorflow(folder, {"x": x}), Runner().compile(formats.load(folder))
    difference = distance(run(x), theirs())
    own, other = best_times(partial(run, x), theirs)
    print(
        f"{name:26} {own * 1e3:6.2f} ms, {own / other:.1f} times TensorFlow's; differs by {difference:.0e}",
        flush=True,
    )
    if profile:
        print(run.profile(x).table())
    return difference < 1e-4


def main():
    parser = argparse.ArgumentParser(description="Time Keras's recurrent layers.")
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--profile", action="store_true", help="print the time of each op")
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # Keras has several about masks
    with tempfile.TemporaryDirectory() as folder:
        right = [
            measure(name, Path(folder, name), given.profile) for name in CASES if re.search(given.only, name)
        ]
    sys.exit(0 if right and all(right) else 1)


if __name__ == "__main__":
    main()
