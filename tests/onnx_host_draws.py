"""How to draw a model of one op that runs on the host. `DRAWS` has an entry for each such op."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import onnx
from onnx import helper, numpy_helper

NAN, INF = float("nan"), float("inf")
FEATURES = ["float32", "float32", "float64", "int64", "int32"]
ELEMENTS = ["float32", "float64", "float16", "int64", "int32", "int8", "uint8", "bool", "object", "object"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
MODES = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
WORDS = [
    "",
    "a",
    "A",
    "b",
    "the",
    "The",
    "the cat",
    " a  b ",
    "a,b,,c,",
    "Café",
    "É",
    "straße",
    "ΟΔΟΣ",
    "İᾀǅ",
    "日本",
    "1",
]
NUMERALS = [
    "0",
    "1",
    "-7",
    "+5",
    " 12",
    "100.5",
    "-2.75",
    "300",
    "0.5",
    "1e3",
    "1E-2",
    "3 ",
    "0x1A",
    "007",
    "16777217",
    "9007199254740993",
]
PATTERNS = [
    r"\w+",
    r"\pL+",
    "",
    ".",
    ".*",
    "(?i)THE|é",
    r"[[:alpha:]]*",
    r"\d|a|the cat",
    "a$",
    r"\S+\s\S+",
    r"[^a]{2}",
    r"\p{Greek}+",
    r"\Qa,b\E.*",
]
DRAWS = {}
_FIRST_WITH_STRINGS = {"Cast": 9, "Equal": 19, "Flatten": 9}


@dataclass
class Case:
    """An input is an array, None, or a `Typed` sequence, map or optional."""

    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1


@dataclass
class Typed:
    value: object
    type: onnx.TypeProto


def tensor_type(dtype, shape=None):
    return helper.make_tensor_type_proto(code(dtype), shape)


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def i64(values):
    return np.array(values, np.int64)


class Draw:
    def __init__(self, rng, version):
        self.rng, self.version = rng, version

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, share=0.5):
        return self.rng.random() < share

    def some(self, choices, count):
        return [self.pick(*choices) for _ in range(count)]

    def distinct(self, choices, count):
        return [choices[index] for index in self.rng.permutation(len(choices))[:count]]

    def shape(self, least=0, most=3):
        return self.some([1, 2, 2, 3, 3, 4, 4, 0], self.int(least, most))

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def numbers(self, count, low=-8, high=8):
        """Quarters: their sums are exact, and ties are common."""
        return [self.int(low, high) / 4 for _ in range(count)]

    def array(self, shape, dtype, special=(NAN, NAN, INF, -INF, -0.0)):
        count, kind = int(np.prod(shape)), np.dtype(dtype).kind
        if kind == "O":
            values = self.some(WORDS, count)
        elif kind == "f":
            values = self.numbers(count)
            if special and self.chance(0.4):
                values = [self.pick(*special) if self.chance(0.25) else x for x in values]
        else:
            values = [self.int(-2 if kind == "i" else 0, 1 if kind == "b" else 3) for _ in range(count)]
        return np.array(values, dtype).reshape(shape)

    def any(self, least=0, most=3, dtypes=ELEMENTS):
        return self.array(self.shape(least, most), self.pick(*dtypes))

    def text(self, least=0, most=3):
        return self.any(least, most, ["object"])

    def rows(self, features, dtypes=FEATURES, **options):
        return self.array(
            [*self.pick([], [0], [1], [6], [6], [6], [9]), features], self.pick(*dtypes), **options
        )

    def labels(self, count, numbers, texts):
        if self.chance():
            return {texts: self.distinct(WORDS, count)}
        return {numbers: self.distinct(range(-2, 6), count)}

    def sequence(self, items, dtype):
        return Typed(items, helper.make_sequence_type_proto(tensor_type(dtype)))

    def any_sequence(self, least=0):
        dtype = self.pick("float32", "int64", "bool", "object")
        return self.sequence([self.any(1, 2, [dtype]) for _ in range(self.int(least, 3))], dtype), dtype

    def map(self, keys, dtype):
        values = self.array([len(keys)], dtype, ()).tolist()
        key = code("object" if isinstance(keys[0], str) else "int64")
        return Typed(dict(zip(keys, values)), helper.make_map_type_proto(key, tensor_type(dtype, [])))


def draws(*names):
    def register(function):
        DRAWS.update(dict.fromkeys(names, function))
        return function

    return register


# Classifiers and regressors


@draws("LinearClassifier")
def _(d):
    features, rows = d.int(1, 3), d.pick(1, 1, 2, 3, 5)
    labels = d.labels(max(rows, 2), "classlabels_ints", "classlabels_strings")
    line = {"coefficients": d.numbers(rows * features, -3, 3), "intercepts": d.numbers(rows, -2, 3)}
    options = {"post_transform": d.pick(None, *TRANSFORMS), "multi_class": d.pick(None, 0, 1)}
    return Case([d.rows(features)], labels | line | options, 2)


@draws("LinearRegressor")
def _(d):
    features, targets = d.int(1, 3), d.pick(1, 2, 5)
    line = {
        "coefficients": d.numbers(targets * features, -3, 3),
        "intercepts": d.pick(None, d.numbers(targets)),
    }
    return Case(
        [d.rows(features, ["float32"])],
        line | {"targets": targets, "post_transform": d.pick(None, *TRANSFORMS)},
    )


def _machine(d, vectors, features):
    return {
        "kernel_type": d.pick(None, "LINEAR", "POLY", "RBF", "SIGMOID"),
        "kernel_params": [d.pick(0.125, 0.25), d.pick(0.0, 0.5, -1.0), d.pick(1.0, 2.0, 3.0, 4.0)],
        "support_vectors": d.numbers(vectors * features, -4, 4) or None,
        "post_transform": d.pick(None, None, *TRANSFORMS),
    }


def _offsets(d, machine, count):
    """A margin of exactly 0 is drawn only where it is computed exactly."""
    shift = 0.1 if machine["kernel_type"] in ("RBF", "SIGMOID") else 0
    return [x + shift for x in d.numbers(count, -3, 3)]


@draws("SVMRegressor")
def _(d):
    features, vectors = d.int(1, 3), d.int(0, 4)
    machine = _machine(d, vectors, features)
    line = {"coefficients": d.numbers(vectors or features), "rho": _offsets(d, machine, 1)}
    return Case(
        [d.rows(features, ["float32"])],
        machine | line | {"n_supports": vectors, "one_class": d.pick(None, 0, 1)},
    )


@draws("SVMClassifier")
def _(d):
    features, classes, is_linear = d.int(1, 3), d.pick(2, 2, 3, 4), d.chance(0.2)
    sizes, pairs = (
        [] if is_linear else [d.int(index == 0, 2) for index in range(classes)],
        classes * (classes - 1) // 2,
    )
    classes = d.int(1, 3) if is_linear else classes
    machine = _machine(d, sum(sizes), features) | d.labels(classes, "classlabels_ints", "classlabels_strings")
    count = classes * features if is_linear else (classes - 1) * sum(sizes)
    machine |= {"coefficients": d.numbers(count, d.pick(-4, -4, 0), 4), "vectors_per_class": sizes or None}
    machine["rho"] = _offsets(d, machine, classes if is_linear else pairs)
    if not is_linear and d.chance():
        machine |= {"prob_a": d.numbers(pairs, -4, -1), "prob_b": d.numbers(pairs, -2, 2)}
    return Case([d.rows(features)], machine, 2)


def _tree(d, depth):
    """A leaf is None, and a branch is its true and its false side."""
    return (_tree(d, depth - 1), _tree(d, depth - 1)) if depth and d.chance(0.8) else None


def _size(tree):
    return 1 + sum(map(_size, tree or ()))


def _forest(d, prefix, targets, least_weight, x):
    """`targets()` gives those of one leaf."""
    nodes, votes, modes = [], [], d.pick(MODES, [d.pick(*MODES)])
    for tree in d.distinct(range(5), d.int(1, 4)):
        shape = _tree(d, 3)
        ids = [0, *d.distinct(range(1, _size(shape)), _size(shape))]

        def add(shape, tree=tree, ids=ids):
            own, place = ids.pop(0), len(nodes)
            nodes.append(None)
            if shape is None:
                votes.extend((tree, own, target, *d.numbers(1, least_weight, 2)) for target in targets())
            sides, mode = ((0, 0), "LEAF") if shape is None else (list(map(add, shape)), d.pick(*modes))
            nodes[place] = (tree, own, d.int(0, x.shape[-1] - 1), mode, d.int(-4, 4) / 2, *sides, d.int(0, 1))
            return own

        add(shape)
    names = [
        "treeids",
        "nodeids",
        "featureids",
        "modes",
        "values",
        "truenodeids",
        "falsenodeids",
        "missing_value_tracks_true",
    ]
    forest = {f"nodes_{name}": list(column) for name, column in zip(names, zip(*nodes))}
    forest |= {
        f"{prefix}_{name}": list(column)
        for name, column in zip(("treeids", "nodeids", "ids", "weights"), zip(*votes))
    }
    if d.chance(0.3):
        del forest["nodes_missing_value_tracks_true"]
    return forest | {
        "post_transform": d.pick(None, *TRANSFORMS),
        "nodes_hitrates": d.pick(None, [1.0] * len(nodes)),
    }


def _as_tensors(d, forest, x):
    if d.version < 3 or x.dtype != np.float64 or d.chance(0.3):
        return forest
    forest["nodes_values"] = [value + d.pick(0, 1e-12, -1e-12) for value in forest["nodes_values"]]
    names = [name for name in forest if name.endswith(("_values", "_weights", "hitrates")) and forest[name]]
    return forest | {f"{name}_as_tensor": np.array(forest.pop(name)) for name in names} | dict.fromkeys(names)


@draws("TreeEnsembleRegressor")
def _(d):
    x, count = np.atleast_2d(d.rows(d.int(1, 3), ["float32", "float64"])), d.int(1, 3)
    forest = _forest(
        d,
        "target",
        lambda: d.pick(d.distinct, d.distinct, d.some)(range(count), d.int(d.chance(0.9), count)),
        -3,
        x,
    )
    forest |= {"aggregate_function": d.pick(None, "SUM", "AVERAGE", "MIN", "MAX"), "n_targets": count}
    return Case([x], _as_tensors(d, forest | {"base_values": d.pick(None, d.numbers(count, -2, 2))}, x))


@draws("TreeEnsembleClassifier")
def _(d):
    x, count = np.atleast_2d(d.rows(d.int(1, 3))), d.pick(2, 2, 2, 3, 4)
    only = d.pick(None, [0], [0], [0], [1], [0, 1]) if count == 2 else None
    forest = _forest(d, "class", lambda: only or d.distinct(range(count), d.int(1, count)), d.pick(0, -3), x)
    forest |= d.labels(count, "classlabels_int64s", "classlabels_strings")
    base = d.numbers(d.pick(0, 0, 0, 1, 1, 2) if count == 2 else d.pick(0, count), -2, 2)
    return Case([x], _as_tensors(d, forest | {"base_values": base or None}, x), 2)


@draws("TreeEnsemble")
def _(d):
    dtype, features, count = d.pick("float32", "float64"), d.int(1, 3), d.int(1, 3)
    nodes, leaves, modes = [], [], d.pick(range(7), [d.int(0, 6)], [0, 6])

    def add(shape):
        if shape is None:
            leaves.append(d.int(0, count - 1))
            return len(leaves) - 1, 1
        place = len(nodes)
        nodes.append(None)
        nodes[place] = (d.int(0, features - 1), *add(shape[0]), *add(shape[1]), d.int(0, 1))
        return place, 0

    roots = [add((_tree(d, 2), _tree(d, 2)))[0] for _ in range(d.int(1, 3))]
    names = [
        "featureids",
        "truenodeids",
        "trueleafs",
        "falsenodeids",
        "falseleafs",
        "missing_value_tracks_true",
    ]
    forest = {f"nodes_{name}": list(column) for name, column in zip(names[: d.pick(5, 6)], zip(*nodes))}
    modes = np.uint8(d.some(modes, len(nodes)))
    members = [x for _ in modes[modes == 6] for x in (*d.distinct([-1, 0, 0.5, 1, 2, 40], d.int(1, 3)), NAN)]
    forest |= {
        "nodes_modes": modes,
        "nodes_splits": np.array(d.numbers(len(nodes), -4, 4), dtype),
        "membership_values": np.array(members, dtype) if members else None,
        "leaf_targetids": leaves,
        "leaf_weights": np.array(d.numbers(len(leaves), -2, 3), dtype),
        "aggregate_function": d.pick(None, 0, 1, 2, 3),
        "post_transform": d.pick(None, None, 0, 0, 1, 2, 3, 3, 4),
    }
    x = d.array([d.pick(0, 1, 8, 8, 8), features], dtype)
    return Case(
        [x.round() if members and d.chance(0.9) else x], forest | {"tree_roots": roots, "n_targets": count}
    )


# Features


def _keys(d, dtype, count):
    choices = {"O": WORDS, "f": [NAN, INF, 0.0, 0.25, -1.0, 1.0, 2.0], "i": range(-2, 4)}[
        np.dtype(dtype).kind
    ]
    return d.some(choices, count) if d.chance(0.15) else d.distinct(choices, count)


def _both_ways(d):
    x = d.any(dtypes=["object", "int64"])
    default = (
        {"default_int64": d.pick(None, 9)} if x.dtype == object else {"default_string": d.pick(None, "?")}
    )
    return x, default


@draws("CategoryMapper")
def _(d):
    (x, default), count = _both_ways(d), d.int(1, 5)
    return Case(
        [x], default | {"cats_strings": _keys(d, "object", count), "cats_int64s": _keys(d, "int64", count)}
    )


@draws("LabelEncoder")
def _(d):
    if d.version == 1:
        x, default = _both_ways(d)
        return Case([x], default | {"classes_strings": _keys(d, "object", d.int(1, 5))})
    lists = {"object": "string", "int64": "int64", "float32": "float"}
    key, value = d.some([*lists, *lists, "float64", "int16"] if d.version >= 4 else [*lists], 2)
    count, attributes = d.int(1, 5), {}
    for side, dtype in (("keys", key), ("values", value)):
        as_tensor = dtype not in lists or (d.version >= 4 and d.chance())
        items = _keys(d, dtype, count)
        attributes[f"{side}_tensor" if as_tensor else f"{side}_{lists[dtype]}s"] = (
            np.array(items, dtype) if as_tensor else items
        )
    if d.chance(0.7):
        default = d.array([1], value)
        attributes |= (
            {"default_tensor": default} if as_tensor else {f"default_{lists[value]}": default.item()}
        )
    return Case([d.any(dtypes=[key])], attributes)


@draws("OneHotEncoder")
def _(d):
    x = d.any(dtypes=["object", "int64", "int32", "float32", "float64"])
    name, keys = ("cats_strings", "object") if x.dtype == object else ("cats_int64s", "int64")
    return Case([x], {name: _keys(d, keys, d.int(1, 6)), "zeros": d.pick(None, 1, 1, 0)})


@draws("DictVectorizer")
def _(d):
    name, keys = d.pick(("string", WORDS[:6]), ("int64", range(-1, 5)))
    entries = d.map(d.distinct(keys, d.int(1, 4)), "float32")
    return Case([entries], {f"{name}_vocabulary": d.some(keys, d.int(1, 5))})


@draws("CastMap")
def _(d):
    entries = d.map(d.distinct(range(6), d.int(1, 4)), "float32")
    options = {"cast_to": d.pick(None, "TO_FLOAT", "TO_INT64", "TO_STRING"), "max_map": d.pick(None, 3, 7)}
    return Case([entries], options | {"map_form": d.pick(None, "DENSE", "SPARSE")})


@draws("ZipMap")
def _(d):
    count = d.int(1, 3)
    return Case([d.rows(count, ["float32"])], d.labels(count, "classlabels_int64s", "classlabels_strings"))


@draws("FeatureVectorizer")
def _(d):
    dtype, rows, count = d.pick(*FEATURES), d.pick([], [0], [1], [3], [3], [2, 2]), d.int(1, 3)
    parts = [d.array([*rows, d.int(1, 3)], dtype) for _ in range(count)]
    return Case(parts, {"inputdimensions": [d.int(1, 4) for _ in parts]})


@draws("ArrayFeatureExtractor")
def _(d):
    x = d.array([*d.shape(0, 2), d.int(1, 4)], d.pick(*FEATURES, "object", "object"))
    return Case([x, d.rng.integers(0, x.shape[-1], d.pick([], [1], [3], [2, 2]))])


@draws("Binarizer")
def _(d):
    return Case([d.any(dtypes=["float32"])], {"threshold": d.pick(None, 0.25, -1.0, 0.1)})


@draws("Imputer")
def _(d):
    x = d.rows(d.int(1, 3), ["float32", "int64"])
    new = d.array([d.pick(1, x.shape[-1])], x.dtype).tolist()
    if x.dtype == np.int64:
        return Case([x], {"imputed_value_int64s": new, "replaced_value_int64": d.pick(0, 1, -2)})
    return Case([x], {"imputed_value_floats": new, "replaced_value_float": d.pick(NAN, NAN, 0.0, 1.0, INF)})


@draws("Normalizer")
def _(d):
    return Case([d.rows(d.int(1, 3))], {"norm": d.pick("MAX", "L1", "L2")})


@draws("Scaler")
def _(d):
    x = d.rows(d.int(1, 3))
    count = d.pick(1, x.shape[-1])
    return Case([x], {"offset": d.numbers(count), "scale": d.numbers(count)})


# Text


@draws("StringNormalizer")
def _(d):
    x = d.array([*d.pick([], [1]), d.pick(0, 1, 1, 4, 8, 8)], "object")
    options = {
        "case_change_action": d.pick(None, "NONE", "LOWER", "UPPER"),
        "is_case_sensitive": d.pick(None, 0, 1),
    }
    stopwords = d.distinct([*WORDS, "CAFÉ", "é", "οδοσ", "οδος"], d.pick(0, 3, 12))
    return Case([x], options | {"stopwords": stopwords or None, "locale": d.pick("C.UTF-8", "C.UTF-8", "C")})


@draws("StringSplit")
def _(d):
    x = d.text()
    if x.size and d.chance(0.1):
        x.flat[0] = "a\tb\n"
    return Case(
        [x], {"delimiter": d.pick(None, "", " ", ",", ",,", "a", "é"), "maxsplit": d.pick(None, 0, 1, 2)}, 2
    )


def _broadcast(d, shape, dtype):
    return d.array([d.pick(1, size, size) for size in shape[d.int(0, len(shape)) :]], dtype)


@draws("StringConcat", "Equal")
def _(d):
    shape = d.shape()
    return Case([_broadcast(d, shape, "object"), _broadcast(d, shape, "object")])


@draws("RegexFullMatch")
def _(d):
    return Case([d.text(1)], {"pattern": d.pick(*PATTERNS)})


@draws("TfIdfVectorizer")
def _(d):
    dtype = d.pick("object", "int64", "int32")
    tokens = ["a", "b", "", "é"] if dtype == "object" else [5, -1, 0, 7]
    longest = d.int(1, 3)
    grams = [
        sorted({tuple(d.some(tokens[:3], n)) for _ in range(d.int(n == longest, 5))})
        for n in range(1, longest + 1)
    ]
    grams = [d.distinct(each, len(each)) for each in grams]
    count, least = sum(map(len, grams)), d.int(1, longest)
    shape = [*d.pick([], [1], [3]), d.pick(0, 1, 4, 9, 9, 9)]
    return Case(
        [np.array(d.some(tokens, int(np.prod(shape))), dtype).reshape(shape)],
        {
            "pool_strings" if dtype == "object" else "pool_int64s": [
                t for each in grams for gram in each for t in gram
            ],
            "ngram_counts": np.cumsum([0, *(n * len(each) for n, each in enumerate(grams[:-1], 1))]).tolist(),
            "ngram_indexes": d.pick(d.distinct, d.distinct, d.some)(range(count + d.pick(0, 0, 2)), count),
            "weights": d.pick(None, d.numbers(count)),
            "mode": d.pick("TF", "IDF", "TFIDF"),
            "min_gram_length": least,
            "max_gram_length": d.int(least, longest),
            "max_skip_count": d.pick(0, 1, 2, 20),
        },
    )


def _to_cast(d):
    dtype, shape = d.pick(*ELEMENTS[:-1], "uint64", "int16"), d.shape(0, 2)
    if d.chance():
        numerals = NUMERALS + ["INF", "-inf", "+INF", "NaN", ".5", "-0", "1e-50"] * (
            np.dtype(dtype).kind == "f"
        )
        return np.array(d.some(numerals, int(np.prod(shape))), object).reshape(shape), dtype
    x = d.array(shape, dtype)
    if x.dtype.kind == "f":
        x = np.asarray(x * d.pick(1, 0.1, 1 / 3, 1e-7, 1e4 if dtype == "float16" else 1e20), dtype)
    return x, "object"


@draws("Cast")
def _(d):
    x, dtype = _to_cast(d)
    return Case([x], {"to": code(dtype)})


@draws("CastLike")
def _(d):
    x, dtype = _to_cast(d)
    return Case([x, d.array([1], dtype)])


# Shapes that depend on data


@draws("Unique")
def _(d):
    x = d.any(1, 3, ["float32", "float64", "int64", "int8", "object"])
    axis = d.pick(None, d.axis(x.ndim))
    if axis is not None and x.shape[axis]:
        x = x.take(d.rng.integers(0, x.shape[axis], 5), axis)
    return Case([x], {"axis": axis, "sorted": d.pick(None, 0, 1)}, d.pick(1, 2, 3, 4, 4, 4))


@draws("Compress")
def _(d):
    x = d.any(1)
    axis = d.pick(None, d.axis(x.ndim) if d.version >= 11 else d.int(0, x.ndim - 1))
    length = x.size if axis is None else x.shape[axis]
    return Case([x, d.array([max(length + d.pick(0, 0, -1, 2), 0)], "bool")], {"axis": axis})


@draws("NonZero")
def _(d):
    return Case([d.any(dtypes=["float32", "int64", "int32", "uint8", "bool"])])


@draws("NonMaxSuppression")
def _(d):
    batches, classes, count = d.int(1, 2), d.int(1, 2), d.pick(0, 1, 6, 9, 9)
    boxes = d.array([batches, count, 4], "float32", ())
    center = d.pick(None, 0, 1)
    boxes[..., 2:] = np.abs(boxes[..., 2:]) * 2 if center and d.chance(0.8) else boxes[..., 2:]
    options = [
        i64([d.pick(0, 2, 20, 20, 20)]),
        np.float32([d.pick(0, 0.125, 0.25, 0.5, 1)]),
        np.float32(d.numbers(1, -6, 2)),
    ]
    scores = d.array([batches, classes, count], "float32", (INF, -INF, NAN))
    return Case([boxes, scores, *options[: d.pick(0, 1, 2, 2, 3, 3, 3)]], {"center_point_box": center})


@draws("RoiAlign")
def _(d):
    dtype, count = d.pick("float32", "float32", "float64"), d.pick(0, 1, 3, 3)
    x = d.array([2, d.int(1, 2), d.int(1, 5), d.int(1, 5)], dtype, ())
    starts = d.array([count, 2], dtype, ()) + 0.03125
    rois = np.hstack([starts, starts + 3 * np.abs(d.array([count, 2], dtype, ())) - d.pick(0, 0, 1)])
    options = {
        "output_height": d.pick(None, 2, 3),
        "output_width": d.pick(None, 2),
        "mode": d.pick(None, "avg", "max"),
    }
    if d.version >= 16:
        options["coordinate_transformation_mode"] = d.pick(None, "half_pixel", "output_half_pixel")
    return Case([x, rois, d.rng.integers(0, 2, count)], options | {"spatial_scale": d.pick(None, 0.5, 2.0)})


# Sequences and optionals


def _position(d, count):
    return np.array(d.int(-count, count), d.pick("int64", "int32"))


def _item(d):
    items, _ = d.any_sequence(1)
    return [items, _position(d, len(items.value))]


DRAWS["SequenceAt"] = lambda d: Case(_item(d))
DRAWS["SequenceErase"] = lambda d: Case(_item(d)[: d.pick(1, 2, 2)])


@draws("SequenceInsert")
def _(d):
    items, dtype = d.any_sequence()
    return Case([items, d.any(dtypes=[dtype]), _position(d, len(items.value))][: d.pick(2, 3, 3)])


DRAWS["SequenceLength"] = lambda d: Case([d.any_sequence()[0]])
DRAWS["SequenceConstruct"] = lambda d: Case(d.any_sequence(1)[0].value)
DRAWS["SequenceEmpty"] = lambda d: Case([], {"dtype": d.pick(None, code("int64"))})


@draws("SequenceMap")
def _(d):
    items = [d.any(1, 2, ["float32"]) for _ in range(d.int(0, 3))]
    other = d.pick(d.sequence([d.array(x.shape, x.dtype) for x in items], "float32"), d.array([], "float32"))
    ports = [helper.make_value_info(name, tensor_type("float32")) for name in "abc"]
    body = helper.make_graph([helper.make_node("Sub", ["a", "b"], ["c"])], "body", ports[:2], ports[2:])
    return Case([d.sequence(items, "float32"), other], {"body": body})


@draws("ConcatFromSequence")
def _(d):
    dtype, shape, new_axis = d.pick("float32", "int64", "object"), d.shape(1), d.pick(None, 0, 1)
    items = [d.array(shape, dtype) for _ in range(d.int(1, 3))]
    return Case(
        [d.sequence(items, dtype)], {"axis": d.axis(len(shape) + (new_axis or 0)), "new_axis": new_axis}
    )


def _parts(d, length, count):
    return np.diff([0, *sorted(d.int(0, length) for _ in range(count - 1)), length])


@draws("SplitToSequence")
def _(d):
    x = d.any(1, dtypes=["float32", "int64", "object"])
    axis = d.axis(x.ndim)
    split = d.pick(None, i64(d.int(1, 3)), _parts(d, x.shape[axis], d.int(1, 3)))
    return Case([x, split], {"axis": axis, "keepdims": d.pick(None, 0, 1)})


DRAWS["Optional"] = lambda d: d.pick(
    Case([d.any()]), Case([d.any_sequence(1)[0]]), Case([], {"type": tensor_type("float32")})
)


@draws("OptionalHasElement", "OptionalGetElement")
def _(d):
    x = d.any(1, dtypes=["float32", "int64", "object"])
    optional = Typed(d.pick(None, x, x), helper.make_optional_type_proto(tensor_type(x.dtype)))
    return Case([d.pick(optional, optional, x if d.version >= 18 else optional)])


# Strings that are moved


def _filled(d, least=1, most=3):
    return d.array([size or 1 for size in d.shape(least, most)], "object")


def _indices(d, shape, size):
    return d.rng.integers(-size if d.version >= 11 else 0, size, shape)


def _some_axis(d, rank):
    return d.axis(rank) if d.version >= 11 else d.int(0, rank - 1)


def _with_axes(d, x, axes):
    return Case([x, i64(axes)]) if d.version >= 13 else Case([x], {"axes": axes})


DRAWS["Identity"] = DRAWS["Shape"] = DRAWS["Size"] = lambda d: Case([d.text()])
DRAWS["Flatten"] = lambda d: Case([x := d.text(1)], {"axis": d.int(0, x.ndim)})
DRAWS["Reshape"] = lambda d: Case([x := _filled(d), i64(d.pick([-1], [0, -1], x.shape[::-1]))])
DRAWS["Transpose"] = lambda d: Case(
    [x := d.text(1)], {"perm": d.pick(None, d.distinct(range(x.ndim), x.ndim))}
)
DRAWS["Tile"] = lambda d: Case([x := d.text(1), d.rng.integers(0, 3, x.ndim)])
DRAWS["Expand"] = lambda d: Case([_broadcast(d, shape := d.shape(1), "object"), i64(shape)])
DRAWS["Where"] = lambda d: Case(
    [d.array(shape := d.shape(), "bool"), *(_broadcast(d, shape, "object") for _ in "ab")]
)
DRAWS["Unsqueeze"] = lambda d: _with_axes(d, x := d.text(), [_some_axis(d, x.ndim + 1)])
DRAWS["Squeeze"] = lambda d: _with_axes(d, np.expand_dims(x := d.text(), axis := d.int(0, x.ndim)), [axis])


@draws("Concat")
def _(d):
    shape = d.shape(1)
    axis = _some_axis(d, len(shape))
    shapes = [
        np.where(np.arange(len(shape)) == axis % len(shape), d.int(0, 2), shape) for _ in range(d.int(1, 3))
    ]
    return Case([d.array(each, "object") for each in shapes], {"axis": axis})


@draws("Split")
def _(d):
    x, count = d.text(1), d.int(1, 3)
    axis = _some_axis(d, x.ndim)
    parts = _parts(d, x.shape[axis], count)
    if d.version >= 13:
        return Case([x, parts], {"axis": axis}, count)
    return Case([x], {"axis": axis, "split": parts.tolist()}, count)


@draws("Slice")
def _(d):
    x = d.text(1)
    bounds = {"starts": [d.int(-5, 2)], "ends": [d.int(-5, 5)], "axes": [_some_axis(d, x.ndim)]}
    return (
        Case([x], bounds)
        if d.version < 10
        else Case([x, *map(i64, bounds.values()), i64([d.pick(1, 2, -1, -2)])])
    )


@draws("Gather")
def _(d):
    x = _filled(d)
    axis = d.axis(x.ndim)
    return Case([x, np.asarray(_indices(d, d.shape(0, 2), x.shape[axis]))], {"axis": axis})


@draws("GatherElements")
def _(d):
    x = _filled(d)
    axis = d.axis(x.ndim)
    return Case([x, _indices(d, [d.int(1, size) for size in x.shape], x.shape[axis])], {"axis": axis})


@draws("ScatterElements")
def _(d):
    x = _filled(d)
    axis = d.axis(x.ndim)
    indices = d.rng.random(x.shape).argsort(axis).take(range(d.int(1, x.shape[axis])), axis)
    return Case([x, indices, d.array(indices.shape, "object")], {"axis": axis})


def _points(d, x):
    return i64(d.distinct(list(np.ndindex(x.shape[: d.int(1, x.ndim)])), d.int(1, 3)))


DRAWS["GatherND"] = lambda d: Case([x := _filled(d), _points(d, x)])
DRAWS["ScatterND"] = lambda d: Case(
    [x := _filled(d), at := _points(d, x), d.array([len(at), *x.shape[at.shape[1] :]], "object")]
)
DRAWS["OneHot"] = lambda d: Case(
    [at := _indices(d, d.shape(1, 2), 4), i64(3), d.array([2], "object")], {"axis": d.axis(at.ndim + 1)}
)


@draws("ReverseSequence")
def _(d):
    x, time = _filled(d, 2), d.int(0, 1)
    return Case(
        [x, d.rng.integers(1, x.shape[time] + 1, x.shape[1 - time])],
        {"time_axis": time, "batch_axis": 1 - time},
    )


@cache
def versions(name):
    """The domain, and each opset in which the op changed."""
    schemas = [each for each in onnx.defs.get_all_schemas_with_history() if each.name == name]
    domain = schemas[0].domain
    oldest = 1 if domain else _FIRST_WITH_STRINGS.get(name, 7)
    return domain, sorted({max(each.since_version, oldest) for each in schemas if not each.deprecated})


def model_of(name, case, version, is_static):
    """The model, and what to feed it."""
    domain, _ = versions(name)
    names = ["" if x is None else f"x{index}" for index, x in enumerate(case.inputs)]
    given = {name: x for name, x in zip(names, case.inputs) if name}
    attributes = {
        key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for key, value in case.attributes.items()
    }
    node = helper.make_node(
        name, names, [f"y{index}" for index in range(case.outputs)], domain=domain, **attributes
    )
    types = (
        x.type if isinstance(x, Typed) else tensor_type(x.dtype, x.shape if is_static else [None] * x.ndim)
        for x in given.values()
    )
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    graph = helper.make_graph([node], name, list(map(helper.make_value_info, given, types)), outputs)
    opsets = [helper.make_opsetid(*opset) for opset in ({"": 21} | {domain: version}).items()]
    feed = [x.value if isinstance(x, Typed) else x for x in given.values()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed
