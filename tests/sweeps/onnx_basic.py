"""Standard ONNX but for its layers, and the arithmetic of `ai.onnx.ml`."""

import ml_dtypes

from passwright.dialects.onnx.domains import DEFAULT, ml, training
from passwright.dialects.onnx.schemas import words
from passwright.proptest.draw.catalog import generators_of
from passwright.proptest.judge.contract import Comparison

from .onnx_basic_known import KNOWN
from .onnx_files import DTYPES
from .onnx_respellings import RESPELLINGS
from .onnx_versions import EveryVersion

_DRAWN_IN = {
    f"passwright.proptest.onnx.generators.{name}"
    for name in words("classic control elementwise indexing reductions shaping standard")
} | {"passwright.proptest.draw.shapes"}
OPS = [each.definition for each in generators_of("onnx") if each.function.__module__ in _DRAWN_IN]

_FLOAT8 = [f"float8_{name}" for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")]
_NARROW = [*_FLOAT8, "bfloat16", "int4", "uint4", "int2", "uint2", "float4_e2m1fn", *["float8_e8m0fnu"] * 3]
_PROGRAMS = {
    240: "Cast",
    100: "CastLike Dropout Einsum Loop Pad Pow Reshape Scan ScatterElements ScatterND Slice",
    60: "ArgMax ArgMin BitShift Clip CumSum Gemm Hardmax LogSoftmax Softmax Mod Range ReduceMean"
    " Selu Shrink Split Squeeze TensorScatter TopK",
}
"""For the ops with many forms."""

_BY_THE_HOST_SWEEP = """CastMap CategoryMapper Compress ConcatFromSequence DictVectorizer FeatureVectorizer
    LabelEncoder LinearClassifier NonMaxSuppression NonZero OneHotEncoder Optional RegexFullMatch SVMClassifier
    SVMRegressor SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SequenceMap
    SplitToSequence StringConcat StringNormalizer StringSplit TfIdfVectorizer TreeEnsemble TreeEnsembleClassifier
    TreeEnsembleRegressor Unique ZipMap"""
_UNSWEPT = {
    _BY_THE_HOST_SWEEP: "test_op_agrees_with_onnxruntime sweeps it.",
    "Constant": "It comes with other ops' programs, and test_each_form_of_constant has its attributes.",
    "Scatter": "It is read as ScatterElements, whose programs are also put to the library as Scatter.",
    "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike": (
        "Its numbers are random: test_random_ops_draw_from_their_distributions, test_multinomial_draws_by_its_logits."
    ),
    "Adagrad Adam ImageDecoder Momentum": (
        "onnxruntime lacks it, and we run the reference: test_onnx_runs_its_own_node_tests_through_it."
    ),
}
_FULL_NAMES = {
    name: f"{domain.dialect.name}.{name}" for domain in (DEFAULT, ml, training) for name in dir(domain)
}

_EXACT = words(
    """Abs BitCast Cast CastLike Ceil CenterCropPad Concat ConstantOfShape DepthToSpace Expand Flatten Floor Gather
    GatherElements GatherND Identity Mod Neg Pad Reshape ReverseSequence Round Slice SpaceToDepth Split Squeeze
    TensorScatter Tile TopK Transpose Trilu Unsqueeze"""
)


def _inexact(case, theirs, ours):
    """These ops round once or never, so a neighbouring number is wrong, and so is the other zero."""
    found = case.definition.schema.name in _EXACT and Comparison(theirs, ours, "exact")
    return found.describe("by the library", "by passwright") if found else ""


SWEEP = EveryVersion(
    "onnx",
    OPS,
    [*DTYPES, ml_dtypes.bfloat16],
    None,
    KNOWN,
    programs=24,
    unswept={_FULL_NAMES[name]: reason for names, reason in _UNSWEPT.items() for name in names.split()},
    difference=_inexact,
    respellings=RESPELLINGS,
    older={"ScatterElements": [9]},
    more_dtypes={"Cast": _NARROW, "CastLike": _NARROW, "IsNaN": _FLOAT8, "IsInf": _FLOAT8},
    more_programs={name: count for count, names in _PROGRAMS.items() for name in names.split()},
)
