"""What each stage costs for 100,000 StableHLO ops, over its cost for 10,000. Linear is 10."""

import gc
import time

import numpy as np

from passwright import formats, passes
from passwright.interp import Runner

TYPE = "tensor<4x4xf32>"
STEPS = (
    "stablehlo.add {0}, %x : {1}",
    "stablehlo.transpose {0}, dims = [1, 0] : ({1}) -> {1}",
    "stablehlo.transpose {0}, dims = [1, 0] : ({1}) -> {1}",
    "chlo.square {0} : {1} -> {1}",
    "stablehlo.tanh {0} : {1}",
)
PASSES = ("cse", "inline", "chlo-legalize-to-stablehlo", "stablehlo-refine-shapes", "stablehlo-simplify")


def function(name, lines, result):
    body = "\n".join([*lines, f"return {result} : {TYPE}"])
    return f"func.func {name}(%x: {TYPE}) -> {TYPE} {{\n{body}\n}}\n"


def chain(count):
    lines = (f"%{n} = {STEPS[n % 5].format(f'%{n - 1}' if n else '%x', TYPE)}" for n in range(count))
    return function("@main", lines, f"%{count - 1}")


def call_graph(count):
    """Each function calls the next."""
    depth = count // 4
    calls = [f"%y = call @f{n + 1}(%x) : ({TYPE}) -> {TYPE}" for n in range(depth)]
    bodies = (
        [line, f"%z = stablehlo.tanh %y : {TYPE}"] for line in [*calls, f"%y = stablehlo.abs %x : {TYPE}"]
    )
    return "".join(function(f"private @f{n}" if n else "@main", body, "%z") for n, body in enumerate(bodies))


def folding_seconds(count):
    """Of a model with so many results, each of which gets a better type when its shape is folded."""
    kinds = "tensor<4xf32>, tensor<2xi64>) -> tensor<?x?xf32>"
    lines = ["%one = onnx.Constant dense<1> : tensor<2xi64>"]
    for n in range(count):
        lines += [f'%s{n} = "onnx.Add"(%one, %one) : (tensor<2xi64>, tensor<2xi64>) -> tensor<2xi64>']
        lines += [f'%{n} = "onnx.Reshape"(%x, %s{n}) : ({kinds}']
    types = ", ".join(["tensor<?x?xf32>"] * count)
    lines += [f"return {', '.join(f'%{n}' for n in range(count))} : {types}"]
    module = formats.parse(f"func.func @main(%x: tensor<4xf32>) -> ({types}) {{ {' '.join(lines)} }}")
    start = time.process_time()
    passes.run_pipeline(module, "constprop-onnx")
    return time.process_time() - start


def stages(text):
    times = {}

    def stage(name, action, *arguments):
        gc.collect()
        start = time.process_time()
        result = action(*arguments)
        times[name] = time.process_time() - start
        return result

    module = stage("parse", formats.parse, text)
    stage("print", formats.to_text, module)
    stage("plan and run", lambda: Runner().compile(module)(np.ones((4, 4), np.float32)))
    for name in PASSES:
        stage(name, passes.run_pipeline, module, name)
    return times


if __name__ == "__main__":
    _, small, large = map(folding_seconds, (10, 1000, 10_000))
    print(
        f"{'results':11} {'constprop-onnx':28} {large / small:5.1f}x  ({large:.1f} s for 10,000)", flush=True
    )
    stages(chain(100))
    for make in (chain, call_graph):
        small, large = stages(make(10_000)), stages(make(100_000))
        for name in small:
            print(
                f"{make.__name__:11} {name:28} {large[name] / small[name]:5.1f}x  ({large[name]:.1f} s)",
                flush=True,
            )
