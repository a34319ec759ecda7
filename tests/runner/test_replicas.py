"""Replicated runs: collectives against the spec's definitions, feeds, and failures that must not hang."""

import numpy as np
import pytest

from passwright import formats
from passwright.dialects.core.errors import ExecutionError, InvalidInput
from passwright.interp import PerReplica, Runner

T, TOKEN = "tensor<4xi32>", "!stablehlo.token"
SUM = """({ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
  %c = stablehlo.add %a, %b : tensor<i32>
  stablehlo.return %c : tensor<i32> })"""
ALL, HALVES = "dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>", "dense<[[2, 0], [1, 3]]> : tensor<2x2xi64>"
BOTH = "dense<[[0, 1]]> : tensor<1x2xi64>"
CHANNEL = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>"
X = np.arange(16, dtype=np.int32).reshape(4, 4)


def compiled(body, result=T, backend="numpy"):
    text = f"func.func @main(%x: {T}) -> {result} {{\n{body}\nreturn %y : {result}\n}}"
    return Runner(backend).compile(formats.parse(text))


def collective(name, attributes, result=T, target="%y"):
    body = SUM if "reduce" in name else ""
    return f'{target} = "stablehlo.{name}"(%x) {body} {{{attributes}}} : ({T}) -> {result}'


def results(outcomes):
    return [outcome.results[0].tolist() for outcome in outcomes]


@pytest.mark.parametrize("backend", ["numpy", "xla"])
@pytest.mark.parametrize(
    ("name", "attributes", "want"),
    [
        ("all_reduce", f"replica_groups = {HALVES}", X + X[[2, 3, 0, 1]]),
        ("all_gather", f"all_gather_dim = 0 : i64, replica_groups = {HALVES}", X[[2, 0, 1, 3] * 2].reshape(4, 8)),
        ("reduce_scatter", f"scatter_dimension = 0 : i64, replica_groups = {ALL}", X.sum(0)[:, None]),
        ("all_to_all", f"split_dimension = 0 : i64, concat_dimension = 0 : i64, split_count = 4 : i64, replica_groups = {ALL}", X.T),
        ("collective_broadcast", "replica_groups = dense<[[2, 1]]> : tensor<1x2xi64>", X[2] * [[0], [1], [1], [0]]),
        ("collective_permute", f"source_target_pairs = {HALVES}", X[[2, 0, 0, 1]] * [[1], [0], [0], [1]]),
    ],
)  # fmt: skip
def test_collective(name, attributes, want, backend):
    result = f"tensor<{want.shape[1]}xi32>"
    run = compiled(collective(name, attributes, result), result, backend)
    assert results(run.replicated(PerReplica(X))) == want.tolist()


@pytest.mark.parametrize(
    ("attributes", "want"),
    [
        (f"replica_groups = {BOTH}", X + X[[2, 3, 0, 1]]),
        (f"replica_groups = dense<[[0], [1]]> : tensor<2x1xi64>, {CHANNEL}", X + X[[1, 0, 3, 2]]),
        (f"replica_groups = dense<[[0, 3], [1, 2]]> : tensor<2x2xi64>, {CHANNEL}, use_global_device_ids", X + X[::-1]),
    ],
)  # fmt: skip
def test_groups_of_replicas_and_partitions(attributes, want):
    run = compiled(collective("all_reduce", attributes))
    outcomes = run.replicated(PerReplica(X), replicas=2, partitions=2, devices=[[3, 2], [1, 0]])
    assert results(outcomes) == want.tolist()
    assert [(each.replica, each.partition, each.device) for each in outcomes] == [
        (0, 0, 3),
        (0, 1, 2),
        (1, 0, 1),
        (1, 1, 0),
    ]


def test_shared_arguments_and_the_modules_own_count():
    module = formats.parse("""module attributes {mhlo.num_replicas = 3 : i32} {
      func.func @main(%x: tensor<ui32>) -> tensor<ui32> {
        %id = stablehlo.replica_id : tensor<ui32>
        %y = stablehlo.add %x, %id : tensor<ui32>
        return %y : tensor<ui32>
      }}""")
    assert results(Runner().compile(module).replicated(10)) == [10, 11, 12]


# Three times: put a value from the infeed into %x, and send %x to the outfeed.
FEEDING = f"""
%start = stablehlo.after_all : {TOKEN}
%zero = stablehlo.constant dense<0> : tensor<i32>
%one = stablehlo.constant dense<1> : tensor<i32>
%three = stablehlo.constant dense<3> : tensor<i32>
%n, %y, %end = stablehlo.while(%i = %zero, %v = %x, %t = %start) : tensor<i32>, {T}, {TOKEN} cond {{
  %more = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.return %more : tensor<i1>
}} do {{
  %in:2 = "stablehlo.infeed"(%t) : ({TOKEN}) -> (tensor<1xi32>, {TOKEN})
  %w = stablehlo.dynamic_update_slice %v, %in#0, %i : ({T}, tensor<1xi32>, tensor<i32>) -> {T}
  %out = "stablehlo.outfeed"(%w, %in#1) : ({T}, {TOKEN}) -> {TOKEN}
  %j = stablehlo.add %i, %one : tensor<i32>
  stablehlo.return %j, %w, %out : tensor<i32>, {T}, {TOKEN}
}}"""


