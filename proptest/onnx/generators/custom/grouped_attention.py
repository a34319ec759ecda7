"""How to draw GroupQueryAttention, at each kind of step of a decoder."""

import numpy as np

from .....dialects import onnx
from .....dialects.onnx import microsoft
from ....draw.draft import Draft, generates
from ..fusions import NARROW, default_or, filled
from ..layers.quantization import codes
from ..standard import Results
from .attention import POSITIONS, angles, attention_bias
from .quantized import SCALES


def _projections(d: Draft, batch: int, length: int, heads: int, shared: int, width: int, new: int) -> None:
    is_packed = bool(new) and d.flag()
    d.operand((batch, length, (heads + 2 * shared * is_packed) * width))
    for _ in ("key", "value"):
        d.skip() if is_packed else d.operand((batch, new, shared * width))


def _rotary(d: Draft, batch: int, length: int, width: int) -> None:
    if default_or(d, "do_rotary", 1):
        default_or(d, "rotary_interleaved", 1)
        angles(d, 2 * POSITIONS, d.pick((width // 2, 8)))
        d.optional((batch, length), np.int64, within=(0, POSITIONS))
    else:
        for _ in ("cos", "sin", "positions"):
            d.skip()


@generates(microsoft.GroupQueryAttention, dtypes=NARROW, ranks=[3])
def group_query_attention(d: Draft) -> Results:
    (batch, length, _), shared, width = filled(d), d.between(1, 2), d.pick((16, 32))
    heads, step = shared * d.between(1, 3), d.pick(("prompt", "token", "chunk"))
    form = d.pick(("plain", "plain", "plain", "windowed", "counted", "quantized", "borrowed"))
    batch, length = 1 if step == "chunk" and form != "counted" else batch, 1 if step == "token" else length
    before = 0 if step == "prompt" else d.size(1)
    total = before + length
    is_causal = d.attribute("causal", (None, None, 0) if form == "plain" else [None])
    if form == "windowed":
        window = d.attribute("local_window_size", (1, 3))
    else:
        window = default_or(d, "local_window_size", *(1, 3) * bool(is_causal))
    d.set(num_heads=heads, kv_num_heads=shared, sliding_window_cache=1 if form == "windowed" else None)
    for name, value in (("scale", 0.5), ("softcap", 2.0), ("smooth_softmax", 1)):
        default_or(d, name, value)
    _projections(d, batch, length, heads, shared, width, 0 if form == "borrowed" else length)

    capacities = {
        "windowed": (window, window + 2),
        "borrowed": (total, total + 2),
        "counted": [total + length],
    }
    cache = [batch, shared, d.pick(capacities.get(form, (before, before, total + 2))), width]
    bits = d.attribute("kv_cache_bit_width", (8, 4)) if form == "quantized" else 0
    has_past = bool(before) or form != "plain" or d.flag()
    for _ in ("key", "value"):
        if bits:
            codes(d, (*cache[:3], width * bits // 8), np.int8 if bits == 8 else np.uint8)
        else:
            d.operand(cache) if has_past else d.skip()

    # Rows may be shorter than the longest.
    least = {"prompt": 0, "token": 1, "chunk": total - 1}[step] if form == "plain" else total - 1
    d.operand([batch], np.int32, within=(d.pick((total - 1, least)), total))
    d.operand(d.pick(((), [1])), np.int32, within=(total, total + 1))
    _rotary(d, batch, length, width)
    attention_bias(d, batch, heads, length, total)
    d.optional([heads])
    if bits:
        kind = d.attribute("k_quant_type", ("PER_TENSOR", "PER_CHANNEL"))
        d.set(v_quant_type=kind)
        for _ in ("key", "value"):
            d.operand(
                [1] if kind == "PER_TENSOR" else (1, shared, 1, width),
                np.float32,
                within=SCALES if bits == 8 else (0.2, 0.4),
            )
    if form == "counted":
        return _counted(d, batch, length, total)
    results = d.build(result=4 if form == "plain" and default_or(d, "qk_output", 1, 2) else 3)
    if form != "windowed":
        return _resident(results, total) if form == "borrowed" else results
    group = cache[2] - window + 1
    return _resident(results, total + min(cache[2] - total, 0) // group * group)


def _resident(results: Results, rows: int) -> Results:
    """The cache's other rows are unspecified."""
    return [results[0], *(onnx.Slice(cache, [0], [rows], [2]) for cache in results[1:])]


def _counted(d: Draft, batch: int, length: int, total: int) -> Results:
    """With query_seqlens, whose padding has unspecified results."""
    for _ in ("k_scale", "v_scale", "q_norm_weight", "k_norm_weight"):
        d.skip()
    counts = np.array([d.between(1, length) for _ in range(batch)])
    d.constant(counts, np.int32)
    output, *caches = _resident(d.build(result=3), total)
    return [onnx.Where(np.arange(length)[:, None] < counts[:, None, None], output, 0.0), *caches]
