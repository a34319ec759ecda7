"""What is lowered for all sizes computes what the static lowering does."""

import warnings
from collections import Counter
from random import Random

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr

from passwright import formats, passes
from passwright.dialects import ExecutionError, InvalidIR, PasswrightError, Unsupported
from passwright.dialects.core.registry import is_target
from passwright.dialects.core.structure import functions_of, walk
from passwright.dialects.core.types import view
from passwright.interp import Runner
from passwright.passes.onnx.shapes import set_signature
from passwright.proptest.draw.catalog import dialect_name, generators_of
from passwright.proptest.draw.drawing import Aim, Focus, draw_program
from passwright.proptest.judge.contract import Comparison, Tolerance

OPS = [each.definition for each in [*generators_of("onnx"), *generators_of("tf")]]


def loosened(module, random):
    """Some axes of the inputs become dynamic. In half of the programs, those of one size share a name."""
    module, share, is_named = module.clone(), random.choice((0.4, 1)), random.random() < 0.5
    main, types, labels = functions_of(module)["main"], [], []
    for type in map(view, main.function_type.inputs):
        axes = {axis: size for axis, size in enumerate(type.shape) if random.random() < share}
        types.append(
            type.with_shape([None if axis in axes else size for axis, size in enumerate(type.shape)])
        )
        names = ",".join(f"{axis}:n{size}" for axis, size in axes.items() if is_named)
        labels.append(DictionaryAttr({"onnx.dim_params": StringAttr(names)} if names else {}))
    main.properties["arg_attrs"] = ArrayAttr(labels)
    set_signature(main, types)
    return module, any(not type.is_static for type in types)


def lowered(module):
    is_tf = any(op.name.startswith("tf.") for op in walk(module))
    with warnings.catch_warnings(action="ignore"):
        passes.run_pipeline(module := module.clone(), "tf-to-stablehlo" if is_tf else "lower-onnx")
    if left := [op.name for op in walk(module) if not is_target(op)]:
        raise Unsupported(f"{left[0]} is left")
    return Runner().compile(formats.parse(formats.to_text(module)))


def planned_once(module):
    """The runner's one plan, with no falling back on a plan for the very sizes."""
    run = Runner().compile(module)
    if (plan := run.program.function("main")._for_all_sizes) is None:
        raise Unsupported("it has no plan for all sizes")

    def call(*inputs):
        with run.execution.active():
            if (results := plan.run(inputs)) is None:
                raise ExecutionError("the plan for all sizes gave up")
        return results

    return call


def outcomes(op, count, seed=0):
    """Of drawn programs, whose sizes are from 0 to 4: how many agree, and why the others are refused."""
    random, tally = Random(seed), Counter()
    for _ in range(count):
        focus = Focus(dialect_name(op), aim=Aim(op), is_alone=True, moderate=random.random() < 0.5)
        if (drawn := draw_program(focus, lambda _, options: random.randrange(options))) is None:
            continue
        dynamic, is_dynamic = loosened(drawn.module, random)
        inputs = drawn.trials()[min(2, len(drawn.inputs))]
        try:
            wanted = is_dynamic and Runner().compile(drawn.module)(*inputs)
            wanted = wanted and lowered(drawn.module)(*inputs)
        except PasswrightError:
            continue
        for way in (lowered, planned_once) if wanted else ():
            try:
                run = way(dynamic)
            except (Unsupported, InvalidIR) as error:
                tally[error.message] += 1
                break
            try:
                found = Comparison(wanted, run(*inputs), Tolerance(1e-5, 1e-6))
            except PasswrightError as error:
                tally[f"fails: {error} on {[x.shape for x in inputs]}"] += 1
                break
            assert not found, f"{found.describe()}\n{formats.to_text(dynamic)}{inputs}"
            tally[way.__name__] += 1
    return tally
