"""Parse, print, verify, clone and `optimize-stablehlo` on large files: an earlier commit's CPU time over this tree's.

    python benchmarks/pipeline_speed.py FOLDER --against REVISION [--only REGEX]

Each figure is the best of `--rounds` fresh processes, the two trees taking turns. Needs `.[examples]`.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from hashlib import sha256
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMAND = "import sys; from passwright.cli.launch import passwright; sys.exit(passwright())"


def training_step(_, debug_info=False):
    """Of a vision transformer with 40 layers, as JAX writes it."""
    import jax
    from jax_models import vision_transformer

    model, arguments = vision_transformer(depth=40)

    def step(image, *weights):
        slopes = jax.grad(lambda w: (model(image, *w) ** 2).mean())(weights)
        return jax.tree.map(lambda w, slope: w - 0.01 * slope, weights, slopes)

    return jax.jit(step).lower(*arguments).as_text(debug_info=debug_info)


def smollm2(args):
    """As MLIR text, each weight cut to one number: reading hex would hide all else."""
    from real_models import MODELS

    from passwright import formats
    from passwright.dialects.core.dense import TensorAttr

    model = next(each for each in MODELS if each.name == "smollm2")
    module = formats.load(model.path(args.folder, args.optimum_python))
    for op in module.walk():
        if isinstance(value := op.attributes.get("value"), TensorAttr) and value.data.size > 100:
            op.attributes["value"] = TensorAttr(value.data.flat[:1].reshape(()), value.type)
    return formats.to_text(module)


FILES = {
    "vit-step": training_step,
    "vit-step-locations": lambda args: training_step(args, True),
    "smollm2": smollm2,
}


def stages(path):
    """Runs under either tree. A small part of the file goes first, so that no import is timed."""
    from passwright import formats
    from passwright.dialects.core.verifier import verify
    from passwright.dialects.core.xdsl_private import clone
    from passwright.formats.text import read_program

    text, times = path.read_text(), {}
    op = "onnx.Abs" if "onnx." in text else "stablehlo.abs"
    formats.parse(f'func.func @f(%x: tensor<f32>) {{ "{op}"(%x) : (tensor<f32>) -> tensor<f32> return }}')

    def stage(name, action, *arguments):
        start, result = time.process_time(), action(*arguments)
        times[name] = time.process_time() - start
        return result

    module = stage("parse", read_program, text, path.name)
    stage("verify", verify, module)
    stage("verify again", verify, module)
    printed = stage("print", formats.to_text, module)
    stage("clone", clone, module)
    print(json.dumps([times, sha256(printed.encode()).hexdigest(), sum(1 for _ in module.walk())]))


def measure(tree, path, scratch):
    def run(*words):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        environment = os.environ | {"PYTHONPATH": str(tree), "OPENBLAS_NUM_THREADS": "1"}
        output = subprocess.check_output([sys.executable, "-P", *map(str, words)], env=environment)
        return output, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    times, digest, size = json.loads(run(__file__, "--stages", path)[0])
    if path.stem == "vit-step":
        words = ("opt", path, "-p", "optimize-stablehlo", "-o", scratch / "out.mlir")
        times["optimize-stablehlo, file to file"] = run("-c", COMMAND, *words)[1]
    return times, digest, size


def trees(revision, scratch):
    """Two folders that each hold a compiled package `passwright`."""
    (old := scratch / "old/passwright").mkdir(parents=True)
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", revision])
    subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
    (scratch / "new").mkdir()
    (scratch / "new/passwright").symlink_to(ROOT)
    parts = ("cli", "dialects", "formats", "interp", "passes")
    subprocess.run(
        [sys.executable, "-m", "compileall", "-q", *(x / p for x in (old, ROOT) for p in parts)], check=True
    )
    return scratch / "old", scratch / "new"


def main():
    from real_models import arguments

    parser = arguments(__doc__)
    parser.add_argument("--against", required=True, metavar="REVISION")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        both = trees(args.against, scratch := Path(name))
        for file in filter(re.compile(args.only).search, FILES):
            if not (path := args.folder / f"{file}.mlir").exists():
                path.write_text(FILES[file](args))
            old, new = zip(*([measure(tree, path, scratch) for tree in both] for _ in range(args.rounds)))
            print(
                f"{file}: {new[0][2]:,} ops, printed {'alike' if old[0][1] == new[0][1] else 'DIFFERENTLY'}"
            )
            for stage in new[0][0]:
                before, now = (min(times[stage] for times, *_ in runs) for runs in (old, new))
                print(f"  {stage:34}{before:7.2f} s {now:7.2f} s {before / now:6.1f}x", flush=True)


if __name__ == "__main__":
    stages(Path(sys.argv[2])) if sys.argv[1:2] == ["--stages"] else main()
