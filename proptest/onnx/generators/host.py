"""How to draw the standard ops on strings and sequences, and those whose shapes depend on data."""

import math

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.types import Ints
from ...draw.draft import Draft, generates
from ...draw.shapes import parts
from .standard import Results, any_axis, index_dtype

_ELEMENTS = ("float32", "int64")
WORDS = ("a", "ab", "12", "", "Ab c", "a,b,,c", "-3", "É")


def strings(d: Draft, shape: Ints) -> Value:
    """The next operand, as a constant."""
    picked = [d.pick(WORDS).encode() for _ in range(math.prod(shape))]
    return d.constant(np.array(picked, object).reshape(shape), object)


@generates(onnx.NonZero, dtypes=["int64"], ranks=range(1, 4))
def non_zero(d: Draft) -> None:
    d.lead(d.pick((*_ELEMENTS, "bool")))


@generates(onnx.Compress, dtypes=_ELEMENTS, ranks=range(1, 4))
def compress(d: Draft) -> None:
    x = d.lead()
    d.operand([d.between(1, x.shape[any_axis(d, x.rank)] if d.flag() else x.type.size)], bool)


@generates(onnx.Unique, dtypes=_ELEMENTS, ranks=range(1, 4))
def unique(d: Draft) -> Results:
    x = d.operand(d.sizes(d.rank, 1), within=(-2, 3))
    if d.flag():
        any_axis(d, x.rank)
    d.attribute("sorted", (None, 0))
    return d.build(result=d.between(1, 4))


@generates(onnx.NonMaxSuppression, dtypes=["int64"], ranks=[2])
def non_max_suppression(d: Draft) -> None:
    batch, classes, count = d.sizes(3, 1)
    d.operand((batch, count + 2, 4), np.float32, within=(0, 1))
    d.operand((batch, classes, count + 2), np.float32, within=(0, 1))
    d.constant([d.between(1, 4)])
    for _ in range(d.between(0, 2)):
        d.constant([d.pick((0.25, 0.5, 0))], np.float32)
    d.attribute("center_point_box", (None, 1))


@generates(onnx.StringConcat, dtypes=[object], fits=True)
def string_concat(d: Draft) -> None:
    strings(d, d.shape)
    strings(d, d.broadcastable(d.shape))


@generates(onnx.StringSplit, dtypes=[object], ranks=range(1, 3))
def string_split(d: Draft) -> None:
    strings(d, d.shape)
    d.attribute("delimiter", (",", " ", "a"))
    d.attribute("maxsplit", (None, 1))


@generates(onnx.StringNormalizer, dtypes=[object], ranks=[1])
def string_normalizer(d: Draft) -> None:
    strings(d, d.sizes(1, 1))
    d.set(locale="C.UTF-8")
    d.attribute("case_change_action", (None, "LOWER", "UPPER"))
    d.attribute("is_case_sensitive", (None, 1))
    d.attribute("stopwords", (None, ["a", "AB"]))


@generates(onnx.RegexFullMatch, kinds="b", fits=True)
def regex_full_match(d: Draft) -> None:
    strings(d, d.shape)
    d.attribute("pattern", ("a.*", r"-?\d+", r"(?i)ab\b.*", "a|b|"))


@generates(onnx.TfIdfVectorizer, dtypes=["float32"], ranks=range(1, 3))
def tf_idf_vectorizer(d: Draft) -> None:
    d.operand([size + 2 for size in d.shape], index_dtype(d), within=(0, 3))
    d.set(pool_int64s=[1, 2, 0, 1, 2, 2], ngram_counts=[0, 2], ngram_indexes=d.permutation(4))
    d.attribute("max_gram_length", range(d.attribute("min_gram_length", (1, 2)), 3))
    d.attribute("max_skip_count", (0, 1))
    d.attribute("mode", ("TF", "IDF", "TFIDF"))
    d.attribute("weights", (None, [0.5, 2.0, 3.0, 4.0]))


def _sequence(d: Draft) -> int:
    """Gives the op a sequence of tensors of the draft's type, and returns its length."""
    items = [d.captured() for _ in range(d.between(2, 3))]
    d.give(onnx.SequenceConstruct(*items))
    return len(items)


def _stacked(sequence: Value) -> Results:
    """Programs return tensors."""
    return [onnx.ConcatFromSequence(sequence, axis=0, new_axis=1)]


@generates(onnx.SequenceAt, dtypes=_ELEMENTS, fits=True)
def sequence_at(d: Draft) -> None:
    length = _sequence(d)
    d.operand((), index_dtype(d), within=(-length, length))


@generates(onnx.SequenceInsert, onnx.SequenceErase, dtypes=_ELEMENTS)
def edit_sequence(d: Draft) -> Results:
    length = _sequence(d)
    if d.op is onnx.SequenceInsert:
        d.operand(d.shape)
    d.optional((), index_dtype(d), within=(-length, length))
    return _stacked(d.build()[0])


@generates(onnx.SequenceLength, dtypes=["int64"])
def sequence_length(d: Draft) -> None:
    _sequence(d)


@generates(onnx.SequenceConstruct, dtypes=_ELEMENTS)
def sequence_construct(d: Draft) -> Results:
    for _ in range(d.between(1, 3)):
        d.operand(d.shape)
    return _stacked(d.build()[0])


@generates(onnx.SequenceEmpty, dtypes=_ELEMENTS)
def sequence_empty(d: Draft) -> Results:
    d.set(dtype=d.dtype)
    return _stacked(onnx.SequenceInsert(d.build()[0], d.captured()))


@generates(onnx.SequenceMap, dtypes=_ELEMENTS)
def sequence_map(d: Draft) -> Results:
    _sequence(d)
    other = d.operand(d.shape)
    return _stacked(d.build(regions=[onnx.subgraph([other.type] * 2, lambda item, x: item - x)])[0])


@generates(onnx.ConcatFromSequence, dtypes=_ELEMENTS, ranks=range(1, 4))
def concat_from_sequence(d: Draft) -> None:
    _sequence(d)
    any_axis(d, d.rank + bool(d.attribute("new_axis", (None, 1))))


@generates(onnx.SplitToSequence, dtypes=_ELEMENTS, ranks=range(1, 4))
def split_to_sequence(d: Draft) -> Results:
    length = d.operand(d.sizes(d.rank, 1)).shape[any_axis(d, d.rank)]
    if d.has_operand():
        d.constant(d.pick((d.between(1, length), parts(d, length))))
    else:
        d.attribute("keepdims", (None, 0))
    [sequence] = d.build()
    return [onnx.SequenceAt(sequence, np.int64(index)) for index in (0, -1)]


@generates(onnx.Optional, dtypes=_ELEMENTS, fits=True)
def optional(d: Draft) -> Results:
    d.lead()
    return onnx.OptionalGetElement.many(d.build()[0])
