"""Transformer layers as exporters spell them, with named dynamic axes. The search seldom draws one whole."""

import numpy as np
import onnx as protos
from hypothesis import strategies as st

from passwright.dialects import build_module, constant, onnx, tensor
from passwright.formats.onnx import from_proto, to_proto

HEADS, SIZE = 2, 4
WIDTH = HEADS * SIZE
MASKS = ("none", "bias", "keys", "flags", "causal", "filled", "blank rows")


class Layer:
    """Each keyword is one way in which real layers differ."""

    def __init__(
        self,
        seed=0,
        dtype=np.float32,
        mask="none",
        groups=HEADS,
        cache=False,
        rotary=False,
        embeds=0,
        flat=False,
    ):
        self.rng, self.dtype = np.random.default_rng(seed), np.dtype(dtype)
        self.mask, self.groups, self.cache, self.rotary, self.embeds = mask, groups, cache, rotary, embeds
        self.flat = flat
        keys, past = "t" if cache else "s", (("b", groups, "p", SIZE), dtype)
        self.ports = {"x": (("b", "s"), np.int64) if embeds else (("b", "s", WIDTH), dtype)}
        self.ports |= {"kinds": (("b", "s"), np.int64)} if embeds == 3 else {}
        self.ports |= {"past_k": past, "past_v": past} if cache else {}
        self.ports |= {"angles": (("b", "s", SIZE // 2), dtype)} if rotary else {}
        if mask in ("bias", "keys", "flags"):
            shape = ("b", 1, "s", keys) if mask == "bias" else ("b", keys)
            self.ports["mask"] = shape, {"bias": dtype, "keys": np.int64, "flags": np.bool_}[mask]
        elif mask == "blank rows":
            self.ports["mask"] = ("b", 1, 1, keys), np.bool_

    def weights(self, *shape):
        return constant(self.rng.standard_normal(shape) / 3, self.dtype)

    def number(self, value):
        return constant(value, self.dtype)

    def embedded(self, ids, kinds):
        length = onnx.Gather(onnx.Shape(ids), [1])
        total = onnx.Gather(self.weights(5, WIDTH), ids)
        total = total if kinds is None else total + onnx.Gather(self.weights(5, WIDTH), kinds)
        total += onnx.Gather(self.weights(9, WIDTH), onnx.Slice(np.arange(9)[None], [0], length, [1]))
        return onnx.LayerNormalization(total, self.weights(WIDTH), self.weights(WIDTH)), total

    def heads(self, x, count):
        weights = self.weights(WIDTH, count * SIZE)
        if self.flat:
            rows = onnx.Gemm(onnx.Reshape(x, [-1, WIDTH]), weights)
            projected = onnx.Reshape(rows, onnx.Concat(onnx.Shape(x, end=2), [count * SIZE], axis=0))
        else:
            projected = x @ weights
        projected = projected + self.weights(count * SIZE) if self.rng.random() < 0.7 else projected
        target = onnx.Concat(onnx.Shape(projected, end=2), [count, SIZE], axis=0)
        return onnx.Transpose(onnx.Reshape(projected, target), perm=[0, 2, 1, 3])

    def turned(self, x, angles):
        both = onnx.Concat(angles, angles, axis=-1)
        cos, sin = (onnx.Unsqueeze(op(both), [1]) for op in (onnx.Cos, onnx.Sin))
        halves = -onnx.Slice(x, [SIZE // 2], [99], [3]), onnx.Slice(x, [0], [SIZE // 2], [3])
        return x * cos + onnx.Concat(*halves, axis=-1) * sin

    def repeated(self, x, batch, length):
        wide = onnx.Concat(batch, [self.groups, HEADS // self.groups], length, [SIZE], axis=0)
        return onnx.Reshape(
            onnx.Expand(onnx.Unsqueeze(x, [2]), wide),
            onnx.Concat(batch, [HEADS], length, [SIZE], axis=0),
            allowzero=1,
        )

    def transposed(self, x):
        if not self.flat:
            return onnx.Transpose(x, perm=[0, 1, 3, 2])
        batch, length = onnx.Shape(x, end=2), onnx.Shape(x, start=2, end=3)
        stack = onnx.Reshape(
            x, onnx.Concat(onnx.Shape(x, end=1) * HEADS, length, [SIZE], axis=0), allowzero=1
        )
        turned = onnx.Transpose(stack, perm=[0, 2, 1])
        return onnx.Reshape(turned, onnx.Concat(batch, [SIZE], length, axis=0), allowzero=1)

    def masked(self, scores, mask, queries, keys):
        lowest = (
            -100
            if self.dtype == np.float16
            else float(np.finfo(np.float32).min) / (1 + (self.dtype != np.float32))
        )
        square = onnx.Concat(queries, keys, axis=0)
        match self.mask:
            case "bias":
                return scores + mask
            case "keys":
                return scores + (1 - onnx.Cast(onnx.Unsqueeze(mask, [1, 2]), to=self.dtype)) * lowest
            case "flags":
                return scores + onnx.Where(onnx.Unsqueeze(mask, [1, 2]), self.number(0), self.number(lowest))
            case "causal":
                return scores + onnx.Trilu(onnx.Expand(self.number(-np.inf), square), np.int64(1))
            case "filled":
                return onnx.Where(onnx.Trilu(onnx.Expand(constant(True), square), upper=0), scores, -np.inf)
            case "blank rows":
                return scores + onnx.Where(mask, self.number(0), self.number(-np.inf))
        return scores

    def body(self, x, kinds=None, past_k=None, past_v=None, angles=None, mask=None):
        x, total = self.embedded(x, kinds) if self.embeds else (x, x)
        q, k, v = (self.heads(x, count) for count in (HEADS, self.groups, self.groups))
        batch, queries = (onnx.Shape(x, start=axis, end=axis + 1) for axis in (0, 1))
        keys = queries + onnx.Shape(past_k, start=2, end=3) if self.cache else queries
        if self.cache and mask is not None:
            mask = onnx.Reshape(mask, onnx.Concat(onnx.Shape(mask, end=-1), keys, axis=0), allowzero=1)
        q, k = (self.turned(q, angles), self.turned(k, angles)) if self.rotary else (q, k)
        present = [onnx.Concat(old, new, axis=2) for old, new in ((past_k, k), (past_v, v)) if self.cache]
        k, v = present or (k, v)
        k, v = (self.repeated(each, batch, keys) if self.groups < HEADS else each for each in (k, v))
        weights = onnx.Softmax(self.masked(q @ self.transposed(k) * 0.5, mask, queries, keys))
        weights = onnx.Where(onnx.IsNaN(weights), 0, weights) if self.mask == "blank rows" else weights
        y = onnx.Reshape(onnx.Transpose(weights @ v, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
        return [y + total if self.embeds == 2 else y, *present]

    def proto(self):
        types = [
            tensor([n if isinstance(n, int) else None for n in dims], t) for dims, t in self.ports.values()
        ]
        made = to_proto(
            build_module(types, lambda *xs: self.body(**dict(zip(self.ports, xs))), onnx.VOCABULARY)
        )
        for port, (dims, _) in zip(made.graph.input, self.ports.values()):
            for axis, name in zip(port.type.tensor_type.shape.dim, dims):
                if isinstance(name, str):
                    axis.dim_param = name
        protos.checker.check_model(made)
        return made

    def inputs(self, b=2, s=3, p=2):
        def drawn(name, dims, dtype):
            shape = [{"b": b, "s": s, "p": p, "t": s + p}.get(n, n) for n in dims]
            if np.dtype(dtype).kind not in "bi":
                return self.rng.standard_normal(shape).astype(dtype)
            return self.rng.integers(*((0, 2) if name == "mask" else (-5, 5)), shape).astype(dtype)

        return [drawn(name, *port) for name, port in self.ports.items()]


def layers(before, **fixed):
    """For `check_pass`. `before` is a function that gets each module as far as the rule on trial needs it."""

    def made(seed, sizes, options):
        module = from_proto((layer := Layer(seed, **options)).proto())
        before(module)
        return module, layer.inputs(*sizes)

    options = {
        "dtype": st.sampled_from([np.float32, np.float32, np.float16]),
        "mask": st.sampled_from(MASKS[:5]),
        "groups": st.sampled_from([HEADS, 1]),
        "cache": st.booleans(),
        "rotary": st.booleans(),
    } | {name: st.sampled_from(values) for name, values in fixed.items()}
    sizes = st.tuples(st.integers(1, 3), st.integers(1, 4), st.integers(0, 3))
    return st.builds(made, st.integers(0, 999), sizes, st.fixed_dictionaries(options))
