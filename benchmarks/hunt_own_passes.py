"""Hunts passwright's own passes, as it would anyone's optimizer."""

import argparse
from functools import partial

from passwright import formats
from passwright.formats.onnx import from_proto, to_proto
from passwright.passes import run_pipeline
from passwright.proptest import external, hunt

PIPELINES = {"onnx": "optimize-onnx", "stablehlo": "stablehlo-simplify,cse"}
FILES = {"onnx": (from_proto, to_proto), "stablehlo": (formats.parse, formats.to_text)}


def optimize(format, model):
    read, write = FILES[format]
    run_pipeline(module := read(model), PIPELINES[format])
    return write(module)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=PIPELINES)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("-o", "--output")
    args = parser.parse_args()
    found = hunt(external(partial(optimize, args.format), args.format), args.seconds, 0, output=args.output)
    print(found)
    raise SystemExit(bool(found))
