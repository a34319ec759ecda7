"""Standard ONNX but for its layers, and the arithmetic of `ai.onnx.ml`."""

import ml_dtypes

from passwright.dialects.onnx.schemas import words
from passwright.proptest.catalog import generators_of

from .onnx_basic_known import KNOWN
from .onnx_files import DTYPES
from .onnx_respellings import RESPELLINGS
from .onnx_versions import EveryVersion

_DRAWN_IN = {
    f"passwright.proptest.generators.onnx.{name}"
    for name in words("classic control elementwise indexing reductions shaping standard")
}
OPS = [each.definition for each in generators_of("onnx") if each.function.__module__ in _DRAWN_IN]

_FLOAT8 = [f"float8_{name}" for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")]
_NARROW = [*_FLOAT8, "bfloat16", "int4", "uint4", "int2", "uint2", "float4_e2m1fn", *["float8_e8m0fnu"] * 3]
_PROGRAMS = {
    120: "Cast",
    60: "CastLike Einsum Loop Pad Pow Scan ScatterElements ScatterND Slice",
    30: "ArgMax ArgMin BitShift Clip CumSum Gemm Mod Range ReduceMean Selu Shrink Split Squeeze TensorScatter TopK",
}
"""For the ops with many forms."""

_BY_THE_HOST_SWEEP = """CastMap CategoryMapper Compress ConcatFromSequence DictVectorizer FeatureVectorizer
    LabelEncoder LinearClassifier NonMaxSuppression NonZero OneHotEncoder Optional RegexFullMatch SVMClassifier
    SVMRegressor SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SequenceMap
    SplitToSequence StringConcat StringNormalizer StringSplit TfIdfVectorizer TreeEnsemble TreeEnsembleClassifier
    TreeEnsembleRegressor Unique ZipMap"""
_UNSWEPT = {
    _BY_THE_HOST_SWEEP: "It runs on the host: tests/onnx/test_onnx_host_sweep.py sweeps it.",
    "Constant": "It comes with other ops' programs, and those of Concat and Identity have each of its forms.",
    "Scatter": "It is read as ScatterElements, whose programs are also put to the library as Scatter.",
    "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike": (
        "Its numbers are random: tests/onnx/test_onnx_host_ops.py holds their distributions."
    ),
    "ImageDecoder": "onnxruntime lacks it, so onnx.reference runs it: tests/onnx/test_onnx_backend.py.",
}

SWEEP = EveryVersion(
    "onnx",
    OPS,
    [*DTYPES, ml_dtypes.bfloat16],
    None,
    KNOWN,
    programs=14,
    unswept={name: reason for names, reason in _UNSWEPT.items() for name in names.split()},
    respellings=RESPELLINGS,
    older={"ScatterElements": [9]},
    more_dtypes={"Cast": _NARROW, "CastLike": _NARROW, "IsNaN": _FLOAT8, "IsInf": _FLOAT8},
    more_programs={name: count for count, names in _PROGRAMS.items() for name in names.split()},
)
