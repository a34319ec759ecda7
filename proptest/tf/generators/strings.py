"""How to draw the ops on strings."""

import math

import numpy as np

from ....dialects import tf
from ....dialects.core.types import kind_of
from ...draw.draft import Draft, generates
from .operands import (
    ANY,
    FLOATS,
    INDICES,
    Results,
    among,
    built,
    data,
    generator,
    integers,
    row_splits,
    signed,
    switch,
    texts,
    typed,
)

_TEXT = [object]
_SEPARATORS = (None, ",", " ", "é-")
_PATTERNS = r"""a (a)(b)? \s+ \w* (.)\b ^. $ .$ (?i)Ab|É [[:punct:]] [^\p{Ll}\d] \pL+ \p{Greek}|\p{Han}
    a*? (?:) .* (?s).* (?m)^ \B \C (?U)(a+) \Q,\E|\x{e9} []a[]|b{2} (?P<n>a)|b{,2} [^a]*
    (a|ab)(,|b,)? \x{fffd}|\xff [\w\s,]*é?.*"""
_REWRITES = ("-", "", r"<\0>", r"\1é", r"\\", "$0")
_ODD_REWRITES = (r"\2\1", r"a\nb", "a\\", r"\9")
_INTEGERS = ["0", "7", "12", "007", "+5", " 3", "4 ", "\t8\n", "2147483647"]
_FLOATS = """-0 1. .5 -2.5e3 1E-2 +.1e+1 0x10 -0X1.8p1 0x.8 inf -Infinity NaN -nan nan(1) 1e39 -1e400 1e-46 1e-400 0.1
    16777217.000000001 1.00000005960464477540 9007199254740993 3.4028235677973366e38 0x1.000001000000001p0"""
_NOT_NUMBERS = [
    "",
    " ",
    "-",
    "+-1",
    "- 1",
    "1_0",
    "1e",
    "0x",
    "1,5",
    "1f",
    "1 2",
    "1\0",
    "-0",
    "1.0",
    "0x-1",
    "٣",
]
_CODE_POINTS = [97, 233, 0x65E5, 0x1F600, 0, 10]
_ODD_CODE_POINTS = [-1, 0xD800, 0xDFFF, 0xFDD0, 0xFEFF, 0xFFFD, 0xFFFE, 0xFFFF, 0x1FFFF, 0x10FFFD, 0x110000]


@generates(tf.StringLower, tf.StringStrip, tf.StringUpper, dtypes=_TEXT, fits=True)
def edit(d: Draft) -> None:
    if d.op is not tf.StringStrip:
        d.attribute("encoding", (None, "utf-8"))
    data(d, d.shape)


@generates(tf.StringLength, dtypes=[np.int32], fits=True)
def length(d: Draft) -> None:
    d.attribute("unit", (None, "UTF8_CHAR"))
    data(d, d.shape, object)


@generates(tf.Substr, dtypes=_TEXT, ranks=range(3), fits=True)
def substring(d: Draft) -> None:
    d.attribute("unit", (None, "UTF8_CHAR"))
    shape, least = d.pick([(), d.shape, d.broadcastable(d.shape)]), d.between(0, 3)
    strings = texts(d, d.pick([d.shape, d.broadcastable(d.shape)]) if shape == d.shape else d.shape)
    d.constant(np.add(strings, np.array("zé日"[:least].encode(), object)), object)
    dtype = d.operand(shape, d.pick(INDICES), (-least, least + 1)).dtype
    d.operand(shape, dtype)


@generates(tf.RegexReplace, tf.StaticRegexReplace, dtypes=_TEXT, fits=True)
@generates(tf.RegexFullMatch, tf.StaticRegexFullMatch, kinds="b", fits=True)
def regex(d: Draft) -> None:
    d.constant(texts(d, d.shape, longest=6 if d.kind == "O" else 2), object)
    given = {"pattern": d.pick(_PATTERNS.split())}
    if d.kind == "O":
        switch(d, "replace_global")
        given["rewrite"] = d.pick(_REWRITES if d.moderate else _REWRITES + _ODD_REWRITES)
    for name, text in given.items():
        if "Static" in d.op.name:
            d.attribute(name, [text])
        else:
            d.constant(text.encode(), object)


@generates(tf.StringSplit, tf.StringSplitV2, dtypes=[np.int64])
def split(d: Draft) -> Results:
    if d.op is tf.StringSplit:
        switch(d, "skip_empty")
    else:
        d.attribute("maxsplit", (None, 1, 2, 0, 3))
    pieces = d.pick([[b"a", b" ", b",", b"b"], []])
    d.constant(texts(d, (d.size() * 2,), pieces), object)
    d.constant(d.pick((",", "", " ", ", ", "", ",,", "é", "ab", "a-c", "^a", "\0")).encode(), object)
    return d.build(result=[typed((None, 2), np.int64), typed([None], object), typed([2], np.int64)])


@generates(tf.StringJoin, dtypes=_TEXT, fits=True)
def join(d: Draft) -> None:
    d.attribute("separator", _SEPARATORS)
    shapes = [d.pick((d.shape, ())) for _ in range(d.pick((1, 2, 0)))]
    shapes.insert(d.between(0, len(shapes)), d.shape)
    for shape in shapes:
        data(d, shape)


