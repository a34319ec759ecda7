"""Each op that parses `tf.Example`s gives TensorFlow's results on drawn ones, and fails where it does."""

import os
from random import Random

import numpy as np
import pytest

from passwright import formats
from passwright.dialects import PasswrightError
from passwright.interp import Runner
from passwright.proptest.model_runs import differences
from passwright.proptest.tf.oracle import TensorFlowSession

pytestmark = pytest.mark.tensorflow
tf = pytest.importorskip("tensorflow")
io, raw = tf.io, tf.raw_ops
KINDS = {
    "i": ("int64_list", [0, -1, 2**40]),
    "f": ("float_list", [0.5, -3.0]),
    "s": ("bytes_list", [b"", b"\xff\0", b"a"]),
}
RAGGED = {"i3": io.RaggedFeature(tf.int64), "s3": io.RaggedFeature(tf.string, row_splits_dtype=tf.int64)}
CONTEXT = {
    "i1": io.FixedLenFeature([2], tf.int64),
    "f1": io.FixedLenFeature([1, 2], tf.float32, [[7, 8]]),
    "s1": io.FixedLenFeature([2], tf.string, ["no", "ne"]),
    "f2": io.VarLenFeature(tf.float32),
    "s2": io.VarLenFeature(tf.string),
}
PADDED = {
    "f4": io.FixedLenSequenceFeature([2], tf.float32, True, -1.0),
    "s4": io.FixedLenSequenceFeature([], tf.string, True),
}
LISTS = {
    "i1": io.FixedLenSequenceFeature([2], tf.int64),
    "s1": io.FixedLenSequenceFeature([2, 1], tf.string, True),
    "f2": io.VarLenFeature(tf.float32),
}
DENSE = {
    "dense_defaults": [np.float32([[7, 8]]), np.int64([])],
    "dense_keys": ["f1", "i1"],
    "dense_shapes": [[1, 2], [2]],
}
SPARSE = {"sparse_keys": ["s2"], "sparse_types": [tf.string]}
OLD_LISTS = {
    **{f"context_{name}": value for name, value in (DENSE | SPARSE).items()},
    "feature_list_dense_missing_assumed_empty": ["s1"],
    "feature_list_dense_keys": ["i1", "s1"],
    "feature_list_dense_types": [tf.int64, tf.string],
    "feature_list_dense_shapes": [[2], [2]],
    "feature_list_sparse_keys": ["f2"],
    "feature_list_sparse_types": [tf.float32],
}
COUNTS = {"Ncontext_sparse": 1, "Ncontext_dense": 2, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 2}
PARSERS = {
    "ParseExampleV2": lambda x: io.parse_example(x, CONTEXT | PADDED | RAGGED),
    "ParseExampleV2 of one": lambda x: io.parse_single_example(x[0], CONTEXT | PADDED | RAGGED),
    "ParseExampleV2 with one result": lambda x: io.parse_example(x, {"f1": CONTEXT["f1"]}),
    "ParseExample": lambda x: raw.ParseExample(serialized=x, names=tf.constant([], tf.string), **DENSE, **SPARSE),
    "ParseSingleExample": lambda x: raw.ParseSingleExample(serialized=x[0], num_sparse=1, **DENSE, **SPARSE),
    "ParseSequenceExampleV2": lambda x: io.parse_sequence_example(x, CONTEXT | RAGGED, LISTS | RAGGED),
    "ParseSequenceExampleV2 of one": lambda x: io.parse_single_sequence_example(x[0], CONTEXT | RAGGED, LISTS | RAGGED),
    "ParseSequenceExample": lambda x: raw.ParseSequenceExample(serialized=x, debug_name=tf.constant([], tf.string), **OLD_LISTS, **COUNTS),
    "ParseSingleSequenceExample": lambda x: raw.ParseSingleSequenceExample(serialized=x[0], debug_name="", **OLD_LISTS),
}  # fmt: skip


def example(random, has_lists, slips):
    """A key is a type and a form. With the chance `slips`, a feature is not as its key says."""

    def feature(key):
        kind, values = KINDS[random.choice("ifs") if random.random() < slips else key[0]]
        count = random.choice({"1": [2], "4": [0, 2, 4]}.get(key[1], range(4)))
        count = random.randrange(4) if random.random() < slips else count
        is_bare = random.random() < slips or (not count and random.random() < 0.5)
        return {} if is_bare else {kind: {"value": random.choices(values, k=count)}}

    def keys(among):
        return [key for key in among if random.random() > (slips if key == "i1" else 0.3)]

    context = {"feature": {key: feature(key) for key in keys([*CONTEXT, *PADDED, *RAGGED, "i9"])}}
    if not has_lists:
        return tf.train.Example(features=context).SerializeToString()
    lists = {
        key: {"feature": [feature(key) for _ in range(random.randrange(3))]} for key in keys(LISTS | RAGGED)
    }
    return tf.train.SequenceExample(
        context=context, feature_lists={"feature_list": lists}
    ).SerializeToString()


@pytest.mark.parametrize("name", PARSERS)
def test_drawn_examples(name):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def parse(x):
        return tf.nest.flatten(PARSERS[name](x), expand_composites=True)

    text = tf.mlir.experimental.convert_function(parse.get_concrete_function(), "")
    assert f'"tf.{name.split()[0]}"' in text
    run, random, outcomes = Runner().compile(module := formats.parse(text)), Random(name), []
    for turn in range(int(os.environ.get("EXAMPLES", 40))):
        rows = [
            example(random, "Sequence" in name, turn % 2 * 0.03)
            for _ in range(random.choice([1, 1, 2, 3, "Sequence" in name]))
        ]
        if turn % 10 == 9 and len(rows) > 1:
            rows[0] = rows[0][:-1] if turn % 20 == 9 else rows[0] + rows[1]
        x = np.array(rows, object)
        try:
            wanted = [np.asarray(y.numpy(), y.dtype.as_numpy_dtype) for y in parse(tf.constant(x, tf.string))]
        except (tf.errors.OpError, UnicodeDecodeError):  # its message may quote the input
            with pytest.raises(PasswrightError):
                run(x)
        else:
            outcomes.append(x)
            assert list(differences(run(x), wanted, 0, 0)) == [], x
    assert len(outcomes) > 15
    assert list(differences(run(outcomes[0]), TensorFlowSession(module).run(None, outcomes[:1]))) == []
