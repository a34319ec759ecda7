"""How many of ONNX's conformance cases lower wholly to StableHLO, and what XLA makes of them."""

import argparse
import copy
import warnings
from collections import Counter

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from passwright import formats, passes
from passwright.dialects.core.errors import PasswrightError
from passwright.formats.onnx import from_proto, to_proto
from passwright.interp import Runner

PORTABLE = {"builtin", "func", "stablehlo", "chlo"}


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def assert_expected(results, case):
    for got, wanted in zip(results, plain(case.data_sets[0][1]), strict=True):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), f"{got.dtype}{list(got.shape)}"
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted)
        else:
            np.testing.assert_allclose(got.astype(complex), wanted.astype(complex), case.rtol, case.atol)


def survives_round_trip(case, inputs):
    module = formats.parse(formats.to_text(from_proto(case.model)))
    onnx.checker.check_model(saved := to_proto(module))
    texts = [formats.to_text(Runner().compile(from_proto(m)).lower(*inputs)) for m in (case.model, saved)]
    assert texts[0].count("\n") == texts[1].count("\n"), "another program runs"


def lowers_by_the_pass(case, inputs):
    """Without the inputs' values, so an op whose shape is a graph input stays."""
    passes.run_pipeline(from_proto(case.model), "onnx-to-stablehlo")


def lowers_for_all_sizes(case, inputs, is_named=False):
    """Every axis of every input is dynamic. Each has a name of its own, or with `is_named` one for its size."""
    model = copy.deepcopy(case.model)
    for port in model.graph.input:
        for axis, size in enumerate(port.type.tensor_type.shape.dim):
            size.dim_param = f"size{size.dim_value}" if is_named else f"{port.name}_{axis}"
    passes.run_pipeline(module := from_proto(model), "onnx-to-stablehlo")
    assert_expected(Runner().compile(formats.parse(formats.to_text(module)))(*inputs), case)


def lowers_for_named_sizes(case, inputs):
    lowers_for_all_sizes(case, inputs, is_named=True)


def lowers_for_its_inputs(case, inputs):
    module = Runner().compile(from_proto(case.model)).lower(*inputs)
    left = {op.name for op in module.walk() if op.name.partition(".")[0] not in PORTABLE}
    assert not left, f"on the host: {', '.join(sorted(left))}"
    assert "!onnx." not in formats.to_text(module), "its signature has a sequence, an optional or strings"
    assert_expected(Runner().compile(module)(*inputs), case)
    return module


def xla_agrees(module, case, inputs):
    import jax
    from jax.extend.backend import get_backend
    from jaxlib import xla_client

    jax.config.update("jax_enable_x64", True)
    backend, options = get_backend("cpu"), xla_client.CompileOptions()
    options.executable_build_options.debug_options.xla_backend_optimization_level = 0
    devices = xla_client.DeviceList(tuple(backend.devices()[:1]))
    compiled = backend.compile_and_load(formats.to_text(module), devices, options)
    assert_expected(compiled.execute(jax.device_put(inputs)), case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--xla", action="store_true", help="also compile and run each lowered case with XLA")
    parser.add_argument("--verbose", action="store_true", help="say why each case falls short")
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if args.only in case.name]
    passed, tried = Counter(), Counter()

    def attempt(step, *arguments):
        tried[step.__name__] += 1
        try:
            result = step(*arguments)
        except (AssertionError, PasswrightError, RuntimeError, onnx.checker.ValidationError) as error:
            if args.verbose:
                print(f"{step.__name__} {case.name}: {' '.join(str(error).split())[:200]}", flush=True)
            return None
        passed[step.__name__] += 1
        return result

    for case in cases:
        inputs = plain(case.data_sets[0][0])
        attempt(survives_round_trip, case, inputs)
        for step in (lowers_by_the_pass, lowers_for_all_sizes, lowers_for_named_sizes):
            attempt(step, case, inputs)
        if (module := attempt(lowers_for_its_inputs, case, inputs)) and args.xla:
            attempt(xla_agrees, module, case, inputs)
    for name, total in tried.items():
        print(f"{name.replace('_', ' '):22} {passed[name]} of {total} ({passed[name] / total:.1%})")


if __name__ == "__main__":
    main()
