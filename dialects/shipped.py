"""The dialects that come with passwright. Outside their own folders, only this table names them."""

from .core.registry import REGISTRY, Conventions, RegisteredDialect


def _within(package: str, references: dict[str, str]) -> dict[str, str]:
    return {key: f"passwright.{package}.{reference}" for key, reference in references.items()}


STABLEHLO = RegisteredDialect(
    name="stablehlo",
    prefixes=("stablehlo", "chlo", "mhlo", "check", "interpreter", "quant", "sdy"),
    ops="passwright.dialects.stablehlo",
    runtime="passwright.interp.stablehlo.runtime:RUNTIME",
    lowering="passwright.passes.stablehlo.lowering:LOWERING",
    testing="passwright.proptest.stablehlo.testing:TESTING",
    generators="passwright.proptest.stablehlo.generators",
    library="xla",
    oracle="passwright.proptest.stablehlo.testing:on_xla",
    passes=_within(
        "passes.stablehlo",
        {
            "chlo-legalize-to-stablehlo": "chlo.legalize:LegalizeChloPass",
            "stablehlo-legalize-composite-to-call": "composites:CompositeToCallPass",
            "stablehlo-refine-shapes": "refine_shapes:RefineShapesPass",
            "stablehlo-simplify": "simplify:SimplifyPass",
        },
    ),
    pipelines={"optimize-stablehlo": "inline,stablehlo-simplify,cse"},
    model_files=_within(
        "formats",
        {".mlirbc": "stablehlo.bytecode", ".hlo": "hlo", ".hlo.txt": "hlo", ".pb": "hlo", ".pbtxt": "hlo"},
    ),
    model_marks={
        rb"(\xef\xbb\xbf)?\s*HloModule\s": "passwright.formats.hlo",
        rb".\0\0\0.*?ML\xefR": "passwright.formats.stablehlo.jax_export",  # a flatbuffer around bytecode
    },
    conventions=Conventions(names=("jax.result_info",), replica_counts=("mhlo.num_replicas",)),
    implied_prefixes=("stablehlo", "chlo"),
    closed_prefixes=("stablehlo", "chlo", "quant"),
)

ONNX = RegisteredDialect(
    name="onnx",
    prefixes=("onnx", "onnx_ml", "onnx_preview", "onnx_training", "microsoft", "nchwc"),
    ops="passwright.dialects.onnx",
    runtime="passwright.interp.onnx.runtime:RUNTIME",
    lowering="passwright.passes.onnx.lowering:LOWERING",
    testing="passwright.proptest.onnx.testing:TESTING",
    generators="passwright.proptest.onnx.generators",
    library="onnxruntime",
    oracle="passwright.proptest.onnx.oracle:on_onnxruntime",
    passes=_within(
        "passes.onnx",
        {
            "constprop-onnx": "folding:FoldConstantsPass",
            "onnx-decompose": "decompose:DecomposePass",
            "onnx-fuse": "fuse:FusePass",
            "onnx-infer-shapes": "shapes:InferShapesPass",
            "onnx-simplify": "simplify:SimplifyPass",
            "onnx-to-stablehlo": "lowering:ToStablehloPass",
        },
    ),
    pipelines={
        "lower-onnx": "onnx-decompose,onnx-to-stablehlo,stablehlo-simplify",
        "optimize-onnx": "inline,onnx-decompose{domain=ai.onnx partial=true},onnx-simplify,onnx-fuse",
    },
    model_files=_within(
        "formats", {".onnx": "onnx", ".onnxtxt": "onnx.text_syntax", ".onnxtext": "onnx.text_syntax"}
    ),
    model_marks={rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a]": "passwright.formats.onnx"},  # its IR version
    array_files={".pb": "passwright.formats.onnx.tensor_files:read_tensor"},
    conventions=Conventions(
        names=("onnx.name",),
        axis_names=("onnx.dim_params",),
        defaults=("onnx.default",),
        entry_points=("onnx.EntryPoint",),
        versions=("onnx.opsets",),
        placeholders=("onnx.EntryPoint", "onnx.NoValue"),
    ),
    implied_prefixes=("onnx", "microsoft"),
    plugins="passwright.onnx_domains",
)

