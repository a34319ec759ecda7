"""The passes over `tf_programs()`."""

from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings

from passwright import formats, passes
from passwright.dialects.core.structure import functions_of, reachable
from passwright.dialects.tf.handles import LIFTABLE_TABLES, identity_of
from passwright.interp import Runner
from passwright.interp.tf import snapshot
from passwright.proptest.tf.call_graphs import tf_programs
from passwright.proptest.tf.oracle import TensorFlowSession
from tf_support import LIFT, MERGE, PIPELINE

THROUGH = f"{LIFT}{{control_flow=true}}"
PIPELINES = [f"{LIFT},{MERGE}", THROUGH, PIPELINE, "tf-executor-to-functional-conversion", "tf-to-stablehlo"]


def seeded(count):
    return settings(
        max_examples=count,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def after(pipeline, module):
    passes.run_pipeline(module := module.clone(), pipeline)
    return formats.parse(formats.to_text(module))


def behaviour(module, inputs):
    run = (runner := Runner()).compile(module)
    return [run(*inputs)[0].tolist() for _ in range(2)], snapshot(runner.resources)


def handles(function):
    return [identity for op in function.walk() if (identity := identity_of(op))]


@seeded(15)
@given(tf_programs())
def test_results_and_state_are_unchanged(program):
    module, inputs = program
    results, state = behaviour(module, inputs)
    for pipeline in PIPELINES:
        new_results, new_state = behaviour(after(pipeline, module), inputs)
        assert new_results == results, pipeline
        assert new_state == state or pipeline in (PIPELINE, "tf-to-stablehlo")  # these add and drop resources


@seeded(40)
@given(tf_programs())
def test_no_liftable_table_and_no_duplicate_is_left(program):
    functions = functions_of(lifted := after(f"{THROUGH},{MERGE}", program[0]))
    liftable = {identity_of(op) for op in functions["init"].walk() if op.name in LIFTABLE_TABLES}
    assert not any(
        liftable.intersection(handles(callee)) for callee in reachable([functions["main"]], functions)[1:]
    )
    assert all(len(set(handles(function))) == len(handles(function)) for function in functions.values())
    assert formats.to_text(after(f"{THROUGH},{MERGE}", lifted)) == formats.to_text(lifted)


def tables(function):
    return [identity_of(op) for op in function.walk() if op.name in LIFTABLE_TABLES]


FEATURES = {
    "two tables in a callee": lambda f: f.sym_name.data.startswith("f") and len(set(tables(f))) > 1,
    "one name in two containers": lambda f: (
        max(Counter(table.name for table in set(tables(f))).values(), default=0) > 1
    ),
    "a duplicate handle": lambda f: len(set(handles(f))) < len(handles(f)),
    "a variable": lambda f: any(op.name == "tf.ReadVariableOp" for op in f.walk()),
}


def test_the_programs_have_what_shows_faults():
    seen = set()

    @seeded(40)
    @given(tf_programs())
    def collect(program):
        functions = functions_of(program[0])
        used = reachable([functions["main"]], functions)
        seen.update(name for name, has_it in FEATURES.items() if any(map(has_it, used)))

    collect()
    assert seen == set(FEATURES)


@pytest.mark.tensorflow
@seeded(40)
@given(tf_programs())
def test_tensorflow_agrees_and_accepts_what_the_passes_print(program):
    import tensorflow

    module, inputs = program
    session = TensorFlowSession(module)
    assert [session.run(None, inputs)[0].tolist() for _ in range(2)] == behaviour(module, inputs)[0]
    for pipeline in PIPELINES[:-1]:
        assert "@main" in tensorflow.mlir.experimental.run_pass_pipeline(
            formats.to_text(after(pipeline, module)), ""
        )
