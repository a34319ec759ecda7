"""Models that TensorFlow exports give TensorFlow's results: as they are, and after each step of the pipeline."""

import numpy as np
import pytest

from passwright import formats, passes
from passwright.interp import Runner
from passwright.proptest.model_runs import differences
from support import refined_on_xla
from tf_support import LIFT, PIPELINE

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
layers = keras.layers

VOCABULARY = ["the", "film", "was", "good", "bad", "né"]
WORDS = [np.array(words, object) for words in ([b"good", b"plot", b"the", b"good"], [b"", "né".encode()])]
TEXTS = [
    np.array(texts, object)
    for texts in ([b"The film, was GOOD!", b"bad  bad plot"], [b"", "né".encode(), b"the"])
]
IDS = [np.array([3, 0, 7, 3]), np.array([1, 12])]
MODELS = {}


def model(calls):
    """Registers a function that returns what to serve, and what that holds."""
    return lambda make: MODELS.setdefault(make.__name__, (make, calls))


def layer(name, calls, make):
    MODELS[name] = (lambda _: (made := make(), made)), calls


def static_table(keys, values, default):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


def counts(dtype=np.int64):
    return np.arange(len(VOCABULARY), dtype=dtype)


@model(WORDS)
def two_tables(_):
    ids, words = static_table(VOCABULARY, counts(), -1), static_table(counts(), VOCABULARY[::-1], "?")
    inner = tf.function(lambda x: ids.lookup(x))
    return lambda x: (words.lookup(inner(x)), inner(x) + ids.size()), [ids, words]


@model(WORDS)
def vocabulary_file_with_buckets(folder):
    (folder / "words.tsv").write_bytes(
        "".join(f"{i}\t{word}\r\n" for i, word in enumerate(VOCABULARY)).encode()
    )
    table = tf.lookup.StaticVocabularyTable(
        tf.lookup.TextFileInitializer(str(folder / "words.tsv"), tf.string, 1, tf.int64, 0), 5
    )
    return table.lookup, table


@model(IDS)
def integer_buckets(_):
    table = tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(counts(), counts()[::-1]), 3)
    return table.lookup, table


@model(WORDS + WORDS)
def word_counter(_):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    table.insert(tf.constant(["good"]), np.array([10]))

    def serve(x):
        words, _, seen = tf.unique_with_counts(x, tf.int64)
        table.insert(words, table.lookup(words) + seen)
        table.remove(tf.constant([""]))
        return table.lookup(x), table.size()

    return serve, table


@model(IDS + IDS)
def dense_table_of_vectors(_):
    table = tf.lookup.experimental.DenseHashTable(
        tf.int64, tf.float32, [0.5, 1.5], empty_key=-1, deleted_key=-2, initial_num_buckets=16
    )
    table.insert(np.array([3]), [[1.0, 2.0]])

    def serve(x):
        table.insert(x[:1], table.lookup(x[:1]) * 2)
        return table.lookup(x)

    return serve, table


@model(IDS + IDS)
def variables(_):
    total, weights = tf.Variable(np.int64(5)), tf.Variable(np.arange(26, dtype=np.float32).reshape(13, 2))

    def serve(x):
        total.assign_add(tf.reduce_sum(x))
        weights.scatter_nd_add(x[:1, None], [[1.0, 2.0]])
        weights[0].assign([4.0, 5.0])
        weights[:8:-2, ..., None].assign(tf.ones([2, 2, 1]))
        weights.scatter_nd_sub([[3, 1]], [2.0])
        weights.scatter_nd_update([[7, 0]], [9.0])
        weights.scatter_add(tf.IndexedSlices(tf.gather(weights, x), x))
        weights.scatter_sub(tf.IndexedSlices(0.25, x))
        weights.scatter_update(tf.IndexedSlices([[1.0, 0.0]], [12]))
        total.assign_sub(tf.shape(weights, tf.int64)[0])
        return total.read_value(), tf.nn.embedding_lookup(weights, x)

    return serve, [total, weights]


@model(IDS)
def table_in_control_flow(_):
    table = static_table(counts(), counts() * 2 + 1, 0)

    def serve(x):
        y = tf.cond(tf.size(x) > 2, lambda: table.lookup(x), lambda: -x)
        y = tf.switch_case(tf.cast(x[0] % 2, tf.int32), [lambda: y, lambda: table.lookup(y)])
        return tf.while_loop(
            lambda i, _: i < x[0], lambda i, y: (i + 1, table.lookup(y) + i), (np.int64(0), y)
        )[1]

    return serve, table


@model(TEXTS)
def map_over_sentences(_):
    table = static_table(VOCABULARY, counts(np.float32), 0.5)
    return lambda x: tf.map_fn(
        lambda s: tf.reduce_sum(table.lookup(tf.strings.split(s))), x, fn_output_signature=tf.float32
    ), table


