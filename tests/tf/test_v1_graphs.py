"""Graphs as TensorFlow 1 wrote them give the results of a `Session`, from each kind of file."""

import os
from random import Random

import numpy as np
import pytest

from passwright import formats, passes
from passwright.dialects import InvalidInput, PasswrightError
from passwright.interp import Runner
from passwright.proptest.model_runs import differences
from tf_support import f32

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")
v1 = tf.compat.v1
CALLS = [f32(1, 2, 3), f32(-4, 0.5), f32(9, -1, 0, 2)]
FROZEN, STATEFUL = {}, {}


def among(graphs):
    return lambda build: graphs.setdefault(build.__name__, build)


@pytest.fixture(autouse=True)
def session():
    v1.disable_control_flow_v2()
    config = v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
    with v1.Session(graph=tf.Graph(), config=config) as opened:
        yield opened
    v1.enable_control_flow_v2()


def variable(value):
    return v1.Variable(value, use_resource=False)


@among(FROZEN)
def branches(x):
    training = v1.placeholder_with_default(False, [])
    y = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.cond(x[0] > 5, lambda: x * 2, lambda: -x), lambda: x + 1)
    y = tf.cond(training, lambda: y * 0, lambda: tf.cond(training, lambda: y, lambda: y - 3))
    return tf.switch_case(tf.size(x) - 2, [lambda: y, lambda: y[::-1], lambda: tf.square(y)])


@among(FROZEN)
def loops(x):
    def step(i, y):
        inner = tf.while_loop(lambda z: tf.reduce_max(z) < 20, lambda z: abs(z) * 2 + x * x, [y])[0]
        return i + 1, tf.cond(i % 2 > 0, lambda: inner / 9, lambda: y + inner / 30)

    return tf.cond(x[1] > 0, lambda: tf.while_loop(lambda i, _: i < tf.size(x), step, [0, x])[1], lambda: x)


@among(FROZEN)
def growing_state(x):
    shapes = [tf.TensorShape([None])]
    return tf.while_loop(lambda y: tf.size(y) < 7, lambda y: [tf.concat([y, x], 0)], [tf.ones([1])], shapes)[
        0
    ]


@among(FROZEN)
def tensor_arrays(x):
    sums = tf.scan(lambda total, item: total + item, tf.map_fn(tf.square, x))
    parts = tf.TensorArray(tf.float32, 2, infer_shape=False).split(sums, [1, tf.size(x) - 1])
    grown = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[]).write(2, x[0])
    size = tf.cast(grown.size(), tf.float32)
    with tf.control_dependencies([y := tf.concat([parts.concat(), grown.stack() + size], 0)]):
        closed = parts.close()
    with tf.control_dependencies([closed]):
        return y + 0


@among(FROZEN)
def merge_by_hand(x):
    low, high = tf.raw_ops.Switch(data=x, pred=x[0] > 0)
    y, index = tf.raw_ops.Merge(inputs=[high * 2, low])
    return y + tf.cast(index, tf.float32)


@among(FROZEN)
def table_and_function(x):
    table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["1", "2"], [10.0, 20.0]), -1.0)
    inner = tf.function(lambda y: tf.cond(y[0] > 0, lambda: y, lambda: y * y), autograph=False)
    return inner(table.lookup(tf.as_string(tf.cast(x, tf.int32))))


@among(STATEFUL)
def counter_in_control_flow(x):
    count, weights = variable(np.float32(1)), variable(f32(1, 2))

    def step(i, y):
        with tf.control_dependencies([v1.assign_add(count, y[0]), i]):
            return i + 1, y * weights[1] + count

    y = tf.cond(x[0] > 0, lambda: x - v1.assign_sub(count, 0.5), lambda: x * count)
    return tf.while_loop(lambda i, _: i < 2, step, [0, y], parallel_iterations=1)[1]


@among(STATEFUL)
def writes_in_order(x):
    rows, total = variable(np.ones((3, 2), np.float32)), tf.Variable(2.0)
    seen = rows * 1
    with tf.control_dependencies([seen]):
        changed = v1.scatter_update(
            v1.scatter_sub(v1.scatter_add(rows, [0, 0], [x[:2]] * 2), [1], [x[:2]]), 2, x[-2:]
        )
    changed = v1.scatter_nd_update(
        v1.scatter_nd_sub(v1.scatter_nd_add(changed, [[1, 1]], x[:1]), [[0, 1]], [2.0]), [[2, 0]], x[1:2]
    )
    with tf.control_dependencies([changed]):
        later = rows + total.assign_add(tf.cast(v1.is_variable_initialized(rows), tf.float32))
    return tf.concat([seen, later], 0)