@generates(tf.ReduceJoin, dtypes=_TEXT)
def reduce_join(d: Draft) -> Results:
    d.attribute("separator", _SEPARATORS)
    data(d, d.shape)
    axes, keeps = d.permutation(d.rank)[: d.between(min(d.rank, d.moderate), d.rank)], switch(d, "keep_dims")
    listed = [signed(d, axis, d.rank) for axis in axes]
    d.constant(listed[0] if len(axes) == 1 and d.flag() else listed, np.int32)
    return built(d, [1 if axis in axes else n for axis, n in enumerate(d.shape) if keeps or axis not in axes])


@generates(tf.UnsortedSegmentJoin, dtypes=_TEXT, ranks=range(1, 3), fits=True)
def segment_join(d: Draft) -> Results:
    d.attribute("separator", _SEPARATORS)
    outer = d.sizes(d.pick((1, 2))) if d.shape[0] else (0,)
    data(d, outer + d.shape[1:])
    d.operand(outer, d.pick(INDICES), (0, d.shape[0]))
    integers(d, d.shape[0])
    return built(d)


@generates(tf.StringFormat, dtypes=_TEXT, ranks=range(4))
def format_(d: Draft) -> Results:
    mark, count = d.attribute("placeholder", (None, "{}")), d.pick((1, 2, 1, 0))
    d.attribute("summarize", (None, 1, -1, 2, 0))
    d.set(strtemplate="é%d<" + " and ".join([str(mark)] * count) + ">")
    for shape in [d.shape, (d.pick((7, 6, 2)),)][:count]:
        data(d, shape, d.any_dtype("biufO"))
    return built(d, ())


@generates(tf.AsString, dtypes=_TEXT, fits=True)
def as_string(d: Draft) -> None:
    if kind_of(data(d, d.shape, d.any_dtype(ANY)).dtype) in "fc":
        d.attribute("precision", (None, 2, 0, 12))
        d.set(**d.pick([{}, {"scientific": True}, {"shortest": True}]))
    d.attribute("width", (None, 6, 14, 1, 0))
    d.attribute("fill", (None, "0", " ", "+", "-", "#"))


@generates(tf.StringToNumber, dtypes=[*FLOATS, *INDICES, np.uint32, np.uint64], fits=True)
def to_number(d: Draft) -> Results:
    options = _INTEGERS + ["-3", "-2147483648"] * (d.kind != "u")
    if d.kind == "f":
        options += _FLOATS.split()
    else:
        options += map(str, (np.iinfo(d.dtype).min, np.iinfo(d.dtype).max))
    if not d.moderate and math.prod(d.shape) < 3:
        options += _NOT_NUMBERS
    among(d, d.shape, np.array([text.encode() for text in options], object))
    return built(d)


@generates(
    tf.StringToHashBucketFast, tf.StringToHashBucketStrong, dtypes=[np.int64], ranks=range(3), fits=True
)
def hash_bucket(d: Draft) -> None:
    d.attribute("num_buckets", (10, 2**61 - 1, 1, 2**63 - 1))
    if d.op is tf.StringToHashBucketStrong:
        d.attribute("key", ([1, 2], [3, 2**62], [-1, -(2**63)]))
    d.constant(texts(d, d.shape, longest=d.pick((6, 40, 200))), object)


@generates(tf.StringNGrams, dtypes=_TEXT)
def ngrams(d: Draft) -> Results:
    splits = row_splits(d, d.size())
    d.set(
        separator=d.pick(("_", "")),
        left_pad=d.pick(("<", "")),
        right_pad=">",
        preserve_short_sequences=d.flag(),
    )
    widths = d.attribute("ngram_widths", ([2], [1, 2, 3], [4, 3], [7], []))
    d.attribute("pad_width", (0, 1, 2, -1)[: 3 + bool(widths)])
    data(d, [splits[-1]])
    return d.build(result=[typed([None], object), typed(splits.shape, integers(d, splits))])


def _on_errors(d: Draft) -> None:
    d.attribute("errors", (None, "ignore", "replace", "strict"))
    d.attribute("replacement_char", (None, 63, 0x1F600, 0))


@generates(tf.UnicodeDecode, dtypes=INDICES, ranks=range(3))
def decode(d: Draft) -> Results:
    _on_errors(d)
    switch(d, "replace_control_characters")
    encoding = d.attribute(
        "input_encoding", ("UTF-8", "utf8", "UTF-8", "UTF-16-BE", "UTF-16LE", "UTF-32-BE", "latin1")
    )
    characters = [text.encode(encoding, "ignore") for text in "aé日😀\n\0\ufeff"]
    odd = [b"\xd8\x00", b"\x00\xdc", b"\x11", b"\0\0\xd8\0"] * (not d.moderate)
    d.constant(texts(d, d.shape, [] if "8" in encoding else characters + odd), object)
    return d.build(result=[typed([math.prod(d.shape) + 1], d.dtype), typed([None], np.int32)])


@generates(tf.UnicodeEncode, dtypes=_TEXT, ranks=[1], fits=True)
def encode(d: Draft) -> Results:
    _on_errors(d)
    d.attribute("output_encoding", ("UTF-8", "UTF-16-BE", "UTF-32-BE"))
    splits, options = row_splits(d, d.shape[0]), _CODE_POINTS + _ODD_CODE_POINTS * (not d.moderate)
    d.constant(generator(d).choice(options, splits[-1]), np.int32)
    integers(d, splits)
    return built(d)
