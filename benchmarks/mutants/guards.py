"""Which tests guard a target."""

import re

from sweeps import NAMES, sweep_named

_BY_SHORT_NAME = """test_op_agrees_with_onnxruntime test_a_copy_on_the_host test_tables_and_assets
    test_an_op_in_its_spelling test_an_old_broadcast_starts_at_its_axis"""
"""These have an op's name without its dialect as a parameter."""
_FURTHER = {op: text for name in NAMES for op, text in sweep_named(name).unswept.items()} | {
    "absorb_heads": "test_a_layer_is_fused",
    "drop_guard": "test_every_rule_fires_under_check_pass",
    "fix_reshape_target": "test_fusion_holds_on_dynamic_axes",
    "inline_composite": "test_refine_shapes",
    "kernel(onnx.Dropout)": "test_onnx_runs_its_own_node_tests_through_it",
    "kernel(onnx.NoValue)": "test_onnx_host_ops",
    "kernel(tf.ToBool)": "test_the_truth_of_strings",
    "kernel(tf.VarHandleOp)": """test_containers_keep_variables_apart test_a_shared_name_opens_one_variable
        test_state_against_tensorflow""",
    "kernel(tf.RaggedTensorToSparse)": "test_a_ragged_tensor_keeps_its_values_when_sparse",
    "take_known_branch": "test_a_known_condition_leaves_its_branch",
    **dict.fromkeys(
        ("onnx.DimGroup", "onnx.PrintSignature"), "test_layouts_and_ops_without_results_change_no_value"
    ),
    "microsoft.BeamSearch": "test_beam_search",
    "microsoft.BifurcationDetector": "test_bifurcation_detector",
    "microsoft.DynamicTimeWarping": "test_dynamic_time_warping",
    "microsoft.GatherPacked": "test_gather_packed",
    "microsoft.GreedySearch": "test_greedy_search",
    "microsoft.MatMulFpQ4": "test_matmul_fp_q4_reads_its_blocks",
    "microsoft.MatMulNBits": "test_accuracy_level_4_rounds_the_activations_as_onnxruntime_does",
    "microsoft.MurmurHash3": "test_murmur_hash",
    "microsoft.QMoE": "test_quantized_experts_round_their_activations_as_onnxruntime_does",
    "microsoft.Sampling": "test_sampling_draws_what_onnxruntime_draws",
    "microsoft.SparseAttention": "test_sparse_attention",
    "microsoft.SparseToDenseMatMul": "test_a_sparse_matrix_is_given_as_a_dense_one",
    "microsoft.Tokenizer": "test_the_tokenizer_agrees_with_onnxruntime",
    "microsoft.WhisperBeamSearch": "test_whisper_keeps_its_timestamps_in_order",
    "onnx_ml.LabelEncoder": "test_an_unknown_key_gets_the_default",
    "onnx_ml.LabelEncoderV1": "test_op_agrees_with_onnxruntime",
    **dict.fromkeys(
        ("constant_extents", "known_shape", "known_size", "shape_arithmetic", "tensor_constant"),
        "test_standard_programs",
    ),
    **dict.fromkeys(
        ("lower_concat_from_sequence", "lower_sequence_at", "lower_sequence_length", "lower_sequence_map"),
        "test_onnx_sequences",
    ),
    **dict.fromkeys(
        (f"tf_list_{name}" for name in ("gather", "get_item", "length", "scatter", "set_item", "stack")),
        "test_lists test_state_against_tensorflow",
    ),
    "upgrade_old_version": "test_onnx_mlir_spelling",
    **dict.fromkeys(("kernel(tf.AddV2)", "kernel(tf.Equal)", "kernel(tf.NotEqual)"), "test_pairs_of_strings"),
    **dict.fromkeys(("tf_executor.graph", "tf_executor.island"), "test_executor_form_on_a_stock_interpreter"),
}
"""For a target or an op, a text that names tests or their files."""
_THROUGH = {
    "kernel(stablehlo.get_dimension_size)": "onnx.Shape onnx.Flatten",
    "kernel(stablehlo.dynamic_reshape)": "onnx.Flatten onnx.Reshape",
    "kernel(stablehlo.dynamic_broadcast_in_dim)": "onnx.Add onnx.Expand",
    "kernel(stablehlo.dynamic_iota)": "onnx.Trilu onnx.ArgMax",
    "kernel(stablehlo.dynamic_pad)": "onnx.Pad onnx.MaxPool",
    "kernel(stablehlo.real_dynamic_slice)": "onnx.Slice onnx.Split",
}
"""These run only in a plan for all sizes, which is tested on the ops that lower to them."""


def _having(word, items, suffix=""):
    return [item for item in items if re.search(rf"[\[+-]{re.escape(word)}{suffix}[\]+-]", item.name)]


def _named(text, items):
    names = re.findall(r"test_\w+", text)
    return [item for item in items if any(re.search(rf"\b{name}\b", item.nodeid) for name in names)]


def guards(target, items):
    """The tests that have its rule or its op as a parameter, and those that its sweep leaves it to."""
    if ops := _THROUGH.get(target.name):
        tests = _named("test_all_sizes", items)
        return [item for op in ops.split() for item in _having(op, tests)]
    # pytest numbers the parameters of two rules with one name.
    of_rule = _having(target.rule.name, items, r"_?\d?") if target.rule else []
    if target.is_for_any_op and of_rule:
        return of_rule + _named(_FURTHER.get(target.name, ""), items)
    short = target.op.name.rpartition(".")[2]
    of_op = _having(target.op.name, items) + _having(short, _named(_BY_SHORT_NAME, items))
    others = _named(_FURTHER.get(target.name) or _FURTHER.get(target.op.name, ""), items)
    return of_op + of_rule + (_having(short, others) or others)
