"""How to draw the standard kinds of attention, and the ops around them."""

import numpy as np

from .....dialects import onnx
from .....dialects.core.types import Ints
from .....dialects.onnx.types import code_of
from ....draw.draft import Draft, generates
from ..standard import Results

_FLOATS = ("float32", "float32", "float32", "float16")
UPDATE_RULES = ("linear", "gated", "delta")
KEYS, DECAYS, RATES = (-0.5, 0.5), (-1, 0), (0, 1)
"""Bounds that keep the state of linear attention from growing."""


def _divisor(d: Draft, number: int) -> int:
    return d.pick([each for each in (number, 1, 2) if each and number % each == 0])


def _mask(d: Draft, scores: Ints) -> None:
    *rows, keys = scores
    shape = d.pick((rows, [1, 1, rows[2]], rows[2:], rows[1:], [rows[0], 1, rows[2]], [rows[0], 1, 1]))
    d.optional((*shape, keys - (keys > 1 and d.between(0, 5) == 5)), d.pick((d.dtype, np.bool_)))


@generates(onnx.Attention, dtypes=_FLOATS, ranks=(4, 3), fits=True)
def attention(d: Draft) -> Results:
    keys, width = d.sizes(2, 1)
    cache = d.pick(("none", "none", "inside", "outside")) if d.is_free else "none"
    if d.moderate and cache == "inside":  # or onnxruntime may leave out the causal mask
        keys = d.shape[-2]
    if d.rank == 4:
        batch, heads, queries, size = d.shape
        groups = _divisor(d, heads)
        shapes = (batch, heads, queries, width), (batch, groups, keys, width), (batch, groups, keys, size)
    else:
        batch, queries, hidden = d.shape
        heads = d.attribute("q_num_heads", [_divisor(d, hidden)]) or 1
        groups, size = d.attribute("kv_num_heads", [_divisor(d, heads)]) or 1, hidden // heads
        shapes = (batch, queries, heads * width), (batch, keys, groups * width), (batch, keys, groups * size)
    for shape in shapes:
        d.operand(shape)
    before = d.size() if cache == "inside" else 0
    _mask(d, (batch, heads, queries, before + keys))
    for each in (width, size):
        d.operand((batch, groups, before, each)) if cache == "inside" else d.skip()
    if cache == "outside":
        d.operand([batch], np.int64, within=(d.moderate, keys + 1))
    for name, values in {
        "scale": (0.5, 2.0),
        "is_causal": (1, 1),
        "softcap": (None, 1.5),
        "softmax_precision": (None, None, code_of(np.dtype(np.float32))),
    }.items():
        d.attribute(name, (None, None, *values))
    if not d.moderate and d.between(0, 2) == 2:  # as new as opset 25
        for name in ("left_window_size", "right_window_size"):
            d.attribute(name, (None, 0, 1))
    count = {"none": d.pick((1, 1, 1, 4)), "inside": d.pick((3, 4)), "outside": 1}[cache]
    if count == 4:
        # Mode 2 shows masked scores, which in onnxruntime are not -inf.
        d.attribute("qk_matmul_output_mode", (None, 1, 3) if d.moderate else (None, 1, 2, 3))
    return d.build(result=count)


@generates(onnx.preview.FlexAttention, dtypes=_FLOATS, ranks=[4], fits=True)
def flex_attention(d: Draft) -> None:
    (batch, heads, queries, size), keys, width = d.shape, d.size(1), d.size(1)
    d.operand((batch, heads, queries, width))
    groups = _divisor(d, heads)
    for each in (width, size):
        d.operand((batch, groups, keys, each))
    d.attribute("scale", (None, 0.5))
    d.attribute("softmax_precision", (None, code_of(np.dtype(np.float64))))


@generates(onnx.RotaryEmbedding, dtypes=_FLOATS, ranks=(4, 3))
def rotary_embedding(d: Draft) -> None:
    (batch, length), heads, pairs = d.shape[:2], d.size(1), d.size(1)
    is_partial = d.attribute("rotary_embedding_dim", (None, 2 * pairs))
    width = 2 * pairs + (d.pick((0, 2)) if is_partial else 0)
    d.operand((batch, length, heads * width) if d.rank == 3 else (batch, heads, length, width))
    d.attribute("num_heads", [heads] if d.rank == 3 else (None, heads))
    d.attribute("interleaved", (None, 1))
    has_positions = d.flag()
    for _ in ("cos", "sin"):
        d.operand((length + 3, pairs) if has_positions else (batch, length, pairs), within=(-1, 1))
    if has_positions:
        d.operand((batch, length), np.int64, within=(0, length + 3))


@generates(onnx.LinearAttention, dtypes=_FLOATS, ranks=[3])
def linear_attention(d: Draft) -> Results:
    (batch, length, _), (key_size, value_size) = d.shape, d.sizes(2, 1)
    keys = d.attribute("kv_num_heads", (1, 2))
    values = d.attribute("v_num_heads", (None, None, keys, 2 * keys))
    queries, heads = d.attribute("q_num_heads", [keys] if values else (keys, 2 * keys)), values or keys
    update_rule = d.attribute("update_rule", (None, *UPDATE_RULES)) or ""
    d.attribute("scale", (None, 0.5))
    d.attribute("chunk_size", (None, 2))
    d.operand((batch, length, queries * key_size))
    d.operand((batch, length, keys * key_size), within=KEYS)
    d.operand((batch, length, heads * value_size))
    d.optional((batch, heads, key_size, value_size), d.pick((d.dtype, np.float32)))
    decays, rates = (batch, length, d.pick((heads, heads * key_size))), (batch, length, d.pick((heads, 1)))
    d.operand(decays, within=DECAYS) if "gated" in update_rule else d.skip()
    d.operand(rates, within=RATES) if "delta" in update_rule else d.skip()
    return d.build(result=d.between(2, 3))


@generates(onnx.CausalConvWithState, dtypes=_FLOATS, ranks=[3])
def causal_conv_with_state(d: Draft) -> None:
    (batch, _, length), channels, taps = d.shape, d.size(1), d.pick((2, 1, 3, 4, 2, 3))
    d.operand((batch, channels, length))
    d.operand((channels, 1, taps))
    d.optional([channels])
    d.optional((batch, channels, (taps - 1) * (d.attribute("dilation", (None, 2, 3)) or 1)))
    d.attribute("activation", (None, "silu", "swish"))
