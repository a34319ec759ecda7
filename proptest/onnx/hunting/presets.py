"""The optimizers of ONNX that a hunt knows by name, each with its default settings."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from onnx import ModelProto

from ...hunt.format import Preset
from .plain import load, read

# A name that a release lacks is ignored.
_OF_ONNXRUNTIME = """DivMulFusion FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion ConvAddFusion
    ConvMulFusion ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion LabelEncoderFusion ClipQuantRewrite
    ReluQuantRewrite DoubleQDQPairsRemover MatMulAddFusion ReshapeFusion SliceConcatToSpaceToDepthFusion
    GemmActivationFusion MatMulIntegerToFloatFusion DynamicQuantizeMatMulFusion ConvActivationFusion
    AttentionFusion EmbedLayerNormFusion GatherSliceToSplitFusion GatherToSliceFusion MatmulTransposeFusion
    BiasGeluFusion SkipLayerNormFusion BiasSkipLayerNormFusion FastGeluFusion QuickGeluFusion SwiGluFusion
    BiasSoftmaxFusion BiasDropoutFusion MatMulScaleFusion MatMulActivationFusion MatMulNBitsFusion
    SimplifiedLayerNormFusion GeluFusionL1,GeluFusionL2 LayerNormFusionL1,LayerNormFusionL2
    QDQPropagationTransformer WeightBiasQuantization WhereDummyDq QDQS8ToU8Transformer
    QDQSelectorActionTransformer QDQFinalCleanupTransformer NchwcTransformer NhwcTransformer
    ConvAddActivationFusion EliminateSlice UnsqueezeElimination EliminateDropout ExpandElimination
    CastElimination CastChainElimination PreShapeNodeElimination NoopElimination EliminateIdentity
    TransposeOptimizer,TransposeOptimizer_CPUExecutionProvider CommonSubexpressionElimination ConstantSharing
    ConstantFolding"""
_FOLDING = "constant_folding"
_STAGES_OF_ONNXSLIM = (_FOLDING, "dead_node_elimination", "graph_fusion")


def onnxruntime(model: ModelProto, off: Sequence[str] = ()) -> ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        load(model, True, off, str(path := Path(folder, "optimized.onnx")))
        return read(path.read_bytes())


def _rules_of_onnxscript() -> dict[str, Any]:
    """One without a name goes by the pattern that it matches."""
    found: dict[str, Any] = {}
    for rule in getattr(import_module("onnxscript.rewriter"), "_DEFAULT_REWRITE_RULES", ()):
        name = rule.name or "_".join(str(node.op) for node in rule._target_pattern)
        found.setdefault(name, []).append(rule)
    return found


def onnxscript(model: ModelProto, off: Sequence[str] = ()) -> ModelProto:
    optimize = import_module("onnxscript.optimizer").optimize
    if not off:
        return optimize(model)
    rules = [rule for name, each in _rules_of_onnxscript().items() if name not in off for rule in each]
    with ExitStack() as patches:  # it has no options for this
        if rules:
            patches.enter_context(patch("onnxscript.rewriter._DEFAULT_REWRITE_RULES", rules))
        else:  # it refuses an empty list
            patches.enter_context(patch("onnxscript.rewriter.RewriteRuleSet.apply_to_model", return_value=0))
        if _FOLDING in off:
            step = "onnxscript.optimizer._constant_folding.FoldConstantsPass.process_node"
            patches.enter_context(patch(step, return_value=None))
        return optimize(model)


def _passes_of_onnxoptimizer() -> list[str]:
    return import_module("onnxoptimizer").get_fuse_and_elimination_passes()


def onnxoptimizer(model: ModelProto, off: Sequence[str] = ()) -> ModelProto:
    passes = [name for name in _passes_of_onnxoptimizer() if name not in off]
    return import_module("onnxoptimizer").optimize(model, passes)


def _passes_of_onnxsim() -> list[str]:
    return [*import_module("onnxsim.onnxsim_cpp2py_export")._list_optimizers(), _FOLDING]


def onnxsim(model: ModelProto, off: Sequence[str] = ()) -> ModelProto:
    skipped = [name for name in off if name != _FOLDING] or None
    simplify = import_module("onnxsim").simplify
    return simplify(model, skipped_optimizers=skipped, skip_constant_folding=_FOLDING in off)[0]


def _passes_of_onnxslim() -> list[str]:
    patterns = import_module("onnxslim.core.pattern.registry").get_fusion_patterns()
    return [*patterns, *import_module("onnxslim.core").OptimizationSettings.keys()[::-1]]


def onnxslim(model: ModelProto, off: Sequence[str] = ()) -> ModelProto:
    patterns = [name for name in off if name[0].isupper()] or None
    return import_module("onnxslim").slim(model, skip_fusion_patterns=patterns, skip_optimizations=list(off))


PRESETS = {
    "onnxruntime": Preset(
        "onnxruntime", onnxruntime, _OF_ONNXRUNTIME.split, "", _OF_ONNXRUNTIME.split()[-4:], is_runtime=True
    ),
    "onnxscript": Preset(
        "onnxscript",
        onnxscript,
        lambda: [*_rules_of_onnxscript(), _FOLDING],
        "onnxscript.optimizer.optimize(model)",
        [_FOLDING],
    ),
    "onnxoptimizer": Preset(
        "onnxoptimizer", onnxoptimizer, _passes_of_onnxoptimizer, "onnxoptimizer.optimize(model)"
    ),
    "onnxsim": Preset("onnxsim", onnxsim, _passes_of_onnxsim, "onnxsim.simplify(model)[0]", [_FOLDING]),
    "onnxslim": Preset(
        "onnxslim", onnxslim, _passes_of_onnxslim, "onnxslim.slim(model)", _STAGES_OF_ONNXSLIM
    ),
}