@pytest.mark.parametrize("backend", ["numpy", "xla"])
def test_infeed_and_outfeed(backend):
    run, seven, eight = compiled(FEEDING, backend=backend), np.int32([7]), np.int32([8])
    first, second = run.replicated(X[0], infeed=PerReplica([seven, [eight, seven]]), infeed_steps=3)
    assert [value.tolist() for (value,) in first.outfeed] == [[7, 1, 2, 3], [7, 7, 2, 3], [7, 7, 7, 3]]
    assert second.results[0].tolist() == [8, 7, 8, 3]


def test_a_starved_or_ill_typed_infeed_is_named():
    run, one = compiled(FEEDING), np.int32([1])
    with pytest.raises(ExecutionError, match=r":11:3: 'stablehlo.infeed': replica 1: the infeed is starved"):
        run.replicated(X[0], infeed=PerReplica([[one] * 3, [one] * 2]))
    with pytest.raises(ExecutionError, match=r"the infeed gives \(float32\[1\]\)"):
        run.replicated(X[0], infeed=np.float32([1]))
    with pytest.raises(ExecutionError, match="only a replicated run has feeds"):
        run(X[0])


def transfer(sends, receives):
    return f"""%t = stablehlo.after_all : {TOKEN}
    %s = "stablehlo.send"(%x, %t) {{{sends}}} : ({T}, {TOKEN}) -> {TOKEN}
    %y, %r = "stablehlo.recv"(%s) {{{receives}}} : ({TOKEN}) -> ({T}, {TOKEN})"""


def test_send_and_recv_between_replicas():
    ring = f"{CHANNEL.replace('= 1,', '= 0,')}, source_target_pairs = dense<[[0, 1], [1, 2], [2, 0]]> : tensor<3x2xi64>"
    assert results(compiled(transfer(ring, ring)).replicated(PerReplica(X[:3]))) == X[[2, 0, 1]].tolist()


def test_send_and_recv_with_the_host():
    host = "is_host_transfer = true, channel_handle = #stablehlo.channel_handle<handle = {0}, type = {0}>"
    run = compiled(transfer(host.format(2), host.format(3)))
    outcomes = run.replicated(PerReplica(X[:2]), received={3: PerReplica(X[2:])})
    assert results(outcomes) == X[2:].tolist()
    assert [each.sent[2][0][0].tolist() for each in outcomes] == X[:2].tolist()
    with pytest.raises(ExecutionError, match=r"deadlock: replica 0 waits for stablehlo\.recv on channel 3"):
        run.replicated(X[0])


def by_replica(first, others):
    branches = ", ".join(f"{{ {body}\nstablehlo.return %z : {T} }}" for body in (first, others))
    return f"""%id = stablehlo.replica_id : tensor<ui32>
    %index = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
    %y = "stablehlo.case"(%index) ({branches}) : (tensor<i32>) -> {T}"""


REDUCE = collective("all_reduce", f"replica_groups = {BOTH}", target="%z")
BROADCAST = collective("collective_broadcast", f"replica_groups = {BOTH}", target="%z")
NEGATE = f"%z = stablehlo.negate %x : {T}"


@pytest.mark.parametrize("backend", ["numpy", "xla"])
@pytest.mark.parametrize(
    ("other", "message"),
    [
        (BROADCAST, "mismatched collectives: .*collective_broadcast"),
        (NEGATE, "deadlock: replica 0 waits for stablehlo.all_reduce.*the others have finished"),
        (f"{NEGATE}\ncheck.expect_eq %x, %z : {T}", "'check.expect_eq': replica 1: at \\[1\\]: got 1"),
    ],
)
def test_replicas_that_do_not_meet_give_an_error(other, message, backend):
    with pytest.raises(ExecutionError, match=message):
        compiled(by_replica(REDUCE, other), backend=backend).replicated(X[0], replicas=2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"replicas": 2}, ExecutionError, "names replica 3, but the run has only 2"),
        ({"replicas": 5}, ExecutionError, "replica 4: this process is in none of the replica groups"),
        ({"replicas": 0}, InvalidInput, "a grid has 1 to"),
        ({"replicas": 4, "devices": [0, 1]}, InvalidInput, "must be 4 x 1 integers"),
        ({"replicas": 4, "infeed": PerReplica([X[0]])}, InvalidInput, "must have 4 values, not 1"),
    ],
)
def test_a_grid_that_does_not_fit_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        compiled(collective("all_reduce", f"replica_groups = {ALL}")).replicated(X[0], **options)
