"""The search and sampling ops, around small models whose logits depend on everything that they are fed."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_support import assert_same, onnxruntime, through_text

from passwright.dialects import PasswrightError
from passwright.formats.onnx import from_proto
from passwright.interp import Runner

WORDS, WIDTH, PAD, END = 12, 4, 1, 3
RANDOM = np.random.default_rng(0)
WEIGHTS = {
    **{
        name: RANDOM.standard_normal((rows, WIDTH), np.float32)
        for name, rows in (("words", WORDS), ("places", 32))
    },
    "head": RANDOM.standard_normal((WIDTH, WORDS), np.float32),
    **{name: np.int64([axis]) for axis, name in enumerate(["zero", "one", "two"])},
}
CACHE = f"float[b, 1, ?, {WIDTH}]"
GPT = f"""g (int32[b, s] input_ids, int32[b, s] position_ids, int32[b, t] attention_mask, float[2, b, 1, p, {WIDTH}] past_0)
=> (float[b, s, {WORDS}] logits, float[2, b, 1, t, {WIDTH}] present_0) {{
    w = Gather(words, input_ids)  p = Gather(places, position_ids)  e = Mul(w, p)
    row = Unsqueeze(e, one)  new = Unsqueeze(row, zero)  both = Concat <axis = 0> (new, new)
    present_0 = Concat <axis = 3> (past_0, both)
    mask = Cast <to = 1> (attention_mask)
    seen = Einsum <equation = "kbhtd,bt->bhd"> (present_0, mask)
    sum = Add(seen, e)  state = Sin(sum)  logits = MatMul(state, head)
}}"""
STEP = """w = Gather(words, {ids})  new = Unsqueeze(w, one)
    present_key_self_0 = Concat <axis = 2> ({past} new)  present_value_self_0 = Neg(present_key_self_0)
    own = ReduceSum <keepdims = 0> (present_key_self_0, two)  other = ReduceSum <keepdims = 0> ({cross}, two)
    sum = Sum(own, other, w {more})  state = Sin(sum)  logits = MatMul(state, head)"""
SELF = f"{CACHE} present_key_self_0, {CACHE} present_value_self_0"
CROSS = f"{CACHE} present_key_cross_0, {CACHE} present_value_cross_0"
LOGITS, HIDDEN = f"float[b, ?, {WORDS}] logits", f"float[b, n, {WIDTH}] encoder_hidden_states"
TEXT, SOUND = (
    "int32[b, n] encoder_input_ids, int32[b, n] encoder_attention_mask",
    f"float[b, 5, {WIDTH}] encoder_input_ids",
)


def encoder(inputs, starts):
    body = "encoder_hidden_states = Tanh(encoder_input_ids)" if inputs == SOUND else """
        e = Gather(words, encoder_input_ids)  m = Cast <to = 1> (encoder_attention_mask)
        encoder_hidden_states = Einsum <equation = "bnd,bn->bnd"> (e, m)"""  # fmt: skip
    body += " present_key_cross_0 = Unsqueeze(encoder_hidden_states, one)  present_value_cross_0 = Neg(present_key_cross_0)"
    if not starts:
        return f"g ({inputs}) => ({CROSS}) {{ {body} }}"
    step = STEP.format(ids="decoder_input_ids", past="", cross="present_key_cross_0", more="")
    return f"g ({inputs}, int32[b, s] decoder_input_ids) => ({LOGITS}, {HIDDEN}, {SELF}, {CROSS}) {{ {body} {step} }}"


def decoder(context):
    """onnxruntime passes the hidden states' shape, but not their numbers."""
    pasts = ", ".join(
        f"{CACHE} past_{part}_{kind}_0" for kind in ("self", "cross") for part in ("key", "value")
    )
    first = "n = Shape <start = 1, end = 2> (encoder_hidden_states)" if HIDDEN in context else "n = Neg(one)"
    first += " h = Cast <to = 1> (n)"
    step = STEP.format(ids="input_ids", past="past_key_self_0,", cross="past_value_cross_0", more=", h")
    return f"g (int32[b, 1] input_ids, {context} {pasts}) => ({LOGITS}, {SELF}) {{ {first} {step} }}"


def i32(*numbers):
    return np.array(numbers, np.int32)


MASK = "int32[b, n] encoder_attention_mask,"
IDS = i32([PAD, 5, 7], [4, 9, 4], [PAD, PAD, 2])
FEATURES = RANDOM.standard_normal((3, 5, WIDTH), np.float32)
ALLOWED = (RANDOM.random((4, WORDS)) < 0.8).astype(np.int32)
STAMPS = {"beginning_timestamp_token_id": 8, "no_timestamps_token_id": 7, "start_of_lm_token_id": 6}
STAMPS |= {"translate_token_id": 5, "transcribe_token_id": 0}
MODELS = {
    "gpt": (IDS, {"decoder": GPT}),
    "gpt with a first graph": (IDS, {"decoder": GPT, "init_decoder": GPT.replace("Sin", "Cos")}),
    "t5": (IDS, {"model_type": 1, "encoder": encoder(TEXT, False), "decoder": decoder(MASK)}),
    "older t5": (
        IDS,
        {"model_type": 1, "encoder": encoder(TEXT, True), "decoder": decoder(f"{MASK} {HIDDEN},")},
    ),
    "whisper": (
        FEATURES,
        {"model_type": 2, "encoder": encoder(SOUND, True), "decoder": decoder(f"{HIDDEN},")},
    ),
}


