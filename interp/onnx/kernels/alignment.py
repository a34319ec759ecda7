"""onnxruntime's ops that align two sequences. The lengths of their results depend on data."""

import numpy as np

from ....dialects.core.types import Array
from ....dialects.onnx import microsoft
from ...registry import kernel
from .values import expect


@kernel(microsoft.DynamicTimeWarping)
def dynamic_time_warping(costs: Array) -> Array:
    """The cheapest path between the corners. A cell is entered from the left, unless one way is the cheapest."""
    is_matrix = costs.ndim >= 2 and costs.shape[:-2] in ((), (1,)) and costs.size
    expect(is_matrix, f"it takes the shape [M, N] or [1, M, N], not {list(costs.shape)}")
    rows, columns = map(int, costs.shape[-2:])
    totals = np.full((rows + 1, columns + 1), np.inf, np.float32)
    totals[0, 0], ways = 0, np.zeros(totals.shape, np.int8)
    for diagonal in range(2, rows + columns + 1):  # whose cells do not depend on each other
        i: Array = np.arange(max(1, diagonal - columns), min(rows, diagonal - 1) + 1)
        j: Array = diagonal - i
        both, above, left = options = totals[[i - 1, i - 1, i], [j - 1, j, j - 1]]
        ways[i, j] = way = np.select(
            [(both < above) & (both < left), (above < both) & (above < left)], [0, 1], 2
        )
        totals[i, j] = np.choose(way, options) + costs.reshape(rows, columns)[i - 1, j - 1]
    path, row, column = list[tuple[int, int]](), rows, columns
    while row and column:
        path.append((row - 1, column - 1))
        way = int(ways[row, column])
        row, column = row - (way != 2), column - (way != 1)
    return np.array(path[::-1], np.int32).T


def _suffix_end(source: list[int], tokens: list[int], lengths: range) -> int:
    """Where the longest matching end of `tokens` ends in `source`; -1 if that is in several places, or none."""
    found = -1
    for length in lengths:
        ends = [
            end for end in range(length, len(source) + 1) if source[end - length : end] == tokens[-length:]
        ]
        if length > len(tokens) or not ends:
            break
        found = ends[0] if len(ends) == 1 else -1
        if found == len(source):
            break
    return found


@kernel(microsoft.BifurcationDetector)
def bifurcation_detector(
    source: Array,
    tokens: Array,
    previous: Array,
    predicted: Array | None = None,
    *,
    min_ngram_size: int,
    max_ngram_size: int,
) -> tuple[Array, Array]:
    expect(0 < min_ngram_size <= max_ngram_size, "it needs 0 < min_ngram_size <= max_ngram_size")
    expect(source.ndim == tokens.ndim == previous.size == 1, "it takes two lists of tokens and one index")
    if predicted is not None:
        start = int(previous.item())
        expect(0 <= start <= len(source), f"the index {start} is outside the source")
        expect(
            predicted.shape == (len(source) + 1 - start,),
            "it needs a prediction for each token left, and one more",
        )
        agreed = np.append(predicted[:-1] == source[start:], False).argmin()
        tokens = np.append(tokens, predicted[: agreed + 1])
    end = _suffix_end(source.tolist(), tokens.tolist(), range(min_ngram_size, max_ngram_size + 1))
    return tokens, np.full(previous.shape, end, np.int64)
