"""onnxruntime's own ops, and those that the standard withdrew, against its CPU kernels."""

from passwright.dialects.onnx.retired import RESPELLED
from passwright.formats.onnx import to_proto
from passwright.passes.onnx.decompose.driver import decomposed_ops

from . import onnx_files
from .engine import Sweep
from .onnx_custom_known import KNOWN


def forms(module, op, random):
    """onnxruntime takes a withdrawn op only in a file from before opset 10."""
    proto = to_proto(module)
    for each in proto.opset_import:
        each.version = each.version if each.domain else 9 if op.schema.name in RESPELLED else 21
    proto.ir_version = 10
    yield onnx_files.form_of(proto, 0)


# We refuse these attributes, or onnxruntime's CPU kernels do. tests/onnx_custom/test_decomposed_forms.py has them.
_UNSET = {
    "onnx.SimplifiedLayerNormalization": "stash_type",
    "microsoft.Attention": "do_rotary past_present_share_buffer rotary_embedding_dim",
    "microsoft.QAttention": "do_rotary past_present_share_buffer",
    "microsoft.CausalConvWithState": """input_channel_offset input_channels ndim state_channels_last state_length
        state_update_capacity state_window""",
    "microsoft.MaxpoolWithMask": "auto_pad",
    "microsoft.VarlenCausalConvWithState": "delta_offset group_size",
    "microsoft.DecoderMaskedMultiHeadAttention": "output_qk",  # it cannot infer the type of that result
    "microsoft.GatedDeltaNet": "state_update_capacity",
    "microsoft.GroupQueryAttention": "k_norm_epsilon q_norm_epsilon qk_norm_epsilon",
    "microsoft.LinearAttention": "state_window",
    "microsoft.MatMulBnb4": "transB",
    "microsoft.MatMulNBits": "weight_prepacked",
    "microsoft.MoE": "swiglu_limit_after_activation use_sparse_mixer",
    "microsoft.QMoE": """fc1_expert_weight_bits fc2_expert_weight_bits fc3_expert_weight_bits quant_type
        swiglu_limit_after_activation use_sparse_mixer weights_prepacked""",
}
COSTLY = "AttnLSTM|DecoderMasked|Inverse|NGramHash|Varlen|WithMask"
"""Their decompositions are long, so the tests draw fewer of them."""
_SHARES = {"Pool": 3, f"{COSTLY}|Memcpy|SampleOp": 0.25}
UNDRAWN = {"MatMulFpQ4", "SparseAttention", "SparseToDenseMatMul"}
"""They need AVX-512, shared buffers or a sparse input: tests/onnx_custom/test_undrawn_ops.py has them."""
OPS = [op for op in decomposed_ops() if op.schema.name not in UNDRAWN]
SWEEP = Sweep("onnx", OPS, onnx_files.DTYPES, forms, KNOWN, programs=36, shares=_SHARES, unset=_UNSET)
