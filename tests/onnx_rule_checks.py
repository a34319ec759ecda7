"""How each ONNX rewrite is put on trial. benchmarks/prove_rules.py uses this too."""

from unittest.mock import patch

from onnx_layers import HEADS, layers

from passwright import passes
from passwright.passes.engine.session import Session
from passwright.passes.onnx import fuse, simplify
from passwright.proptest import check_pass
from passwright.proptest.draw import drawing
from passwright.proptest.prove.spot_checks import SpotChecks

_PLAIN = {"groups": [HEADS], "cache": [False], "rotary": [False]}
_IN_LAYERS = {
    "product_without_flattening": _PLAIN | {"flat": [True]},
    "transpose_without_flattening": _PLAIN | {"flat": [True]},
    "fuse_attention": {},
    "fuse_attention_of_finite_scores": {"mask": ["filled", "blank rows"], "cache": [False]},
    "causal_attention": {"mask": ["causal"], "cache": [False]},
    "grouped_attention": {"groups": [1]},
    "cached_attention": {"cache": [True]},
    "absorb_heads": {},
    "fuse_rotary_embedding": {"rotary": [True]},
    "rotate_before_splitting": {"rotary": [True]},
    "pack_projections": {},
    "embed_and_normalize": {"embeds": [1, 3]},
    "embed_and_normalize_with_sum": {"embeds": [2]},
    "multi_head_attention": {"groups": [HEADS]},
    "multi_head_attention_of_finite_scores": {
        "groups": [HEADS],
        "mask": ["blank rows", "causal"],
        "cache": [False],
    },
    "attention_with_projections": _PLAIN,
    "key_mask": _PLAIN | {"mask": ["flags"]},
    "binary_key_mask": _PLAIN | {"mask": ["keys"]},
}
"""The rules that the search seldom gets to fire, with the layers in which they do."""
STATIC_ONLY = {"fold_size", "fold_constants"}


def settings_of(rule):
    """For `check_pass` and `prove`."""
    settings = {"contract": "fast-math" if rule in fuse.FINITE else "rounding"}
    if rule.name not in _IN_LAYERS:
        return settings

    def up_to_the_rule(module):
        if rule in simplify.RULES:
            return
        options = f"domain=com.microsoft finite={str(rule in fuse.FINITE).lower()}"
        later = {
            "pack_projections",
            *(each.name for each in fuse.MICROSOFT if rule not in fuse.MICROSOFT.members),
        }
        later |= {"skip_normalization", "skip_normalization_with_sum"}
        later |= {"absorb_heads"} if rule in (*fuse.HEADS, *fuse.LAYERS) else set()
        with Session(disabled=frozenset({rule.name, *later})).active():
            passes.run_pipeline(module, f"onnx-fuse{{{options}}}")

    return settings | {"programs": layers(up_to_the_rule, **_IN_LAYERS[rule.name])}


def check_with_dynamic_axes(rule, examples, seed):
    # The solver would look for a mask that breaks the promise.
    suspects = (lambda *_: ()) if rule in fuse.BINARY_MASKS else SpotChecks.suspects
    with (
        patch.object(drawing, "DYNAMIC_AXES", ("all", "first", "by size", "any")),
        patch.object(SpotChecks, "suspects", suspects),
    ):
        return check_pass(rule, max_examples=examples, seed=seed, oracle="onnxruntime", **settings_of(rule))
