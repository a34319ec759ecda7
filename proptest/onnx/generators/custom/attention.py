"""How to draw onnxruntime's attention, and the embeddings that feed it."""

import numpy as np

from .....dialects.core.builder import Value
from .....dialects.onnx import microsoft
from ....draw.draft import Draft, generates
from ....draw.shapes import parts
from ..fusions import NARROW, SINGLE, default_or, filled
from ..layers.quantization import codes, weights_for
from ..standard import Results
from .quantized import SCALES

POSITIONS = 16


def _mask(d: Draft, batch: int, queries: int, keys: int, has_starts: bool = True) -> None:
    """Each query sees its first key, since a row that is masked whole is all rounding error."""
    if not keys or not d.has_operand():
        d.skip()
        return
    rng = np.random.default_rng(d.between(0, 255))
    match d.pick(("keys", "lengths", "pairs", *["bounds"] * has_starts)):
        case "lengths":
            d.operand([batch], np.int32, within=(1, keys + 1))
        case "bounds":
            starts = rng.integers(keys, size=batch)
            d.constant([*rng.integers(starts + 1, keys + 1), *starts], np.int32)
        case form:
            shape = (batch, keys) if form == "keys" else (batch, queries, keys)
            d.constant(rng.integers(2, size=shape) | (np.arange(keys) == 0), np.int32)


def _options(d: Draft, heads: int) -> None:
    d.set(num_heads=heads)
    default_or(d, "scale", 0.5)
    d.attribute("mask_filter_value", (None, None, -2.0))


def attention_bias(d: Draft, batch: int, heads: int, queries: int, keys: int) -> Value | None:
    return d.optional((d.pick((batch, 1)), d.pick((heads, 1)), queries, keys))


@generates(microsoft.Attention, microsoft.QAttention, dtypes=SINGLE, ranks=[3])
def attention(d: Draft) -> Results:
    (batch, length, _), features, heads, width = (
        filled(d, 2),
        d.between(1, 4),
        d.between(1, 3),
        d.between(1, 4),
    )
    before, hidden = d.pick((0, 0, d.size(1))), heads * width
    past = (2, batch, heads, before, width)
    _options(d, heads)
    is_causal = default_or(d, "unidirectional", 1)
    if d.op is microsoft.QAttention:
        codes(d, (batch, length, features), np.uint8)
        dtype, columns = weights_for(d, np.uint8), d.pick(((), [3 * hidden]))
        codes(d, (features, 3 * hidden), dtype, narrow=True)
        d.operand([3 * hidden])
        d.operand((), within=(0.002, 0.01))
        d.operand(columns, within=SCALES)
        _mask(d, batch, length, before + length, not is_causal)
        codes(d, (), np.uint8, optional=True)
        codes(d, columns, dtype, narrow=True, optional=True)
        d.operand(past) if before else d.skip()
    else:
        last = hidden if before else d.pick((hidden, 2 * heads))
        d.attribute("qkv_hidden_sizes", [None] * (last == hidden) + [[hidden, hidden, last]])
        d.operand((batch, length, features))
        d.operand((features, 2 * hidden + last))
        d.operand([2 * hidden + last])
        _mask(d, batch, length, before + length, not is_causal)
        if before:
            d.operand(past)
        else:
            d.skip()
            attention_bias(d, batch, heads, length, length)
        if last != hidden:
            return d.build()
    return d.build(result=2 if before else d.pick((1, 2)))


@generates(microsoft.MultiHeadAttention, dtypes=NARROW, ranks=[3])
def multi_head_attention(d: Draft) -> Results:
    (batch, length, _), heads, width = filled(d, 2), d.between(1, 3), d.between(1, 4)
    form = d.pick(("self", "cross", "cached", "projected"))
    keys = d.size(1) if form in ("cross", "projected") else length
    before, value_width = (
        d.size(1) if form == "cached" else 0,
        d.pick((width, 2)) if form == "cross" else width,
    )
    _options(d, heads)
    default_or(d, "unidirectional", 1)
    d.operand((batch, length, heads * width))
    for each in (width, value_width):
        d.operand((batch, heads, keys, each) if form == "projected" else (batch, keys, heads * each))
    d.optional([heads * (2 * width + value_width)])
    _mask(d, batch, length, before + keys, has_starts=False)
    attention_bias(d, batch, heads, length, before + keys)
    for _ in range(2 * bool(before)):
        d.operand((batch, heads, before, width))
    return d.build(result=d.pick((3, 4)) if before else d.pick((1, 3, 4)) if form == "self" else 1)


def angles(d: Draft, rows: int, pairs: int) -> None:
    for _ in ("cos", "sin"):
        d.operand((rows, pairs), within=(-1, 1))


