"""What GPT-2, T5 and Whisper are fed at each step. Their graphs' inputs are told apart by type and position."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .....dialects.core.types import Array, Type
from ..values import expect


@dataclass
class Subgraph:
    inputs: Sequence[Type]
    run: Callable[[Sequence[Array]], list[Array]]

    def __call__(self, *inputs: Array) -> list[Array]:
        expect(
            len(inputs) == len(self.inputs), f"a subgraph takes {len(self.inputs)} inputs, not {len(inputs)}"
        )
        for x, type in zip(inputs, self.inputs):
            fits = x.dtype == type.dtype and type.admits(x.shape)
            expect(fits, f"a subgraph takes {type}, and would get {x.dtype}{list(x.shape)}")
        return self.run(inputs)


class Decoder(Protocol):
    prompt: Array
    """The tokens that each beam starts with."""

    def logits(self, sequences: Array, sources: Array | None) -> Array:
        """For the token after each sequence. After the first step, `sources` are the rows that those continue."""
        ...


def _empty_cache(type: Type, rows: int) -> Array:
    """Its last axes are the batch, the heads, the tokens and a head's size."""
    dims = list(type.dims or ())
    expect(
        len(dims) >= 4 and dims[-3] and dims[-1],
        f"a cache of type {type} needs a number of heads, and their size",
    )
    return np.zeros((*[2] * (len(dims) - 4), rows, dims[-3] or 0, 0, dims[-1] or 0), type.dtype)


class _Cache:
    """Keys and values. If the graph takes their length too, it wants buffers of the full length."""

    def __init__(self, graph: Subgraph, beams: int, longest: int) -> None:
        last = max((i for i, type in enumerate(graph.inputs) if type.kind == "f"), default=0)
        self.counts, self.beams, self.longest = len(graph.inputs) - 1 - last, beams, longest
        self.parts: list[Array] = []

    def fed(self, sources: Array | None) -> list[Array]:
        is_moved = sources is not None and self.beams > 1
        parts = [x.take(sources, -4) if sources is not None and is_moved else x for x in self.parts]
        spare = (self.longest - x.shape[-2] if self.counts else 0 for x in parts)
        return [
            np.pad(x, [*[(0, 0)] * (x.ndim - 2), (0, n), (0, 0)]) if n else x for x, n in zip(parts, spare)
        ]

    def bookkeeping(self, rows: int, length: int) -> list[Array]:
        """The beams' caches are moved here, so each beam reads only its own."""
        own = (
            np.indices((rows // self.beams, self.beams, self.longest), np.int32)[1]
            if self.counts > 2
            else None
        )
        numbers = [np.array([number], np.int32) for number in (length, self.beams)]
        return numbers[: self.counts] if own is None else [*numbers, own]


class DecoderOnly:
    def __init__(
        self,
        graphs: Mapping[str, Subgraph],
        ids: Array,
        mask: Array | None,
        pad: int,
        beams: int,
        longest: int,
    ) -> None:
        self.decoder, self.first = graphs["decoder"], graphs.get("init_decoder", graphs["decoder"])
        self.prompt = ids.repeat(beams, 0)
        self.is_token = self.prompt != pad
        self.mask = self.is_token.astype(np.int32) if mask is None else mask.repeat(beams, 0)
        self.cache = _Cache(self.decoder, beams, longest)
        self.cache.parts = [_empty_cache(t, len(self.prompt)) for t in self.first.inputs[3:] if t.kind == "f"]

    def logits(self, sequences: Array, sources: Array | None) -> Array:
        added = sequences.shape[1] - self.prompt.shape[1]
        if added:
            graph, ids, positions = (
                self.decoder,
                sequences[:, -1:],
                self.is_token.sum(1, keepdims=True) + added - 1,
            )
        else:
            graph, ids, positions = self.first, sequences, (self.is_token.cumsum(1) - 1) * self.is_token
        mask = np.pad(self.mask, [(0, 0), (0, added)], constant_values=1)
        counts = self.cache.bookkeeping(len(ids), sequences.shape[1] - ids.shape[1])[
            : len(graph.inputs) - 3 - len(self.cache.parts)
        ]
        logits, *self.cache.parts = graph(
            ids, positions.astype(np.int32), mask, *self.cache.fed(sources), *counts
        )
        return logits[:, -1]


class EncoderDecoder:
    def __init__(
        self,
        graphs: Mapping[str, Subgraph],
        encoded: Sequence[Array],
        prompt: Array,
        beams: int,
        longest: int,
    ) -> None:
        """`encoded` are the encoder's own inputs: T5's tokens and their mask, or Whisper's features."""
        expect("encoder" in graphs, "it needs an encoder")
        encoder, self.decoder, self.prompt = graphs["encoder"], graphs["decoder"], prompt.repeat(beams, 0)
        results = [x.repeat(beams, 0) for x in encoder(*[*encoded, prompt][: len(encoder.inputs)])]
        self.cache = _Cache(self.decoder, beams, longest)
        wanted = self.decoder.inputs[1 : len(self.decoder.inputs) - self.cache.counts]
        caches = [type for type in wanted if len(type.dims or ()) == 4]
        own = len(caches) // 2
        expect(own and len(results) >= own, "the encoder does not give the caches that the decoder takes")
        # An encoder gives only what the decoder attends to, or also takes the decoder's first step.
        self.first, self.crossed = results[0] if results[0].ndim == 3 else None, results[-own:]
        is_started = self.first is not None
        self.cache.parts = (
            results[-2 * own : -own]
            if is_started
            else [_empty_cache(t, len(self.prompt)) for t in caches[:own]]
        )
        numbers = sum(type.kind == "i" for type in wanted)
        self.context = [x.repeat(beams, 0) for x in encoded[len(encoded) - numbers :]]
        self.context += results[1:2] * (len(wanted) - numbers - len(caches))

    def logits(self, sequences: Array, sources: Array | None) -> Array:
        if sources is None and self.first is not None:
            return self.first[:, -1]
        takes_one = (self.decoder.inputs[0].dims or ())[1:] == (1,)
        ids, own = sequences[:, -1:] if takes_one else sequences, self.cache.fed(sources)
        counts = self.cache.bookkeeping(len(ids), sequences.shape[1] - 1)
        logits, *results = self.decoder(ids, *self.context, *own, *self.crossed, *counts)
        self.cache.parts = results[: len(own)]
        return logits[:, -1]
