"""Mutants that compute what the right code does. Each pattern is of a mutant's whole name."""

EQUIVALENT = {
    r"(cancel_to_zero|iota_along_unit_axis): (another function|error of 1e-3)": "the result is 0, and stays so",
    r".*\(sdy\.\w+\): .* (group_id|sharding)": "it only says where a tensor lies",
    r"kernel\(onnx\.SequenceEmpty\): .* dtype": "an empty list has no element type",
    r"(absorb_heads|transpose_without_flattening): .* allowzero": "the rule goes by the result's type",
    r"word_conv_embedding.*: ignored attribute \w+_size": "it repeats a size of the weights",
    r"lower_dropout.*: .* seed": "only a Dropout that drops nothing lowers",
    r"lower_flex_attention.*: .* softmax_precision": "it changes only the rounding",
    r"kernel\((stablehlo\.constant|onnx\.Constant|tf\.Const)\): .*": "both interpreters read the value off the op",
}
