"""GreedySearch, Sampling, BeamSearch and WhisperBeamSearch."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from xdsl.ir import Operation

from .....dialects.core import limits
from .....dialects.core.errors import Unsupported
from .....dialects.core.ops import attributes_of
from .....dialects.core.types import Array, view
from .....dialects.onnx import microsoft
from .....dialects.onnx.types import is_absent
from ....registry import Kernel, binder
from ....stablehlo.kernels.control import results_for
from ..values import expect
from .decoders import Decoder, DecoderOnly, EncoderDecoder, Subgraph
from .graphs import Graph
from .search import by_beams, one_by_one, sampler

_OPS = (microsoft.BeamSearch, microsoft.GreedySearch, microsoft.Sampling, microsoft.WhisperBeamSearch)
_GPT, _T5, _WHISPER = range(3)


def _decoder(graphs: Mapping[str, Subgraph], given: Mapping[str, Any]) -> Decoder:
    x, mask, pad = given["input_ids"], given.get("attention_mask"), given["pad_token_id"]
    kind, sizes = given["model_type"], (given.get("num_beams", 1), given["max_length"])
    expect(kind in (_GPT, _T5, _WHISPER), f"model_type is {kind}, not 0, 1 or 2")
    expect(x.ndim == 2 + (kind == _WHISPER) and x.size, f"its input has the shape {list(x.shape)}")
    expect(
        0 < given.get("num_return_sequences", 1) <= sizes[0], "it needs 0 < num_return_sequences <= num_beams"
    )
    limits.enforce("loop_steps", given["max_length"])
    limits.enforce("tensor_bytes", sizes[0] * max(x.nbytes, 4 * len(x) * sizes[1]))
    if kind == _GPT:
        return DecoderOnly(graphs, x, mask, pad, *sizes)
    prompt = given.get("decoder_input_ids") if kind == _WHISPER else None
    if prompt is None:
        expect(given["decoder_start_token_id"] >= 0, "it needs a decoder_start_token_id")
        prompt = np.full((len(x), 1), given["decoder_start_token_id"], np.int32)
    if kind == _WHISPER:
        return EncoderDecoder(graphs, [x], prompt, *sizes)
    mask = ((x != pad).cumsum(1) > 0).astype(np.int32) if mask is None else mask
    return EncoderDecoder(graphs, [x, mask], prompt, *sizes)


@binder(*_OPS)
def generate(op: Operation) -> Kernel:
    definition = next(each for each in _OPS if each.name == op.name)
    schema, count = definition.schema, len(op.regions)
    has_beams = any(each.name == "num_beams" for each in schema.inputs)
    for formal, type in list(zip(schema.outputs, op.result_types))[3 if has_beams else 1 :]:
        if not is_absent(view(type)):
            raise Unsupported(f"its result {formal.name} is not supported", op)
    graphs = cache(lambda: list(map(Graph, op.regions)))

    def run(*arguments: Any) -> Any:
        given = attributes_of(op)
        for formal, x in zip(schema.inputs, arguments[count:]):
            if x is not None:
                given[formal.name] = x if formal.name.endswith(("_ids", "_mask", "_head")) else x.item()
        if "extra_decoding_ids" in given:
            raise Unsupported("its operand extra_decoding_ids is not supported")
        named = zip(definition.graph_names(op), graphs(), arguments)
        decoder = _decoder(
            {name: Subgraph(each.inputs, partial(each.run, body)) for name, each, body in named}, given
        )
        expect(decoder.prompt.shape[1] < given["max_length"], "max_length leaves no room for a token")
        if has_beams:
            results = by_beams(decoder, given, len(op.results) > 2)
        else:
            results = [one_by_one(decoder, sampler(given) if "top_p" in given else _best, given)]
        return results_for(op, [*results, None, None][: len(op.results)])

    return run


def _best(scores: Array) -> Array:
    return scores.argmax(1)