def model_of(name, kind, feed, attributes, results):
    x, own = MODELS[kind]
    graphs = {
        key: onnx.parser.parse_graph(each) if isinstance(each, str) else each for key, each in own.items()
    }
    attributes = {
        "eos_token_id": END,
        "pad_token_id": PAD,
        "decoder_start_token_id": 2,
        **graphs,
        **attributes,
    }
    names = ["input_ids", *(key if each is not None else "" for key, each in feed.items())]
    ports = [
        helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
        for key, each in zip(names, [x, *feed.values()])
        if key
    ]
    outputs = [onnx.ValueInfoProto(name=f"y{index}") for index in range(results)]
    node = helper.make_node(
        name, names, [each.name for each in outputs], domain="com.microsoft", **attributes
    )
    weights = [numpy_helper.from_array(each, key) for key, each in WEIGHTS.items()]
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(
        helper.make_graph([node], "g", ports, outputs, weights), ir_version=9, opset_imports=opsets
    )


def theirs(proto, inputs):
    """Without beams, onnxruntime leaves the rest unwritten once all sequences have ended."""
    results = onnxruntime(proto, *inputs)
    if results[0].ndim == 2:
        results[0][:, (results[0] == PAD).all(0).cumsum() > 0] = PAD
    return results


def compare(name, kind, feeds, results=1, **attributes):
    """The saved model must still run on onnxruntime, which knows the subgraphs' inputs by name."""
    proto = model_of(name, kind, feeds[0], attributes, results)
    run = Runner().compile(from_proto(proto))
    for feed in feeds:
        inputs = [MODELS[kind][0], *(each for each in feed.values() if each is not None)]
        assert_same(run(*inputs), expected := theirs(proto, inputs), 1e-4)
    assert_same(theirs(through_text(proto), inputs), expected)


def greedy(longest=12, shortest=0, penalty=1.0, **more):
    return {"max_length": i32(longest), "min_length": i32(shortest), "penalty": np.float32([penalty]), **more}


def beams(count, kept=1, length_penalty=1.0, longest=12, shortest=0, penalty=1.0, **more):
    own = {"beams": i32(count), "kept": i32(kept), "length_penalty": np.float32([length_penalty])}
    *lengths, last = greedy(longest, shortest, penalty).items()
    return dict([*lengths, *own.items(), last, *more.items()])


def test_greedy_search():
    compare("GreedySearch", "gpt", [greedy(), greedy(20, 9, 1.5), greedy(4), greedy(30, 0, 9.0)])
    masks = {"words_allowed": ALLOWED[0], "first_allowed": ALLOWED[1:], "given_mask": np.ones_like(IDS)}
    compare("GreedySearch", "gpt with a first graph", [greedy(**masks)], no_repeat_ngram_size=2)


@pytest.mark.parametrize(
    "options", [{"top_p": 1.0}, {"top_p": 0.7, "temperature": 2.0}, {"top_p": 0.6, "custom": 1}]
)
def test_sampling_draws_what_onnxruntime_draws(options):
    unused = dict.fromkeys("abcd")
    compare("Sampling", "gpt", [greedy(**unused, seed=i32(seed)) for seed in (0, 1, 77)], **options)


@pytest.mark.parametrize(("kind", "stops_early"), [("gpt", 0), ("gpt", 1), ("t5", 0), ("older t5", 0)])
def test_beam_search(kind, stops_early):
    feeds = [beams(1), beams(2, 2), beams(3, 2, 0.5, 20), beams(4, 4, 2.0, 9, 6, 1.3), beams(2, 1, 0.0, 25)]
    compare("BeamSearch", kind, feeds, 3, early_stopping=stops_early, no_repeat_ngram_size=3)


def test_whisper_keeps_its_timestamps_in_order():
    unused, prompt = dict.fromkeys("abc"), i32([2, 0], [2, 5], [2, 8])
    feeds = [beams(n, n, **unused, prompt=prompt, timestamps=i32(on)) for n in (1, 2) for on in (0, 1)]
    compare("WhisperBeamSearch", "whisper", feeds, 2, **STAMPS)


def test_a_prompt_that_leaves_no_room_is_an_error():
    proto = model_of("GreedySearch", "gpt", feed := greedy(3), {}, 1)
    with pytest.raises(PasswrightError, match="max_length leaves no room"):
        Runner().compile(from_proto(proto))(IDS, *feed.values())
