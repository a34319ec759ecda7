"""What is lowered for all sizes computes what the static lowering does."""

import warnings
from random import Random

import pytest
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr

from passwright import formats, passes
from passwright.dialects import InvalidIR, PasswrightError, Unsupported
from passwright.dialects.core.registry import is_target
from passwright.dialects.core.structure import functions_of, walk
from passwright.dialects.core.types import view
from passwright.interp import Runner
from passwright.passes.onnx.shapes import set_signature
from passwright.proptest.draw.catalog import dialect_name, generators_of
from passwright.proptest.draw.drawing import draw_program
from passwright.proptest.draw.focus import Aim, Focus
from passwright.proptest.judge.contract import Comparison, Tolerance

OPS = [each.definition for each in [*generators_of("onnx"), *generators_of("tf")]]
NEED_NUMBERS = "onnx.MaxUnpool onnx.AffineGrid tf.ToBool"
"""These are refused on the dynamic axes that are drawn."""
NOTHING_TO_COMPARE = """
    microsoft.Range microsoft.Unique onnx.BlackmanWindow onnx.Compress onnx.ConstantOfShape onnx.DynamicSlice
    onnx.HammingWindow onnx.HannWindow onnx.MelWeightMatrix onnx.NonMaxSuppression onnx.NonZero onnx.Optional
    onnx.OptionalHasElement onnx.Range onnx.RegexFullMatch onnx.StringConcat onnx.StringNormalizer
    onnx.StringSplit onnx.TfIdfVectorizer onnx.Unique onnx_ml.CategoryMapper
    tf.AsString tf.Bincount tf.BroadcastArgs tf.DenseBincount tf.Fill tf.InvertPermutation tf.RaggedBincount
    tf.RaggedGather tf.RaggedRange tf.RaggedTensorToSparse tf.RaggedTensorToTensor tf.Range tf.ReduceJoin
    tf.RegexFullMatch tf.RegexReplace tf.SegmentSum tf.SparseFillEmptyRows tf.SparseReshape
    tf.SparseSegmentMean tf.SparseSegmentSqrtN tf.SparseSegmentSum tf.SparseToDense tf.StaticRegexFullMatch
    tf.StaticRegexReplace tf.StringFormat tf.StringJoin tf.StringLength tf.StringLower tf.StringNGrams
    tf.StringSplit tf.StringSplitV2 tf.StringStrip tf.StringToHashBucketFast tf.StringToHashBucketStrong
    tf.StringToNumber tf.StringUpper tf.Substr tf.UnicodeDecode tf.UnicodeEncode tf.Unique tf.UniqueWithCounts
    tf.UnsortedSegmentJoin tf.Where
    tf.DecodeRaw tf.DynamicPartition tf.DynamicStitch tf.ParallelDynamicStitch tf.RaggedCross tf.SparseConcat
    tf.SparseCross tf.SparseCrossHashed tf.SparseCrossV2 tf.SparseReduceSum tf.SparseReorder tf.SparseSlice
    tf.SparseTensorDenseMatMul tf.StatelessRandomGetAlg tf.StatelessRandomGetKeyCounter
    tf.StatelessRandomGetKeyCounterAlg tf.StatelessRandomNormal tf.StatelessRandomNormalV2 tf.StatelessRandomUniform
    tf.StatelessRandomUniformFullInt tf.StatelessRandomUniformFullIntV2 tf.StatelessRandomUniformInt
    tf.StatelessRandomUniformIntV2 tf.StatelessRandomUniformV2 tf.StatelessTruncatedNormal tf.StatelessTruncatedNormalV2
"""
"""These run on the host whatever their shapes, or take only scalars and shapes."""


def loosened(module, random):
    """Some axes of the inputs become dynamic. In half of the programs, those of one size share a name."""
    module, share, is_named = module.clone(), random.choice((0.15, 0.4, 1)), random.random() < 0.5
    main, types, labels = functions_of(module)["main"], [], []
    for type in map(view, main.function_type.inputs):
        axes = {axis: size for axis, size in enumerate(type.shape) if random.random() < share}
        types.append(
            type.with_shape([None if axis in axes else size for axis, size in enumerate(type.shape)])
        )
        names = ",".join(f"{axis}:n{size}" for axis, size in axes.items() if is_named)
        labels.append(DictionaryAttr({"onnx.dim_params": StringAttr(names)} if names else {}))
    main.properties["arg_attrs"] = ArrayAttr(labels)
    set_signature(main, types)
    return module, any(not type.is_static for type in types)


def lowered(module):
    is_tf = any(op.name.startswith("tf.") for op in walk(module))
    with warnings.catch_warnings(action="ignore"):
        passes.run_pipeline(module := module.clone(), "tf-to-stablehlo" if is_tf else "lower-onnx")
    if left := [op.name for op in walk(module) if not is_target(op)]:
        raise Unsupported(f"{left[0]} is left")
    return Runner().compile(formats.parse(formats.to_text(module)))


def planned_once(module, inputs):
    """The runner's one plan, with no falling back on a plan for the very sizes."""
    run = Runner().compile(module)
    with run.execution.active():
        results = run.program.function("main")._for_all_sizes.run(inputs)
    assert results is not None
    return results


def compared(op):
    """Up to three drawn programs, with sizes from 0 to 4. Yields whether each was lowered for all sizes."""
    random, agreed = Random(0), 0
    for _ in range(30):
        focus = Focus(dialect_name(op), aim=Aim(op), is_alone=True, moderate=random.random() < 0.5)
        if (drawn := draw_program(focus, lambda _, options: random.randrange(options))) is None:
            continue
        dynamic, is_dynamic = loosened(drawn.module, random)
        inputs = drawn.trials()[min(2, len(drawn.inputs))]
        try:
            wanted = is_dynamic and Runner().compile(drawn.module)(*inputs)
            wanted = wanted and lowered(drawn.module)(*inputs)
        except PasswrightError:
            continue
        if not wanted:
            continue
        try:
            run = lowered(dynamic)
        except (Unsupported, InvalidIR):
            yield False
            continue
        for results in (run(*inputs), planned_once(dynamic, inputs)):
            found = Comparison(wanted, results, Tolerance(1e-5, 1e-6))
            assert not found, f"{found.describe()}\n{formats.to_text(dynamic)}{inputs}"
        yield True
        if (agreed := agreed + 1) == 3:
            return


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the model does not show the size of its nchwc blocks")
@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_the_dynamic_lowering_equals_the_static_one(op):
    verdicts = list(compared(op))
    if verdicts:
        assert any(verdicts) or op.name in NEED_NUMBERS.split()
    else:
        assert op.name in NOTHING_TO_COMPARE.split()