@model(IDS)
def tensor_arrays(_):
    def serve(x):
        rows = (
            tf.TensorArray(tf.int64, 1, dynamic_size=True, element_shape=[2])
            .write(3, x[:2])
            .scatter([1], [x[-2:]])
        )
        empty = tf.raw_ops.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.int64)
        pushed = tf.raw_ops.TensorListPushBack(input_handle=empty, tensor=x)
        stacked = tf.raw_ops.TensorListStack(input_handle=pushed, element_shape=-1, element_dtype=tf.int64)
        return rows.stack(), rows.size(), rows.read(2), rows.gather([3, 0]), stacked

    return serve, []


@model(TEXTS)
def ragged_embeddings(_):
    table, weights = (
        static_table(VOCABULARY, counts() + 1, 0),
        tf.Variable(np.arange(14, dtype=np.float32).reshape(7, 2)),
    )

    def serve(x):
        ids = table.lookup(tf.strings.split(tf.strings.lower(x)))
        sparse = tf.nn.safe_embedding_lookup_sparse(weights, ids.to_sparse())
        return (
            tf.reduce_sum(tf.gather(weights, ids), 1),
            tf.reduce_max(ids, 1),
            sparse,
            ids[:, :2].to_tensor(),
        )

    return serve, [table, weights]


@model(TEXTS)
def string_ops(_):
    def serve(x):
        words = tf.strings.split(x)
        joined = tf.strings.reduce_join(words, 1, separator="_") + "!"
        return (
            joined,
            tf.strings.unicode_split(x, "UTF-8").to_tensor(),
            tf.strings.bytes_split(x).to_tensor(),
            tf.boolean_mask(x, x != ""),
        )

    return serve, []


for mode in ("int", "multi_hot", "count"):
    layer(
        f"text_{mode}",
        TEXTS,
        lambda mode=mode: layers.TextVectorization(vocabulary=VOCABULARY, output_mode=mode),
    )
layer(
    "text_tf_idf",
    TEXTS,
    lambda: layers.TextVectorization(
        vocabulary=VOCABULARY, output_mode="tf_idf", idf_weights=counts(np.float32) + 1
    ),
)
layer(
    "text_ngrams",
    TEXTS,
    lambda: layers.TextVectorization(
        vocabulary=[*VOCABULARY, "the film"], ngrams=2, output_sequence_length=6
    ),
)
layer("text_characters", TEXTS, lambda: layers.TextVectorization(vocabulary=list("abdé"), split="character"))
layer(
    "string_lookup",
    WORDS,
    lambda: layers.StringLookup(vocabulary=VOCABULARY, num_oov_indices=3, mask_token=""),
)
layer("string_one_hot", WORDS, lambda: layers.StringLookup(vocabulary=VOCABULARY, output_mode="one_hot"))
layer("string_inverse", IDS, lambda: layers.StringLookup(vocabulary=VOCABULARY, invert=True))
layer("string_strict", [WORDS[0][:1]], lambda: layers.StringLookup(vocabulary=VOCABULARY, num_oov_indices=0))
layer("integer_lookup", IDS, lambda: layers.IntegerLookup(vocabulary=[12, 3], num_oov_indices=2))
layer("hashing", WORDS, lambda: layers.Hashing(7, mask_value=""))
layer("salted_hashing", IDS, lambda: layers.Hashing(7, salt=3))
layer("discretization", IDS, lambda: layers.Discretization([0.5, 3.0, 8.0], output_mode="one_hot"))
layer("category_encoding", IDS, lambda: layers.CategoryEncoding(13, output_mode="count"))


def classifier(*middle):
    keras.utils.set_random_seed(0)
    text = layers.TextVectorization(vocabulary=VOCABULARY, output_sequence_length=5)
    rest = keras.Sequential(
        [
            keras.Input([5], dtype="int64"),
            layers.Embedding(8, 4, mask_zero=True),
            *middle,
            layers.Dense(2, "softmax"),
        ]
    )
    return lambda x: rest(text(x)), [text, [weight.value for weight in rest.variables]]


MODELS["pooling_classifier"] = (
    (lambda _: classifier(layers.LayerNormalization(), layers.GlobalAveragePooling1D())),
    TEXTS[:1],
)
MODELS["lstm_classifier"] = (lambda _: classifier(layers.LSTM(3))), TEXTS


def test_the_inputs_and_results_of_a_signature_are_in_order_of_their_names(tmp_path):
    spec = tf.TensorSpec([], tf.float32)
    serve = tf.function(lambda b, a, long: {"y": a - b, "x": b, "first": long}, [spec] * 3, autograph=False)
    tf.saved_model.save(tf.Module(), str(tmp_path), serve)
    for path in (tmp_path, tmp_path / "saved_model.pb"):
        assert Runner().compile(formats.load(path))(1, 5, 9) == (9, 5, -4)


def lowered_net(shape, stack, folder):
    keras.utils.set_random_seed(0)
    net, root = keras.Sequential([keras.Input(shape[1:], batch_size=shape[0]), *stack]), tf.Module()
    root.held = [weight.value for weight in net.variables]
    tf.saved_model.save(root, str(folder), tf.function(net, [tf.TensorSpec(shape)], autograph=False))
    passes.run_pipeline(module := formats.load(folder), "tf-to-stablehlo")
    assert not [op.name for op in module.walk() if op.name.startswith("tf.")]
    return net, module


@pytest.mark.parametrize(
    ("name", "options"), [("LSTM", {"return_sequences": True}), ("GRU", {"go_backwards": True})]
)
def test_a_recurrent_layer_is_one_while(name, options, tmp_path):
    x = np.random.default_rng(0).standard_normal((2, 5, 4), np.float32)
    net, module = lowered_net(x.shape, [getattr(layers, name)(3, **options)], tmp_path)
    assert [op.name for op in module.walk()].count("stablehlo.while") == 1
    assert list(differences(Runner().compile(module)(x), [net(x).numpy()])) == []


def convolutions():
    return [
        *(layers.Conv2D(4, 3, activation="relu"), layers.BatchNormalization(), layers.MaxPooling2D()),
        *(layers.DepthwiseConv2D(2, padding="same"), layers.Flatten(), layers.Dense(3, "softmax")),
    ]


@pytest.mark.parametrize(
    ("shape", "make"), [((8, 8, 2), convolutions), ((5, 4), lambda: [layers.LSTM(3), layers.Dense(2)])]
)
def test_one_file_serves_every_batch_on_xla(shape, make, tmp_path):
    net, module = lowered_net((None, *shape), make(), tmp_path)
    for batch in (1, 2, 5):
        x = np.random.default_rng(0).standard_normal((batch, *shape), np.float32)
        assert list(differences(refined_on_xla(formats.to_text(module), x), [net(x).numpy()])) == []


def test_the_default_entry_of_a_keras_export_lowers_for_all_sizes(tmp_path):
    """It resizes images of any size, and adds noise of the batch's shape from a seed that it computes."""

    def noisy(x):
        return x + tf.random.stateless_truncated_normal(tf.shape(x), tf.cast(x[0, 0, :2, 0] > 0, tf.int32))

    net = keras.Sequential(
        [keras.Input((None, None, 1)), layers.Resizing(3, 5), layers.Lambda(noisy, (3, 5, 1))]
    )
    net.export(tmp_path, verbose=False)
    passes.run_pipeline(module := formats.load(tmp_path), "tf-to-stablehlo")
    assert not [op.name for op in module.walk() if op.name.startswith("tf.")]
    for shape in ((1, 7, 2, 1), (3, 2, 9, 1)):
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        assert list(differences(Runner().compile(module)(x), [net(x).numpy()])) == []


def export(name, folder):
    """Saves the model, and returns each call's input with the results of TensorFlow's reloaded copy."""
    make, calls = MODELS[name]
    root = tf.Module()
    function, root.held = make(folder)
    serve = tf.function(
        lambda x: {f"y{i}": y for i, y in enumerate(tf.nest.flatten(function(x)))}, autograph=False
    )
    tf.saved_model.save(
        root,
        str(folder),
        {"serve": serve.get_concrete_function(tf.TensorSpec([None], tf.as_dtype(calls[0].dtype)))},
    )
    loaded = tf.saved_model.load(str(folder))
    answers = [tf.nest.flatten(loaded.signatures["serve"](x=tf.constant(x))) for x in calls]
    return [(x, [np.asarray(y.numpy(), y.dtype.as_numpy_dtype) for y in ys]) for x, ys in zip(calls, answers)]


def test_a_recurrent_layer_after_text_does_not_loop_on_the_host(tmp_path):
    x, _ = export("lstm_classifier", tmp_path)[0]
    table = Runner().compile(formats.load(tmp_path)).profile(x).table()
    assert "stablehlo.dot_general" in table and "tf.While" not in table and "TensorList" not in table


@pytest.mark.parametrize("name", MODELS)
def test_an_export_gives_tensorflows_results(name, tmp_path):
    calls = export(name, tmp_path)
    imported = formats.load(tmp_path)
    for pipeline in ("", PIPELINE, f"{LIFT}{{control_flow=true}}", "tf-to-stablehlo"):
        passes.run_pipeline(module := imported.clone(), pipeline)
        text = formats.to_text(module)
        if pipeline != "tf-to-stablehlo":
            tf.mlir.experimental.run_pass_pipeline(text, "")  # its parser and verifier
        for planned in (True, False):
            run = Runner(assets=tmp_path, planned=planned).compile(formats.parse(text))
            for x, wanted in calls:
                assert list(differences(run(x), wanted)) == [], (pipeline, planned)