_CONSTANT_OF_STRINGS = (
    r'(\(\)\s*<?\{\s*value\s*=\s*)?dense<(?:[^>"]++|"(?:[^"\\]++|\\.)*+")*+>\s*:\s*tensor<[^>]*!tf_type'
)
_GRAPH_AS_TEXT = rb"(\xef\xbb\xbf)?(\s|#[^\n]*+)*+(node|library|versions)[\s:]*[{<]"
_LENGTH = rb"[\x80-\xff]{0,4}[\0-\x7f]"
# A node with a name and an op. An HloProto starts alike, but goes on with a computation where a node has an input.
_BINARY_GRAPH = rb'\n%b\n%b[ -~]++\x12[\x01-\x7f][^\0-\x1f"*]++(?!\x1a%b\n)' % ((_LENGTH,) * 3)
TF = RegisteredDialect(
    name="tf",
    prefixes=("tf", "tf_type", "tf_executor", "tf_saved_model"),
    ops="passwright.dialects.tf",
    runtime="passwright.interp.tf.runtime:RUNTIME",
    lowering="passwright.passes.tf.lowering:LOWERING",
    testing="passwright.proptest.tf.testing:TESTING",
    generators="passwright.proptest.tf.generators",
    library="tensorflow",
    oracle="passwright.proptest.tf.oracle:on_tensorflow",
    passes=_within(
        "passes.tf",
        {
            "quant-insert-main-function": "main_function:InsertMainPass",
            "quant-lift-hashtable-ops-as-args": "lift:LiftTablesPass",
            "quant-merge-duplicate-resource-ops": "merge:MergeHandlesPass",
            "quant-merge-initializer-function-ops-to-main": "main_function:MergeInitializersPass",
            "tf-executor-break-up-islands": "executor_form:BreakUpIslandsPass",
            "tf-executor-to-functional-conversion": "executor_form:ToFunctionalPass",
            "tf-functional-to-executor-conversion": "executor_form:ToExecutorPass",
            "tf-to-stablehlo": "to_stablehlo:TfToStablehloPass",
        },
    ),
    pipelines={"tf-resources": "quant-lift-hashtable-ops-as-args,quant-merge-duplicate-resource-ops"},
    model_marks=dict.fromkeys((_GRAPH_AS_TEXT, _BINARY_GRAPH), "passwright.formats.tf.graph_def")
    | {rb"\x08\x01\x12": "passwright.formats.tf.saved_model"},
    model_folders={"saved_model.pb": "passwright.formats.tf.saved_model"},
    conventions=Conventions(
        names=("tf_saved_model.index_path", "tf._user_specified_name"),
        bound_inputs=("tf_saved_model.bound_input",),
        exported_names=("tf_saved_model.exported_names",),
        default_entries=("serving_default",),
        initializer_lists=("tf_saved_model.session_initializer",),
        internal_functions=("tf_quant__save",),
        unlowered_marks=("tf_saved_model",),
        wrappers=("tf_executor.graph",),
    ),
    # TensorFlow's folders write strings as `arith.constant`, whose xDSL definition takes only numbers.
    respellings=(("arith.constant", _CONSTANT_OF_STRINGS, "tf.Const"),),
)

STANDARD = RegisteredDialect(
    name="standard",
    prefixes=("arith", "math", "tensor", "scf", "shape"),
    ops="passwright.dialects.standard",
    runtime="passwright.interp.standard.runtime:RUNTIME",
    lowering="passwright.passes.standard.lowering:LOWERING",
    testing="passwright.proptest.standard.testing:TESTING",
    generators="passwright.proptest.standard.generators",
    is_stock=True,
    pure_ops=("arith.extsi", "arith.remui", "scf.execute_region"),
)

REGISTRY.target, REGISTRY.scalars = STABLEHLO, STANDARD
for _dialect in (STABLEHLO, ONNX, TF, STANDARD):
    REGISTRY.add(_dialect)