@among(STATEFUL)
def variable_of_any_shape(x):
    history = tf.raw_ops.Variable(shape=[], dtype=tf.float32)
    v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, v1.assign(history, [0.0], validate_shape=False).op)
    old = tf.identity(history)
    new = v1.assign(
        tf.raw_ops.RefIdentity(input=history), tf.concat([tf.reshape(old, [-1]), x], 0), validate_shape=False
    )
    return tf.concat([new, tf.reshape(old, [-1])], 0)


@among(STATEFUL)
def seeded_noise(x):
    shape, generator = tf.shape(x), tf.random.Generator.from_seed(3)
    kept = tf.nn.dropout(x, 0.5, seed=1) + tf.cast(tf.random.uniform(shape, -5, 9, tf.int32, 2), tf.float32)
    return (
        kept
        + tf.random.normal(shape, seed=3)
        + tf.random.truncated_normal(shape, seed=4)
        + generator.normal(shape)
    )


def built(build, session):
    y = tf.identity(build(x := v1.placeholder(tf.float32, [None], "x")), "y")
    session.run([v1.global_variables_initializer(), v1.tables_initializer()])
    return x, y


def assert_agrees(module, wanted, pipelines=("", "tf-to-stablehlo"), **options):
    for pipeline in pipelines:
        passes.run_pipeline(copy := formats.parse(formats.to_text(module)), pipeline)
        run = Runner(**options).compile(formats.parse(formats.to_text(copy)))
        for x, y in zip(CALLS, wanted):
            assert list(differences(run(x), [y])) == [], pipeline


@pytest.mark.filterwarnings("ignore:tf-to-stablehlo left")
@pytest.mark.parametrize("name", FROZEN)
def test_a_frozen_graph(name, session, tmp_path):
    x, y = built(FROZEN[name], session)
    wanted = [session.run(y, {x: each}) for each in CALLS]
    frozen = v1.graph_util.extract_sub_graph(session.graph_def, ["y", "init_all_tables"])
    tf.io.write_graph(frozen, str(tmp_path), "g.pb", as_text=False)
    (tmp_path / "g.pbtxt").write_text(f"# A graph.\n{frozen}", "utf-8-sig", newline="\r\n")
    assert_agrees(module := formats.load(tmp_path / "g.pb"), wanted)
    assert formats.to_text(formats.load(tmp_path / "g.pbtxt")).count("\n") == formats.to_text(module).count(
        "\n"
    )
    tf.mlir.experimental.run_pass_pipeline(formats.to_text(module), "")  # its parser and verifier


@pytest.mark.parametrize("name", ["branches", "loops", "growing_state"])
def test_tensorflows_own_text(name, session):
    from tensorflow.python import pywrap_mlir

    x, y = built(FROZEN[name], session)
    text = pywrap_mlir.import_graphdef(session.graph_def, "", False, ["x"], ["DT_FLOAT"], ["?"], ["y"])
    assert "tf_executor.Merge" in text
    assert_agrees(formats.parse(text), [session.run(y, {x: each}) for each in CALLS], [""])


@pytest.mark.filterwarnings("ignore:tf-to-stablehlo left")
@pytest.mark.parametrize("name", STATEFUL)
def test_a_saved_model_keeps_its_state_across_calls(name, session, tmp_path):
    x, y = built(STATEFUL[name], session)
    v1.saved_model.simple_save(session, str(tmp_path / "m"), {"x": x}, {"y": y}, v1.tables_initializer())
    assert_agrees(
        formats.load(tmp_path / "m"),
        [session.run(y, {x: each}) for each in CALLS],
        ["tf-to-stablehlo" * (name != "seeded_noise")],
    )


def test_a_saved_model_with_a_vocabulary_and_weights(session, tmp_path):
    (tmp_path / "words.txt").write_text("9\n1\n")
    initializer = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.int64, -2, tf.int64, -1)
    table, weights = v1.lookup.StaticHashTable(initializer, 2), variable(f32(5, 6, 7))
    x, y = built(lambda x: tf.gather(weights, table.lookup(tf.cast(x, tf.int64))), session)
    session.run(weights.assign([50, 60, 70]))
    v1.saved_model.simple_save(session, str(tmp_path / "m"), {"x": x}, {"y": y}, v1.tables_initializer())
    wanted = [session.run(y, {x: each}) for each in CALLS]
    assert_agrees(formats.load(tmp_path / "m"), wanted, [""], assets=tmp_path / "m")