@generates(microsoft.RotaryEmbedding, microsoft.MRotaryEmbedding, dtypes=NARROW, ranks=(3, 4))
def rotary_embedding(d: Draft) -> None:
    (batch, length), heads, pairs = filled(d, 2)[:2], d.between(1, 3), d.between(1, 6)
    is_partial = default_or(d, "rotary_embedding_dim", 2 * pairs)
    width = 2 * pairs + (d.pick((0, 2)) if is_partial else 0)
    d.attribute("num_heads", [heads] if is_partial or d.op is microsoft.MRotaryEmbedding else (None, heads))
    default_or(d, "interleaved", 1)
    default_or(d, "scale", 2.0)
    default_or(d, "is_packed_batching", 1)
    d.operand((batch, length, heads * width) if d.rank == 3 else (batch, heads, length, width))
    if d.op is microsoft.MRotaryEmbedding:
        d.operand((3, batch, length), np.int64, within=(0, POSITIONS))
        d.set(mrope_section=[*parts(d, pairs), 0, 0][:3])
        default_or(d, "mrope_layout", 1)
    else:
        d.operand(d.pick(((batch, length), [1])), np.int64, within=(0, POSITIONS))
    angles(d, POSITIONS + length, pairs)


@generates(microsoft.EmbedLayerNormalization, microsoft.QEmbedLayerNormalization, dtypes=SINGLE, ranks=[3])
def embed_layer_normalization(d: Draft) -> Results:
    (batch, length, _), hidden, has_segments = filled(d, 2), d.between(2, 6), d.flag()
    is_quantized = d.op is microsoft.QEmbedLayerNormalization
    d.operand((batch, length), np.int32, within=(0, 5))
    d.operand((batch, length), np.int32, within=(0, 2)) if has_segments else d.skip()
    tables = [(5, hidden), (length + 2, hidden), (2, hidden) if has_segments else None, [hidden], [hidden]]
    dtype = d.pick((np.uint8, np.int8))
    for shape in tables:
        d.skip() if shape is None else codes(d, shape, dtype) if is_quantized else d.operand(shape)
    d.optional((batch, length), np.int32, within=(0, 2))
    default_or(d, "epsilon", 0.1)
    if not is_quantized:
        d.optional((d.pick((batch, 1)), length), np.int32, within=(0, length + 2))
        default_or(d, "mask_index_type", 1)
        return d.build(result=d.between(2, 3))
    for shape in tables:
        d.skip() if shape is None else d.operand((), within=SCALES)
    for shape in tables:
        d.skip() if shape is None else codes(d, (), dtype)
    return d.build()


@generates(microsoft.WordConvEmbedding, dtypes=SINGLE, ranks=[2])
def word_conv_embedding(d: Draft) -> None:
    (words, filters), width, window = filled(d), d.between(1, 3), d.between(1, 3)
    rng, letters = np.random.default_rng(d.between(0, 255)), window + d.between(0, 3)
    is_letter = np.arange(letters) < rng.integers(1, letters + 1, size=(words, 1))
    d.constant(rng.integers(1, 5, (words, letters)) * is_letter, np.int32)
    for shape in ((filters, 1, window, width), [filters], (5, width)):
        d.operand(shape)
    for name, value in (
        ("conv_window_size", window),
        ("char_embedding_size", width),
        ("embedding_size", filters),
    ):
        default_or(d, name, value)


@generates(microsoft.DecoderMaskedMultiHeadAttention, dtypes=SINGLE, ranks=[3])
def decoder_attention(d: Draft) -> Results:
    beams, heads, width, before = d.between(1, 3), d.between(1, 3), d.between(1, 4), d.between(0, 3)
    prompts, capacity = d.between(1, 2), before + d.between(1, 3)
    rows, is_cross = prompts * beams, d.between(0, 3) == 3
    _options(d, heads)
    d.operand((rows, 1, heads * width))
    for _ in ("key", "value"):
        d.operand((rows, heads, before + 1, width) if is_cross else (rows, 1, heads * width))
    d.constant(
        np.arange(rows * (before + 1)).reshape(rows, -1) % (before + 1) != 1, np.int32
    ) if d.flag() else d.skip()
    if is_cross:
        return d.build()
    # onnxruntime misplaces a bias for each row, unless it is for each head too and there is one beam.
    d.optional((*d.pick([(1, 1), (1, heads), *[(rows, heads)] * (beams == 1)]), 1, before + 1))
    for _ in ("key", "value"):
        d.operand((rows, heads, capacity, width))
    d.constant([before], np.int32)
    d.constant([beams], np.int32)
    d.operand((prompts, beams, capacity), np.int32, within=(0, beams))
    d.optional([3 * heads * width])
    d.set(past_present_share_buffer=1)
    return d.build(result=3 + (default_or(d, "output_qk", 1) or 0))
