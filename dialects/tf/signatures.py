"""The `tf` ops that passwright knows, by signature. Any other passes through, with effects assumed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from xdsl.ir import Operation
from xdsl.traits import IsTerminator

from . import inference as infer
from .definition import MANY, Inference, Signature
from .types import STRING


def pure(
    operands: int | str, types: Inference | None = None, results: int = 1, **attributes: Any
) -> Signature:
    """`"2+"` operands are two or more."""
    variadic = isinstance(operands, str)
    return Signature(int(str(operands).rstrip("+")), results, variadic, attributes=attributes, infer=types)


def stateful(
    operands: int | str, types: Inference | None = None, results: int = 1, **attributes: Any
) -> Signature:
    return replace(pure(operands, types, results, **attributes), traits=())


def checked(signature: Signature, verify: Callable[[Operation], None], regions: int = 0) -> Signature:
    return replace(signature, verify=verify, regions=regions)


def uniform(operands: int | str, types: Inference | None = None, **attributes: Any) -> Signature:
    return checked(pure(operands, types, 1, **attributes), infer.one_element_type)


_SHARED: dict[str, Any] = {"container": "", "shared_name": ""}
_TYPED: dict[str, Any] = {"key_dtype": object, "value_dtype": object}
_TABLE: dict[str, Any] = {**_SHARED, **_TYPED, "use_node_name_sharing": False}
_WINDOW: dict[str, Any] = {"strides": tuple, "padding": str, "explicit_paddings": (), "data_format": "NHWC"}
_MASKS: dict[str, Any] = {
    f"{name}_mask": 0 for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
}
_UNICODE: dict[str, Any] = {"errors": "replace", "replacement_char": 0xFFFD}
_DECODE: dict[str, Any] = {**_UNICODE, "input_encoding": str, "replace_control_characters": False}

_NUMBERS = {
    """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Conj Cos Cosh Digamma Elu Erf Erfc Exp Expm1 Floor Inv Invert
    Lgamma Log Log1p LogSoftmax LogicalNot Neg OnesLike Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid
    Sign Sin Sinh Softmax Softplus Softsign Sqrt Square Tan Tanh ZerosLike""": pure(1, infer.same),
    """Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Div DivNoNan FloorDiv FloorMod LeftShift LogicalAnd
    LogicalOr Maximum Minimum Mod Mul MulNoNan Pow RealDiv RightShift SquaredDifference Sub TruncateDiv
    TruncateMod Xdivy Xlog1py Xlogy""": uniform(2, infer.broadcast),
    """NextAfter Polygamma ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad
    Zeta""": uniform(2, infer.broadcast),
    "PopulationCount": pure(1, infer.mapped(np.uint8)),
    "Greater GreaterEqual Less LessEqual": uniform(2, infer.compared),
    "Equal NotEqual": uniform(2, infer.compared, incompatible_shape_error=True),
    "ApproximateEqual": uniform(2, infer.compared, tolerance=1e-5),
    "IsFinite IsInf IsNan": pure(1, infer.mapped(np.bool_)),
    "Angle Bitcast ComplexAbs Imag L2Loss Real": pure(1),
    "Complex LowerBound UpperBound": uniform(2),
    "Cast": pure(1, Truncate=False),
    "AddN": uniform("1+", infer.same),
    "ClipByValue": uniform(3, infer.same),
    "Select SelectV2": pure(3),
    "LeakyRelu": pure(1, infer.same, alpha=0.2),
    "Bucketize": pure(1, infer.mapped(np.int32), boundaries=tuple),
    "BiasAdd": uniform(2, infer.same, data_format="NHWC"),
    "MatMul": uniform(2, transpose_a=False, transpose_b=False),
    "BatchMatMul BatchMatMulV2 BatchMatMulV3": pure(2, adj_x=False, adj_y=False),
    "Einsum": uniform("1+", equation=str),
    "Conv2D DepthwiseConv2dNative": uniform(2, **_WINDOW, dilations=(1,) * 4),
    "Conv2DBackpropInput": pure(3, **_WINDOW, dilations=(1,) * 4),
    "Conv3D": uniform(2, strides=tuple, padding=str, data_format="NDHWC", dilations=(1,) * 5),
    "AvgPool MaxPool": pure(1, **_WINDOW, ksize=tuple),
    "FusedBatchNorm FusedBatchNormV2": pure(5, results=5, epsilon=1e-4, data_format="NHWC", is_training=True),
    "FusedBatchNormV3": pure(5, results=6, epsilon=1e-4, data_format="NHWC", is_training=True),
    "All Any Max Mean Min Prod Sum": pure(2, keep_dims=False),
    "ArgMax ArgMin": pure(2),
    "Cumprod Cumsum": pure(2, infer.same, exclusive=False, reverse=False),
    "TopKV2": pure(2, results=2, sorted=True),
    "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum": pure(3),
    "SegmentSum": pure(2),
    "Bincount SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum": pure(3),
    "DenseBincount": pure(3, binary_output=False),
    "RaggedBincount": pure(4, binary_output=False),
}
_SHAPES = {
    "Const": checked(pure(0, infer.constant, value=object), infer.holds_its_value),
    "Identity PlaceholderWithDefault PreventGradient Snapshot StopGradient": pure(1, infer.same),
    "IdentityN": pure("0+", infer.each, MANY),
    "EnsureShape": stateful(1, infer.same, shape=object),
    "InvertPermutation Rank Shape Size Where": pure(1),
    "ShapeN": pure("1+", results=MANY),
    "BroadcastArgs BroadcastTo ExpandDims Fill Pad Reshape ReverseV2 Tile Transpose": pure(2),
    "MatrixBandPart PadV2 Range Slice": pure(3),
    "Squeeze": pure(1, squeeze_dims=()),
    "Pack": uniform("1+", axis=0),
    "Unpack": pure(1, results=MANY, axis=0),
    "ConcatV2": pure("2+"),
    "Split": pure(2, results=MANY),
    "SplitV": pure(3, results=MANY),
    "StridedSlice": pure(4, **_MASKS),
    "MirrorPad": pure(2, mode=str),
    "DepthToSpace SpaceToDepth": pure(1, block_size=int, data_format="NHWC"),
    "OneHot": pure(4, axis=-1),
    "Gather": pure(2, infer.gathered),
    "GatherV2": pure(3, batch_dims=0),
    "GatherNd": pure(2, bad_indices_policy=""),
    "ScatterNd TensorScatterAdd TensorScatterSub TensorScatterUpdate": pure(3, bad_indices_policy=""),
    "ReverseSequence": pure(2, infer.same, seq_dim=int, batch_dim=0),
    "Roll": pure(3, infer.same),
    "BatchToSpaceND SpaceToBatchND": pure(3),
    "Unique": pure(1, results=2),
    "UniqueWithCounts": pure(1, results=3),
    "SparseFillEmptyRows": pure(4, results=4),
    "SparseReorder": pure(3, results=2),
    "SparseSlice": pure(5, results=3),
    "SparseConcat": pure("6+", results=3, concat_dim=int),
    "SparseReduceSum": pure(4, keep_dims=False),
    "SparseTensorDenseMatMul": pure(4, adjoint_a=False, adjoint_b=False),
    "SparseReshape": pure(3, results=2),
    "SparseToDense": pure(4, validate_indices=True),
    "RaggedRange": pure(3, results=2),
    "RaggedGather": pure("3+", results=MANY),
    "RaggedTensorToSparse": pure("2+", results=3),
    "RaggedTensorToTensor": pure("4+", row_partition_types=tuple),
    "DynamicPartition": pure(2, results=MANY),
    "DynamicStitch ParallelDynamicStitch": pure("2+"),
}
_IMAGES = {
    "ResizeBicubic ResizeBilinear ResizeNearestNeighbor": pure(
        2, align_corners=False, half_pixel_centers=False
    ),
    "CropAndResize": pure(4, method="bilinear", extrapolation_value=0.0),
    "ResizeArea": pure(2, align_corners=False),
    "ScaleAndTranslate": pure(4, kernel_type="lanczos3", antialias=True),
}
_RANDOM = {
    "StatelessRandomGetAlg": pure(0, infer.scalar(np.int32)),
    "StatelessRandomGetKeyCounter": pure(1, results=2),
    "StatelessRandomGetKeyCounterAlg": pure(1, results=3),
    "StatelessRandomNormal StatelessRandomUniform StatelessRandomUniformFullInt StatelessTruncatedNormal": pure(
        2
    ),
    """StatelessRandomNormalV2 StatelessRandomUniformV2 StatelessRandomUniformFullIntV2 StatelessRandomUniformInt
    StatelessShuffle StatelessTruncatedNormalV2""": pure(4),
    "StatelessRandomUniformIntV2": pure(6),
    "StatelessMultinomial": pure(3),
    "RandomStandardNormal RandomUniform TruncatedNormal": stateful(1, seed=0, seed2=0),
    "RandomUniformInt": stateful(3, seed=0, seed2=0),
    "RngReadAndSkip": stateful(3),
}
_CROSS: dict[str, Any] = {"hashed_output": bool, "num_buckets": int, "hash_key": int}
_SEQUENCES: dict[str, Any] = {"context_dense_shapes": (), "feature_list_dense_shapes": ()}
_GROUPS = ("context_sparse", "context_dense", "feature_list_sparse", "feature_list_dense")
_KEYS: dict[str, Any] = {f"{group}_keys": tuple for group in _GROUPS}
_COUNTS: dict[str, Any] = {f"N{group}": 0 for group in _GROUPS}
_FEATURES = {
    "ParseExample": pure("2+", results=MANY, dense_shapes=tuple),
    "ParseExampleV2": pure("5+", results=MANY, dense_shapes=tuple),
    "ParseSingleExample": pure("1+", results=MANY, dense_shapes=tuple, sparse_keys=tuple, dense_keys=tuple),
    "ParseSequenceExample": pure(
        "2+",
        results=MANY,
        feature_list_dense_missing_assumed_empty=tuple,
        **_SEQUENCES,
        **_KEYS,
    ),
    "ParseSequenceExampleV2": pure("9+", results=MANY, **_SEQUENCES),
    "ParseSingleSequenceExample": pure("3+", results=MANY, **_SEQUENCES, **_COUNTS),
    "SparseCross": pure("1+", results=3, N=int, **_CROSS),
    "SparseCrossV2": pure("2+", results=3, N=int),
    "SparseCrossHashed": pure("4+", results=3, N=int),
    "RaggedCross": pure("1+", results=2, input_order=str, **_CROSS),
}
_LISTS = {
    "EmptyTensorList TensorListFromTensor TensorListPushBack TensorListReserve": pure(2),
    "TensorListLength": pure(1, infer.scalar(np.int32)),
    "TensorListGather TensorListGetItem TensorListScatterIntoExistingList": pure(3),
    "TensorListSetItem": pure(3, resize_if_index_out_of_bounds=False),
    "TensorListStack": pure(2, num_elements=-1),
}
_STRINGS = {
    "StringLower StringUpper": pure(1, infer.same, encoding=""),
    "StringStrip": pure(1, infer.same),
    "StaticRegexReplace": pure(1, infer.same, pattern=str, rewrite=str, replace_global=True),
    "RegexReplace": pure(3, infer.same, replace_global=True),
    "StaticRegexFullMatch": pure(1, infer.mapped(np.bool_), pattern=str),
    "RegexFullMatch": pure(2, infer.mapped(np.bool_)),
    "StringSplit": pure(2, infer.split_strings, 3, skip_empty=True),
    "StringSplitV2": pure(2, infer.split_strings, 3, maxsplit=-1),
    "StringJoin": pure("1+", infer.mapped(STRING), separator=""),
    "ReduceJoin": pure(2, keep_dims=False, separator=""),
    "UnsortedSegmentJoin": pure(3, separator=""),
    "StringFormat": pure("0+", infer.scalar(STRING), strtemplate="%s", placeholder="%s", summarize=3),
    "StringLength": pure(1, infer.mapped(np.int32), unit="BYTE"),
    "Substr": pure(3, infer.mapped(STRING), unit="BYTE"),
    "AsString": pure(
        1, infer.mapped(STRING), precision=-1, scientific=False, shortest=False, width=-1, fill=""
    ),
    "StringToNumber": pure(1, infer.mapped(np.float32)),
    "StringToHashBucketFast": pure(1, infer.mapped(np.int64), num_buckets=int),
    "StringToHashBucketStrong": pure(1, infer.mapped(np.int64), num_buckets=int, key=tuple),
    "StringNGrams": pure(
        2, results=2, separator=str, ngram_widths=tuple, left_pad=str, right_pad=str, pad_width=int,
        preserve_short_sequences=bool,
    ),
    "DecodeRaw": pure(1, little_endian=True),
    "UnicodeDecode": pure(1, results=2, **_DECODE),
    "UnicodeEncode": pure(2, **_UNICODE, output_encoding=str),
}  # fmt: skip
# A read is stateful too: it may fail, and must keep its place among the writes.
_RESOURCES = {
    "HashTable MutableHashTable": stateful(0, **_TABLE),
    "HashTableV2 MutableHashTableV2 MutableHashTableOfTensorsV2": stateful(0, infer.table, **_TABLE),
    "MutableDenseHashTableV2": stateful(
        2, infer.table, **_SHARED, value_dtype=object, use_node_name_sharing=False
    ),
    "AnonymousHashTable AnonymousMutableHashTable": stateful(0, infer.table, **_TYPED),
    "LookupTableFind LookupTableFindV2": stateful(3, infer.found),
    "LookupTableSize LookupTableSizeV2": stateful(1, infer.scalar(np.int64)),
    "LookupTableExport LookupTableExportV2": stateful(1, results=2),
    """InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2 LookupTableInsert
    LookupTableInsertV2 ResourceScatterAdd ResourceScatterSub ResourceScatterUpdate""": stateful(
        3, results=0
    ),
    "InitializeTableFromTextFile InitializeTableFromTextFileV2": stateful(
        2, results=0, key_index=int, value_index=int, vocab_size=-1, delimiter="\t", offset=0
    ),
    "AssignAddVariableOp AssignSubVariableOp LookupTableRemoveV2": stateful(2, results=0),
    "ResourceScatterNdAdd ResourceScatterNdSub ResourceScatterNdUpdate": stateful(
        3, results=0, bad_indices_policy=""
    ),
    "ResourceStridedSliceAssign": stateful(5, results=0, **_MASKS),
    "VarHandleOp": stateful(0, **_SHARED),
    "ReadVariableOp": stateful(1, infer.read),
    "AssignVariableOp": stateful(2, results=0, validate_shape=False),
    "VarIsInitializedOp": stateful(1, infer.scalar(np.bool_)),
    "VariableShape": stateful(1),
    "ResourceGather": stateful(2, batch_dims=0),
    "DestroyResourceOp": stateful(1, results=0, ignore_lookup_error=True),
}
_V1 = {
    "Variable VariableV2": stateful(0, **_SHARED),
    "Assign": stateful(2, validate_shape=True),
    "AssignAdd AssignSub": stateful(2),
    "ScatterAdd ScatterNdAdd ScatterNdSub ScatterNdUpdate ScatterSub ScatterUpdate": stateful(3),
    "IsVariableInitialized RefIdentity": stateful(1),
    "TensorArrayV3": stateful(
        1, results=2, dtype=object, dynamic_size=False, clear_after_read=True, identical_element_shapes=False
    ),
    "TensorArrayScatterV3 TensorArraySplitV3 TensorArrayWriteV3": stateful(4),
    "TensorArrayGatherV3 TensorArrayReadV3": stateful(3),
    "TensorArrayConcatV3": stateful(2, results=2),
    "TensorArraySizeV3": stateful(2),
    "TensorArrayCloseV3": stateful(1, results=0),
}
# Real exports call stateful functions through the "stateless" ops, so none of these is pure.
_CONTROL = {
    "LegacyCall PartitionedCall StatefulPartitionedCall": checked(
        stateful("0+", results=MANY, f=str), infer.matches_callee
    ),
    "If StatelessIf": checked(
        stateful("1+", results=MANY, then_branch=str, else_branch=str), infer.matches_branches
    ),
    "Case StatelessCase": checked(stateful("1+", results=MANY, branches=tuple), infer.matches_branches),
    "StatelessWhile While": checked(stateful("0+", results=MANY, cond=str, body=str), infer.matches_loop),
    "IfRegion": checked(stateful(1, results=MANY), infer.yields_its_results, regions=2),
    "CaseRegion": checked(stateful(1, results=MANY), infer.yields_its_results, regions=MANY),
    "WhileRegion": checked(stateful("0+", results=MANY), infer.yields_its_state, regions=2),
    "Yield": replace(pure("0+", results=0), traits=(IsTerminator(),)),
    "NoOp": stateful(0, results=0),
    "Assert": stateful("1+", results=0),
    "CheckNumerics": stateful(1, infer.same, message=str),
    "ToBool": pure(1, infer.scalar(np.bool_)),
}

SIGNATURES = {
    name: signature
    for table in (_NUMBERS, _SHAPES, _IMAGES, _RANDOM, _FEATURES, _LISTS, _STRINGS, _RESOURCES, _V1, _CONTROL)
    for names, signature in table.items()
    for name in names.split()
}
SAVED_MODEL = {
    "session_initializer": checked(stateful(0, results=0, initializers=tuple), infer.names_functions),
    "asset": stateful(0, results=0, sym_name=str, filename=str),
    "global_tensor": stateful(0, results=0, sym_name=str),
}
