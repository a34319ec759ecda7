"""The ways to choose tokens: the best one, a random one, or the best beams."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .....dialects.core.types import Array
from ..values import expect
from .decoders import Decoder
from .scores import log_softmax, processed

_Given = Mapping[str, Any]
_MODULUS = 2**31 - 1
_SPARE_BEAM = -1e9
"""The score that all beams but one start with, so that the first step does not choose one token for all."""


def _logits(decoder: Decoder, sequences: Array, sources: Array | None, given: _Given) -> Array:
    """A graph may pad its vocabulary."""
    return decoder.logits(sequences, sources)[:, : given["vocab_size"] if given["vocab_size"] > 0 else None]


def one_by_one(decoder: Decoder, choose: Callable[[Array], Array], given: _Given) -> Array:
    """The token that ends a sequence is not kept."""
    sequences, sources, pad = decoder.prompt, None, given["pad_token_id"]
    has_ended = np.zeros(len(sequences), bool)
    while sequences.shape[1] < given["max_length"] and not has_ended.all():
        tokens = choose(
            processed(_logits(decoder, sequences, sources, given), sequences, sources is None, given)
        )
        has_ended |= tokens == given["eos_token_id"]
        sequences = np.column_stack([sequences, np.where(has_ended, pad, tokens).astype(np.int32)])
        sources = np.arange(len(sequences))
    return np.pad(sequences, [(0, 0), (0, given["max_length"] - sequences.shape[1])], constant_values=pad)


def _uniforms(seed: int) -> Iterator[float]:
    """Those of onnxruntime on Linux: Park and Miller's generator, with two draws for each."""
    state = seed % _MODULUS or 1
    while True:
        low = state * 16807 % _MODULUS
        state = low * 16807 % _MODULUS
        yield (low - 1 + (state - 1) * (_MODULUS - 1)) / (_MODULUS - 1) ** 2


def _outside_the_nucleus(scores: Array, given: _Given) -> Array:
    order = np.argsort(-scores if given["custom"] else scores, kind="stable")
    shares = np.exp(log_softmax(scores[order])).cumsum()
    if given["custom"]:
        return order[1:][shares[:-1] > given["top_p"]]
    count = max(len(scores) - given["min_tokens_to_keep"], 1)
    return order[:count][shares[:count] <= 1 - np.float32(given["top_p"])]


def sampler(given: _Given) -> Callable[[Array], Array]:
    uniforms = _uniforms(given.get("seed", 0))

    def draw(scores: Array) -> int:
        scores[_outside_the_nucleus(scores, given)] = given["filter_value"]
        totals = np.cumsum(np.exp(np.asarray(scores, np.float64) - float(scores.max())))
        return int(np.searchsorted(totals, next(uniforms) * float(totals[-1]), "right"))

    return lambda scores: np.array([draw(row) for row in scores])


class _Finished:
    """The best sequences that have ended, for one prompt."""

    def __init__(self, given: _Given) -> None:
        self.best: list[tuple[np.float32, Array]] = []
        self.is_done, self._given = False, given

    def score(self, total: float, length: int) -> np.float32:
        return np.float32(total / length ** self._given.get("length_penalty", 1.0))

    def add(self, total: float, tokens: Array) -> None:
        self.best.append((self.score(total, len(tokens)), tokens))
        self.best = sorted(self.best, key=lambda each: -each[0])[: self._given["num_beams"]]

    def settle(self, highest_total: float, length: int) -> None:
        if len(self.best) == self._given["num_beams"]:
            self.is_done = self._given["early_stopping"] or self.best[-1][0] >= self.score(
                highest_total, length
            )


def _highest(scores: Array, count: int) -> Array:
    """The places of the highest, and of equals the first."""
    near = np.flatnonzero(~(scores < np.partition(scores, -count)[-count]))
    return near[np.argsort(-scores[near], kind="stable")[:count]]


def by_beams(decoder: Decoder, given: _Given, keeps_scores: bool) -> list[Array]:
    """The best sequences, their scores, and those of every token at every step."""
    sequences, sources, beams, longest = decoder.prompt, None, int(given["num_beams"]), given["max_length"]
    finished = [_Finished(given) for _ in range(len(sequences) // beams)]
    totals = np.where(np.arange(len(sequences)) % beams, _SPARE_BEAM, 0).astype(np.float32)
    history: list[Array] = []
    while (length := sequences.shape[1]) < longest and not all(each.is_done for each in finished):
        logits = log_softmax(_logits(decoder, sequences, sources, given).astype(np.float32))
        scores, vocabulary = (
            processed(logits, sequences, sources is None, given) + totals[:, None],
            logits.shape[1],
        )
        expect(vocabulary > 1, "its vocabulary has one token")
        history += [scores.reshape(-1, beams, vocabulary)] * keeps_scores
        by_prompt = scores.reshape(len(finished), -1)
        places = np.stack([_highest(each, 2 * beams) for each in by_prompt])
        highest = np.take_along_axis(by_prompt, places, 1)
        rows, words = divmod(places + np.arange(len(finished))[:, None] * by_prompt.shape[1], vocabulary)
        sources, tokens = (np.full(len(sequences), each, np.int32) for each in (0, given["pad_token_id"]))
        totals = np.zeros_like(totals)
        for index, each in enumerate(finished):
            if each.is_done:
                continue
            own, ends = slice(index * beams, (index + 1) * beams), words[index] == given["eos_token_id"]
            for rank in np.flatnonzero(ends[:beams]):
                each.add(float(highest[index, rank]), sequences[rows[index, rank]])
            kept = index, np.flatnonzero(~ends)[:beams]
            sources[own], tokens[own], totals[own] = rows[kept], words[kept], highest[kept]
            # onnxruntime looks at these candidates, which after the first prompt are partly another's.
            each.settle(float(highest.ravel()[own.start : own.start + 2 * beams].max()), length)
        sequences = np.column_stack([sequences[sources], tokens])
    for row in range(len(sequences)):
        if not finished[row // beams].is_done:
            finished[row // beams].add(float(totals[row]), sequences[row])
    best = [each.best[: given["num_return_sequences"]] for each in finished]
    padded = [
        [np.pad(x, (0, longest - len(x)), constant_values=given["pad_token_id"]) for _, x in own]
        for own in best
    ]
    history += [np.zeros_like(each) for each in history[:1]] * (
        longest - decoder.prompt.shape[1] - len(history)
    )
    return [
        np.array(padded, np.int32),
        np.array([[score for score, _ in own] for own in best]),
        np.array(history),
    ]
