"""TfIdfVectorizer."""

from itertools import pairwise

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core import limits
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array
from ....dialects.onnx.lists import either, floats, integers
from ...registry import Kernel, binder
from .values import chosen, expect, looked_up, positions


class _Grams:
    """The pool's n-grams of one length, as a trie with a sorted list of edges for each level."""

    def __init__(self, grams: Array, first: int, tokens: int) -> None:
        self.length, self.tokens, self.levels = grams.shape[1], tokens, []
        nodes = np.zeros(len(grams), np.int64)
        for column in grams.T:
            edges, nodes = np.unique(nodes * tokens + column, return_inverse=True)
            self.levels.append(edges)
        expect(len(self.levels[-1]) == len(grams), f"its pool has a {self.length}-gram twice")
        self.places = first + np.argsort(nodes)

    def found_in(self, rows: Array, stride: int) -> tuple[Array, Array]:
        """The row and the place in the pool of each occurrence. A token that is in no n-gram is -1."""
        row, start = np.nonzero(rows[:, : rows.shape[1] - (self.length - 1) * stride] >= 0)
        nodes = np.zeros(len(row), np.int64)
        for level, edges in enumerate(self.levels):
            tokens = rows[row, start + level * stride]
            wanted = nodes * self.tokens + tokens
            nodes = np.searchsorted(edges, wanted)
            goes_on = (tokens >= 0) & (edges.take(nodes, mode="clip") == wanted)
            row, start, nodes = row[goes_on], start[goes_on], nodes[goes_on]
        return row, self.places[nodes]


@binder(onnx.TfIdfVectorizer)
def tf_idf_vectorizer(op: Operation) -> Kernel:
    given = attributes_of(op)
    pool, columns = either(given["pool_int64s"], given["pool_strings"]), integers(given["ngram_indexes"])
    modes = {"TF": (True, False), "IDF": (False, True), "TFIDF": (True, True)}
    counts, weighs = chosen(modes, "mode", given["mode"])
    weights = floats(given["weights"]) if weighs and given["weights"] else np.ones(len(columns), np.float32)
    table, seen, wanted = positions(pool), 0, []
    tokens = looked_up(table, pool, -1)
    for length, (start, end) in enumerate(pairwise([*given["ngram_counts"], len(pool)]), 1):
        expect(0 <= start <= end and (end - start) % length == 0, f"its pool has no whole {length}-grams")
        if end > start and given["min_gram_length"] <= length <= given["max_gram_length"]:
            wanted.append(_Grams(tokens[start:end].reshape(-1, length), seen, len(pool)))
        seen += (end - start) // length
    expect(len(weights) == len(columns) >= seen > 0, "it needs an index and a weight for each n-gram")
    expect(columns.min() >= 0, "an index is negative")
    width = int(columns.max()) + 1

    def vectorize(x: Array) -> Array:
        expect(x.ndim <= 2, f"it takes a row of tokens or a matrix, not the shape {list(x.shape)}")
        rows = looked_up(table, np.atleast_2d(x), -1)
        limits.enforce("tensor_bytes", 8 * len(rows) * width)
        features = np.zeros((len(rows), width))
        for grams in wanted:
            longest = 1 if grams.length == 1 else (rows.shape[1] - 1) // (grams.length - 1)
            for stride in range(1, min(given["max_skip_count"] + 1, longest) + 1):
                row, place = grams.found_in(rows, stride)
                if counts:
                    np.add.at(features, (row, columns[place]), weights[place])
                else:
                    features[row, columns[place]] = weights[place]
        return features.astype(np.float32).reshape(*x.shape[:-1], width)

    return vectorize
