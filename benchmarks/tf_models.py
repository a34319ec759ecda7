"""Models as TensorFlow and Keras export them for serving, with seeded weights. Each maker returns its inputs."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.threading.set_intra_op_parallelism_threads(1)
v1 = tf.compat.v1
WORDS = ["the", "film", "plot", "was", "not", "good", "bad", "very", "long", "and"]


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def exported(folder, x, *stack):
    dtype = "string" if x.dtype == object else x.dtype.name
    keras.Sequential([keras.Input(x.shape[1:], dtype=dtype, name="x"), *stack]).export(folder, verbose=False)
    return {"x": x}


def served(folder, function, held, **inputs):
    specs = [tf.TensorSpec([None, *x.shape[1:]], tf.as_dtype(x.dtype), name) for name, x in inputs.items()]
    root = tf.Module()
    root.held = held
    tf.saved_model.save(root, str(folder), tf.function(function, specs))
    return inputs


def lstm(folder):
    ids = np.random.default_rng(0).integers(1, 5000, (32, 100), np.int32)
    return exported(folder, ids, layers.Embedding(5000, 64), layers.LSTM(128), layers.Dense(2, "softmax"))


def text_gru(folder):
    rng = np.random.default_rng(0)
    texts = np.array([[" ".join(rng.choice(WORDS, n)).encode()] for n in rng.integers(3, 30, 32)], object)
    vectors = layers.TextVectorization(vocabulary=WORDS[1:], output_sequence_length=24)
    recurrent = layers.Bidirectional(layers.GRU(32))
    return exported(
        folder, texts, vectors, layers.Embedding(16, 32, mask_zero=True), recurrent, layers.Dense(1)
    )


def mobilenet(folder):
    net = keras.applications.MobileNetV2((160, 160, 3), weights=None, classifier_activation=None)
    for layer in net.layers:  # with its first statistics, an untrained net gives zeros
        layer.momentum = 0.0
    net(normal(4, 160, 160, 3), training=True)
    photo = np.random.default_rng(0).uniform(0, 255, (1, 240, 320, 3)).astype(np.float32)
    return exported(folder, photo, layers.Resizing(160, 160), layers.Rescaling(1 / 127.5, -1), net)


def attention(folder):
    x = keras.Input((64, 128), name="x")
    y = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 32)(x, x, use_causal_mask=True))
    y = layers.LayerNormalization()(y + layers.Dense(128)(layers.Dense(512, "gelu")(y)))
    keras.Model(x, y).export(folder, verbose=False)
    return {"x": normal(8, 64, 128)}


def _features(**values):
    def feature(items):
        kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(items[0])]
        return tf.train.Feature(**{kind: {"value": items}})

    return tf.train.Features(feature={name: feature(items) for name, items in values.items() if items})


def wide_and_deep(folder):
    """Takes `tf.Example`s. It has a feature cross, and an embedding in three parts."""
    rng, tags = np.random.default_rng(0), tf.io.VarLenFeature(tf.string)
    spec = {"age": tf.io.FixedLenFeature([1], tf.float32, [30.0]), "city": tags, "tags": tags}
    wide, parts = tf.Variable(normal(1000, 8)), [tf.Variable(part) for part in normal(3, 100, 8)]

    def serve(examples):
        read = tf.io.parse_example(examples, spec)
        crossed = tf.sparse.cross_hashed([read["city"], read["tags"]], 1000)
        ids = tf.sparse.map_values(tf.strings.to_hash_bucket_fast, read["tags"], 300)
        sums = tf.nn.safe_embedding_lookup_sparse(wide, crossed) + tf.nn.safe_embedding_lookup_sparse(
            parts, ids
        )
        return tf.nn.softmax(sums + read["age"] / 50 * sums)

    words = np.array([word.encode() for word in WORDS], object)
    rows = [
        _features(age=[float(n)] * (n % 5 > 0), city=[words[n % 7]], tags=list(rng.choice(words, n % 4)))
        for n in range(128)
    ]
    examples = np.array([tf.train.Example(features=row).SerializeToString() for row in rows], object)
    return served(folder, serve, [wide, parts], examples=examples)


def sessions(folder):
    """Takes `tf.SequenceExample`s, and samples from a seed in them."""
    table = tf.Variable(normal(100, 16))

    def serve(examples):
        context, steps, _ = tf.io.parse_sequence_example(
            examples, {"seed": tf.io.FixedLenFeature([2], tf.int64)}, {"items": tf.io.RaggedFeature(tf.int64)}
        )
        taste = tf.reduce_mean(tf.gather(table, steps["items"].merge_dims(1, 2)), 1)
        scores = tf.matmul(taste, table, transpose_b=True)
        return tf.math.top_k(scores + tf.random.stateless_normal(tf.shape(scores), context["seed"][0]), 5)[:]

    def example(n):
        steps = [
            _features(x=[(n * step + k) % 100 for k in range(1 + step)]).feature["x"] for step in range(3)
        ]
        lists = {"feature_list": {"items": {"feature": steps[: 1 + n % 3]}}}
        return tf.train.SequenceExample(
            context=_features(seed=[n, 7]), feature_lists=lists
        ).SerializeToString()

    return served(folder, serve, table, examples=np.array(list(map(example, range(64))), object))


def _v1_recurrence(session):
    """As TensorFlow 1 wrote it: reference variables, `Switch` and `Merge`, and tensor arrays."""
    x = v1.placeholder(tf.float32, [20, None, 64], "x")
    weights = v1.get_variable("w", initializer=normal(128, 64) / 12, use_resource=False)
    clipped = tf.cond(tf.reduce_max(x) > 3, lambda: tf.clip_by_value(x, -3, 3), lambda: x)
    y = tf.scan(
        lambda state, row: tf.tanh(tf.concat([state, row], 1) @ weights), clipped, tf.zeros_like(x[0])
    )
    session.run(v1.global_variables_initializer())
    return x, tf.identity(y, "y")


def v1_saved_model(folder):
    v1.disable_control_flow_v2()
    with v1.Session(graph=tf.Graph()) as session:
        x, y = _v1_recurrence(session)
        v1.saved_model.simple_save(session, str(folder), {"x": x}, {"y": y})
    return {"x": normal(20, 16, 64)}


def v1_frozen(folder):
    v1.disable_control_flow_v2()
    with v1.Session(graph=tf.Graph()) as session:
        _v1_recurrence(session)
        frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    tf.io.write_graph(frozen, str(folder), "frozen.pb", as_text=False)
    return {"x": normal(20, 16, 64)}


def make(name, folder):
    keras.utils.set_random_seed(0)
    return globals()[name.removeprefix("keras-").removeprefix("tf-").replace("-", "_")](folder)


def on_tensorflow(path, inputs):
    """A function that runs the model on these inputs, on one thread. Its results are in order of their names."""
    if path.is_dir() and "v1" not in path.parent.name:
        loaded, tensors = tf.saved_model.load(str(path)), {name: tf.constant(x) for name, x in inputs.items()}
        return lambda: [y.numpy() for y in tf.nest.flatten(loaded.signatures["serving_default"](**tensors))]
    session = v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        if path.is_dir():
            v1.saved_model.load(session, ["serve"], str(path))
        else:
            tf.import_graph_def(v1.GraphDef.FromString(path.read_bytes()), name="")
    return lambda: session.run(["y:0"], {"x:0": inputs["x"]})