def test_branches_and_loops_lower_whole(session, tmp_path):
    weights = variable(np.float32(0.5))
    x, y = built(lambda x: loops(x) * weights, session)
    v1.saved_model.simple_save(session, str(tmp_path / "m"), {"x": x}, {"y": y})
    passes.run_pipeline(module := formats.load(tmp_path / "m"), "tf-to-stablehlo")
    assert not [op.name for op in module.walk() if op.name.startswith("tf")]


def drawn(random, values, predicates, count, depth):
    """Branches and loops, which share predicates and add to a counter."""
    values = list(values)
    for _ in range(random.randint(1, 3)):
        a, b, kind = *random.choices(values, k=2), random.randrange(5 if depth else 2)

        def part(*more, values=tuple(values)):
            return drawn(random, [*values, *more], predicates, count, depth - 1)

        if kind == 0:
            values.append(tf.sin(a) - b)
        elif kind == 1:
            with tf.control_dependencies([v1.assign_add(count, random.randrange(1000), use_locking=True)]):
                values.append(a + 1)
        elif kind == 2:
            values += tf.while_loop(lambda i, *_: i < 2, lambda i, *state: (i + 1, *part(*state)), (0, a, b))[
                1:
            ]
        else:
            values += tf.cond(random.choice([*predicates, tf.reduce_sum(a) > 0]), part, part)
    return values[-1], random.choice(values)


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAPHS", 2))))
def test_drawn_control_flow(seed, session, tmp_path):
    def build(x):
        """The count is that of the calls before, as a read at the end could pass a loop's last write."""
        with tf.control_dependencies([before := tf.cast(count := variable(0), tf.float32)]):
            return tf.concat([tf.add(*drawn(Random(seed), [x], [x[0] > 0, x[1] > 0], count, 3)), [before]], 0)

    x, y = built(build, session)
    v1.saved_model.simple_save(session, str(tmp_path / "m"), {"x": x}, {"y": y})
    assert_agrees(formats.load(tmp_path / "m"), [session.run(y, {x: each}) for each in CALLS], [""])


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda array: array.write(0, 1.0).write(0, 2.0).stack(), "already written"),
        (lambda array: array.write(2, 1.0).read(0), "not in"),
        (lambda array: array.write(0, 1.0).gather([0, 0]), "cleared"),
        (lambda array: array.read(0), "not known"),
    ],
)
def test_a_tensor_array_fails_as_in_tensorflow(use, message, session, tmp_path):
    _, y = built(lambda _: use(tf.TensorArray(tf.float32, 2)), session)
    with pytest.raises(tf.errors.OpError):
        session.run(y)
    tf.io.write_graph(session.graph_def, str(tmp_path), "g.pbtxt")
    with pytest.raises(PasswrightError, match=message):
        Runner().compile(formats.load(tmp_path / "g.pbtxt"))()


def test_noise_with_no_seed_is_never_the_same(session, tmp_path):
    built(lambda _: tf.random.uniform([8]), session)
    module = formats.load(tf.io.write_graph(session.graph_def, str(tmp_path), "g.pbtxt"))
    runs = [Runner().compile(module) for _ in range(2)]
    assert len({run()[0].tobytes() for run in runs * 2}) == 4


def test_a_graph_can_be_cut(session, tmp_path):
    built(lambda x: tf.negative(tf.multiply(x, variable(np.float32(2)), "middle"), "end") + 1, session)
    path = tf.io.write_graph(session.graph_def, str(tmp_path), "g.pb", as_text=False)
    with pytest.raises(InvalidInput, match="not frozen: the value of 'Variable'"):
        formats.load(path)
    assert Runner().compile(formats.tf.graph_def.load(path, ["middle"], ["end"]))([3])[0] == -3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('node {\n name: "a" opp: "Neg" }', r"g.pbtxt:2: this is not a GraphDef"),
        ('node { name: "a" op: "Neg" input: "b" }', "TensorFlow cannot import it"),
        ('node { name: "a" op: "NoSuchOp" }', "NoSuchOp"),
        ('node { name: "a" op: "NoOp" }', "no node"),
    ],
)
def test_a_bad_graph_is_one_error(text, message, tmp_path):
    (tmp_path / "g.pbtxt").write_text(text)
    with pytest.raises(InvalidInput, match=message):
        formats.load(tmp_path / "g.pbtxt")
