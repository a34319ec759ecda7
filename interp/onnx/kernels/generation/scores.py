"""What happens to the scores of the next token before one is chosen."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .....dialects.core.types import Array
from ..values import expect

_LOWEST = np.finfo(np.float32).min
_LATEST_FIRST_TIMESTAMP = 50


def log_softmax(x: Array) -> Array:
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _ban_repeats(scores: Array, tokens: list[int], length: int) -> None:
    ending = tokens[len(tokens) - length + 1 :]
    ends = range(length - 1, len(tokens))
    scores[[tokens[end] for end in ends if tokens[end - length + 1 : end] == ending]] = _LOWEST


def _keep_timestamps_in_order(scores: Array, tokens: list[int], given: Mapping[str, Any]) -> None:
    """Whisper's timestamps come in pairs and never go back. One is forced once they are together the likeliest."""

    def ban(*names: str) -> None:
        ids: list[int | None] = [given[f"{name}_token_id"] for name in names]
        scores[[each for each in ids if each is not None and 0 <= each < len(scores)]] = _LOWEST

    first: int = given["beginning_timestamp_token_id"] or 0
    expect(0 < first < len(scores), "timestamps need a beginning_timestamp_token_id inside the vocabulary")
    stamps = [token for token in tokens if token >= first]
    has_begun = any(token >= first for token in tokens[:-1])
    ban("no_timestamps", "start_of_lm", *["decoder_start", "translate", "transcribe"] * has_begun)
    is_open = tokens[-1] >= first and has_begun and tokens[-2] < first
    if tokens[-1] >= first:
        scores[slice(given["eos_token_id"]) if is_open else slice(first, None)] = _LOWEST
    if stamps:
        scores[first : stamps[-1] + (not is_open)] = _LOWEST
    if not has_begun:
        scores[first + _LATEST_FIRST_TIMESTAMP + 1 :] = _LOWEST
    if np.logaddexp.reduce(scores[first:]) > scores[:first].max():
        scores[:first] = _LOWEST


def processed(scores: Array, sequences: Array, is_first: bool, given: Mapping[str, Any]) -> Array:
    """`given` has the op's attributes and operands, with numbers in the place of tensors of one."""
    scores, rows, vocabulary = np.array(scores, np.float32), len(scores), int(scores.shape[1])
    if (penalty := float(given.get("repetition_penalty", 1))) != 1:
        seen: Array = np.take_along_axis(scores, sequences, 1)
        np.put_along_axis(scores, sequences, np.where(seen < 0, seen * penalty, seen / penalty), 1)
    if given["no_repeat_ngram_size"] > 0:
        for row, tokens in zip(scores, sequences.tolist()):
            _ban_repeats(row, tokens, given["no_repeat_ngram_size"])
    for name in ("vocab_mask", *["prefix_vocab_mask"] * is_first):
        if (mask := given.get(name)) is not None:
            expect(mask.shape[-1:] == (vocabulary,), f"{name} needs a number for each of {vocabulary} tokens")
            scores[mask.reshape(-1, vocabulary).repeat(rows * vocabulary // mask.size, 0) == 0] = _LOWEST
    if sequences.shape[1] < given.get("min_length", 0):
        scores[:, given["eos_token_id"]] = _LOWEST
    if (temperature := given.get("temperature", 1)) > 0:
        scores /= temperature
    if (mask := given.get("presence_mask")) is not None:
        scores -= mask * np.float32(given["presence_penalty"])
    if given.get("logits_processor") == 1 and given["model_type"] == 2:
        for row, tokens in zip(scores, sequences.tolist()):
            _keep_timestamps_in_order(row, tokens, given)
    return scores
