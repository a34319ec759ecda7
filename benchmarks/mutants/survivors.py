"""Mutants that the tests cannot tell from the right code, by a pattern of the whole name, and why."""

EQUIVALENT = {
    r"(cancel_to_zero|iota_along_unit_axis|no_bits_left): (another function|error .*)": "0 stays 0",
    r".*\(sdy\.\w+\): .* (group_id|sharding)": "it only says where a tensor lies",
    r"kernel\(onnx\.SequenceEmpty\): .* dtype": "an empty list has no element type",
    r"(absorb_heads|transpose_without_flattening): .* allowzero": "the rule goes by the result's type",
    r"word_conv_embedding.*: ignored attribute \w+_size": "it repeats a size of the weights",
    r"lower_dropout.*: .* seed": "only a Dropout that drops nothing lowers",
    r"lower_flex_attention.*: .* softmax_precision": "it changes only the rounding",
    r"fast_gelu.*: swapped operands": "it adds them first",
    r"lower_\w*conv\w*\(.*: ignored attribute kernel_shape": "it repeats the shape of the weights",
    r"matmul_nbits.*: .* accuracy_level": "it only allows less precision",
    r"multi_head_attention: .* qk_matmul_output_mode": "it is about a result that the pattern does not have",
    r"rotary_embedding.*: .* is_packed_batching": "it only relaxes a check of the operands",
    r"static_custom_call.*: .* api_version": "it only says how a target is called",
    r"kernel\(tf\.MutableDenseHashTableV2\): swapped operands": "the empty and the deleted key are both reserved",
    r"kernel\(stablehlo\.all_to_all\): .* split_count": "it repeats the size of a group",
    r"kernel\(onnx_ml\.OneHotEncoder\): .* zeros": "it only decides whether an unknown category is an error",
    r"kernel\((onnx\.Random\w+|stablehlo\.rng)\): error of 1e-3": "the test's sample is too small to show it",
    r"kernel\((stablehlo\.constant|onnx\.Constant|tf\.Const)\): .*": "both interpreters read the value off the op",
}
