"""Collectives on drawn grids, groups and shapes, against XLA's own on as many devices."""

import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor
from random import Random
from unittest.mock import patch

import numpy as np
import pytest

from passwright import formats
from passwright.dialects.core.types import tensor
from passwright.interp import Runner
from sweeps.stablehlo_libraries import xla_replicas

CHANNEL = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, "
WITH_GLOBAL_IDS = ("all_gather", "all_reduce", "reduce_scatter")


def body(name, dtype):
    type = tensor((), dtype)
    return f"({{ ^bb0(%a: {type}, %b: {type}): %c = stablehlo.{name} %a, %b : {type}\nstablehlo.return %c : {type} }})"


@pytest.fixture(scope="module")
def six_devices():
    with (
        patch.dict(os.environ, JAX_NUM_CPU_DEVICES="6"),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        yield lambda *arguments: pool.submit(xla_replicas, *arguments).result(120)


def drawn_op(name, random, count):
    """The op's text on so many replicas, its operand's type and its result's."""
    dtype, attributes = np.dtype(random.choice(("f4", "f8", "i1", "i4", "u8"))), []
    members = random.choice([size for size in range(2, count + 1) if count % size == 0])
    ids = np.array(random.sample(range(count), count))
    shape = [members * random.randint(1, 2) for _ in range(random.randint(1, 2))]
    result, (first, second) = shape[:], random.choices(range(len(shape)), k=2)
    rows, key = ids.reshape(-1, members), "replica_groups"
    if name in ("all_to_all", "reduce_scatter"):
        result[first] //= members
    if name in ("all_to_all", "all_gather"):
        result[second] *= members
    if name == "collective_permute":
        rows, key = np.stack([ids, np.roll(ids, 1)], 1)[: random.randint(1, count)], "source_target_pairs"
    attributes += [f"{key} = dense<{rows.tolist()}> : {tensor(rows.shape, np.int64)}"]
    attributes += {
        "all_gather": [f"all_gather_dim = {second}"],
        "reduce_scatter": [f"scatter_dimension = {first}"],
        "all_to_all": [f"split_dimension = {first}, concat_dimension = {second}, split_count = {members}"],
    }.get(name, [])
    region = body(random.choice(("add", "maximum", "multiply")), dtype) if "reduce" in name else ""
    types = tensor(shape, dtype), tensor(result, dtype)
    return f'"stablehlo.{name}"(%x) {region} {{{", ".join(attributes)}}} : ({types[0]}) -> {types[1]}', *types


def on_a_grid(op, operand, result, replicas, partitions):
    count = replicas * partitions
    inputs, outputs = (", ".join(f"%{letter}{n}" for n in range(count)) for letter in "xy")
    operands, results = (", ".join([str(type)] * count) for type in (operand, result))
    programs = ", ".join([f"[{', '.join(['@each'] * partitions)}]"] * replicas)
    return f"""func.func @each(%x: {operand}) -> {result} {{
      %y = {op}
      return %y : {result}
    }}
    func.func @main({", ".join(f"%x{n}: {operand}" for n in range(count))}) -> ({results}) {{
      {outputs} = "interpreter.run_parallel"({inputs}) {{programs = [{programs}]}} : ({operands}) -> ({results})
      return {outputs} : {results}
    }}"""


@pytest.mark.slow
@pytest.mark.parametrize("name", [*WITH_GLOBAL_IDS, "all_to_all", "collective_permute"])
def test_a_collective_agrees_with_xla(name, six_devices):
    """Numbered partitions, or numbered processes, do what as many replicas do."""
    random, rng = Random(0), np.random.default_rng(0)
    for count in (2, 4, 6) * 4:
        op, operand, result = drawn_op(name, random, count)
        inputs = list(rng.integers(0, 9, (count, *operand.shape)).astype(operand.dtype))
        want = six_devices(
            f"func.func @main(%x: {operand}) -> {result} {{ %y = {op} return %y : {result} }}", inputs
        )
        other = (
            (f"{CHANNEL}use_global_device_ids, ", count // 2, 2)
            if name in WITH_GLOBAL_IDS
            else (CHANNEL, 1, count)
        )
        for attributes, *grid in (("", count, 1), other):
            spelled = re.sub("(?=replica_groups|source_target_pairs)", attributes, op)
            got = Runner().compile(formats.parse(on_a_grid(spelled, operand, result, *grid)))(*inputs)
            np.testing.assert_array_equal(got, want, spelled, strict=True)


@pytest.mark.parametrize(
    ("name", "want"), [("replica_id", [0, 0, 0, 1, 1, 1, 2, 2, 2]), ("partition_id", [0, 1, 2] * 3)]
)
def test_a_process_knows_its_place(name, want):
    text = on_a_grid(f"stablehlo.{name} : tensor<ui32>", "tensor<i1>", "tensor<ui32>", 3, 3)
    assert list(Runner().compile(formats.parse(text))(*[True] * 9)) == want


def test_collective_reduce_leaves_the_total_with_the_root():
    type = tensor([2], np.int32)
    op = f'"stablehlo.collective_reduce"(%x) {body("add", np.int32)} {{replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>}} : ({type}) -> {type}'
    got = Runner().compile(formats.parse(on_a_grid(op, type, type, 3, 1)))([1, 2], [10, 20], [100, 200])
    assert np.array(got).tolist() == [[0, 0], [0, 0], [111, 222]]
