"""Opens mutated files of every format. Each must open and print, or be refused with one of our errors, in seconds.

The originals are made once, in FOLDER. The first file with each kind of fault is kept there too. Needs `.[dev]`.
"""

import argparse
import importlib
import multiprocessing
import os
import random
import re
import resource
import shutil
import signal
import traceback
from collections import Counter
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from fuzzing import originals
from fuzzing.mutations import of_bytes, of_proto, of_text

from passwright import formats
from passwright.dialects import PasswrightError
from passwright.formats.arrays import load_arrays
from passwright.formats.reproducer import Reproducer

CPU_SECONDS, WALL_SECONDS, MEMORY = 10, 60, 12 << 30
JAX, TF = ("jax.export",), ("tensorflow",)


def model(path):
    formats.to_text(formats.load(path))


FORMATS = {
    # Its share of 1,000 files, how to damage one, how to open one, and what to import beforehand.
    "mlir": (260, of_text, model, ()),
    "reproducer": (20, of_text, Reproducer.load, ()),
    "onnx": (220, of_proto("onnx:ModelProto"), model, ()),
    "onnx-text": (190, of_text, model, ()),
    "npy": (70, of_bytes, load_arrays, ()),
    "npz": (70, of_bytes, load_arrays, ()),
    "tensor": (70, of_proto("onnx:TensorProto"), load_arrays, ()),
    "mlirbc": (20, of_bytes, model, ()),
    "jax-export": (12, of_bytes, model, JAX),
    "hlo-text": (28, of_text, model, ()),
    "hlo-proto": (8, of_proto("tensorflow.compiler.xla.service.hlo_pb2:HloModuleProto"), model, TF),
    "hlo-pbtxt": (8, of_text, model, TF),
    "graphdef": (12, of_proto("tensorflow.core.framework.graph_pb2:GraphDef"), model, TF),
    "graphdef-text": (10, of_text, model, TF),
    "saved-model": (2, of_proto("tensorflow.core.protobuf.saved_model_pb2:SavedModel"), model, TF),
}


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def write_mutant(seed, other, mutate, rng, stem):
    path = file = stem.with_name(stem.name + "".join(seed.suffixes))
    if seed.is_dir():
        shutil.copytree(seed, path, dirs_exist_ok=True)
        seed = other = file = path / "saved_model.pb"
        if rng.random() < 0.15:
            seed = other = file = rng.choice(sorted(each for each in path.rglob("*") if each.is_file()))
            mutate = of_bytes
    file.write_bytes(mutate(seed.read_bytes(), other.read_bytes(), rng))
    return path


def work(name, seeds, numbers, args, pipe):
    """Sends each file's path, and then what became of it. A signal ends a hang, in native code too."""
    _, mutate, read, _ = FORMATS[name]
    os.setpgid(0, 0)  # with the reader that it may start
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    odds = list(accumulate(1 / seed.stat().st_size for seed in seeds))  # each gets about the same time
    for number in numbers:
        rng = random.Random(f"{args.seed} {name} {number}")
        pair = rng.choices(seeds, cum_weights=odds, k=2)
        pipe.send(path := write_mutant(*pair, mutate, rng, args.folder / f"{name}-{args.seed}-{number}"))
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        signal.alarm(WALL_SECONDS)
        try:
            read(path)
            outcome = "opened"
        except PasswrightError:
            outcome = "refused"
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            outcome = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        pipe.send(outcome)


def fuzz(name, seeds, total, args):
    """In a process of its own, and in another whenever that dies."""
    outcomes, context = Counter(), multiprocessing.get_context("fork")
    while (done := outcomes.total()) < total:
        reader, writer = context.Pipe(duplex=False)
        (worker := context.Process(target=work, args=(name, seeds, range(done, total), args, writer))).start()
        writer.close()
        while outcomes.total() < total and not reader.closed:
            path = reader.recv()
            try:
                outcome = reader.recv()
            except EOFError:
                reader.close()
                worker.join()
                is_hang = -worker.exitcode in (signal.SIGPROF, signal.SIGALRM)
                outcome = "a hang" if is_hang else f"a crash with code {worker.exitcode}"
            if " " in outcome and outcome not in outcomes:
                print(f"  {path}: {outcome}", flush=True)
            else:
                remove(path)
            outcomes[outcome] += 1
        worker.join()
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", nargs="*", type=Path, help="more .mlir and .onnx originals")
    parser.add_argument("--count", type=int, default=10_000, help="in all formats together")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help=f"a regular expression for: {' '.join(FORMATS)}")
    args, everything = parser.parse_args(), Counter()
    if not (
        made := args.folder / "originals"
    ).exists():  # elsewhere, since this process must stay fit to fork
        (maker := multiprocessing.get_context("spawn").Process(target=originals.write, args=(made,))).start()
        maker.join()
    for name, (share, _, _, libraries) in FORMATS.items():
        if re.search(args.only, name):
            list(map(importlib.import_module, libraries))
            seeds = sorted((made / name).iterdir()) + [
                path for path in args.files if path.suffix == f".{name}"
            ]
            everything += (outcomes := fuzz(name, seeds, args.count * share // 1000, args))
            print(f"{name:14}{dict(outcomes)}", flush=True)
    faults = everything.total() - everything["opened"] - everything["refused"]
    print(f"{everything.total():,} files, {faults} faults")
    raise SystemExit(faults > 0)


if __name__ == "__main__":
    main()
