"""TensorFlow's ops on tensors, against its CPU kernels. TensorFlow is imported only when one runs."""

from functools import cache

import ml_dtypes
from xdsl.dialects.builtin import FunctionType

from passwright.dialects import PasswrightError
from passwright.dialects.core.structure import functions_of
from passwright.dialects.core.types import view
from passwright.dialects.tf.ops import OPS
from passwright.interp import Runner
from passwright.proptest.draw.catalog import generators_of
from passwright.proptest.judge.contract import Comparison
from passwright.proptest.tf.oracle import TensorFlowSession

from .engine import Form, Sweep
from .tf_known import KNOWN

DTYPES = ["f4", "f4", "f4", "f8", "f2", ml_dtypes.bfloat16, "c8", "c16", "?", object, object]
DTYPES += ["i1", "i2", "i4", "i4", "i8", "i8", "u1", "u2", "u4", "u8"]
LACKS_A_KERNEL = (
    "Could not find device", "not in the list of allowed", "No OpKernel", "No WhereOp", "TileOp : The input data type is not supported",
    "cannot be converted to a boolean", "supports dilated rates of 1", "does not support dilations",
    "not yet support dilation",
    "0, 0 not less than 0",  # MirrorPad of an empty axis, by nothing
    "but params is empty",  # GatherNd of slices that are empty
)  # fmt: skip
UNSWEPT = {
    "It works on a tensor list: tests/tf/test_state_against_tensorflow.py": """EmptyTensorList TensorListFromTensor
        TensorListGather TensorListGetItem TensorListLength TensorListPushBack TensorListReserve
        TensorListScatterIntoExistingList TensorListSetItem TensorListStack""",
    "It works on a table: tests/tf/test_state_against_tensorflow.py": """AnonymousHashTable AnonymousMutableHashTable
        HashTable HashTableV2 InitializeTable InitializeTableFromTextFile InitializeTableFromTextFileV2
        InitializeTableV2 LookupTableExport LookupTableExportV2 LookupTableFind LookupTableFindV2 LookupTableImport
        LookupTableImportV2 LookupTableInsert LookupTableInsertV2 LookupTableRemoveV2 LookupTableSize
        LookupTableSizeV2 MutableDenseHashTableV2 MutableHashTable MutableHashTableOfTensorsV2 MutableHashTableV2""",
    "It works on a variable: tests/tf/test_state_against_tensorflow.py": """AssignAddVariableOp AssignSubVariableOp
        AssignVariableOp DestroyResourceOp ReadVariableOp ResourceGather ResourceScatterAdd ResourceScatterNdAdd
        ResourceScatterNdSub ResourceScatterNdUpdate ResourceScatterSub ResourceScatterUpdate
        ResourceStridedSliceAssign VarHandleOp VarIsInitializedOp VariableShape""",
    "It parses a protocol buffer: tests/tf/test_examples.py": """ParseExample ParseExampleV2 ParseSequenceExample
        ParseSequenceExampleV2 ParseSingleExample ParseSingleSequenceExample""",
    "It needs a V1 graph: tests/tf/test_v1_graphs.py": """Assign AssignAdd AssignSub IsVariableInitialized RefIdentity
        PlaceholderWithDefault
        ScatterAdd ScatterNdAdd ScatterNdSub ScatterNdUpdate ScatterSub ScatterUpdate TensorArrayCloseV3
        TensorArrayConcatV3 TensorArrayGatherV3 TensorArrayReadV3 TensorArrayScatterV3 TensorArraySizeV3
        TensorArraySplitV3 TensorArrayV3 TensorArrayWriteV3 Variable VariableV2""",
    "It has a state: tests/tf/test_v1_graphs.py": "RandomStandardNormal RandomUniform RandomUniformInt RngReadAndSkip TruncatedNormal",
    "It is a part of a program, and no kernel: tests/tf/test_structure.py": """Assert Case CaseRegion Const If IfRegion
        LegacyCall NoOp PartitionedCall StatefulPartitionedCall StatelessCase StatelessIf StatelessWhile While
        WhileRegion Yield""",
}


def unranked(module):
    """A copy in which every shape comes from the operands."""
    main = functions_of(copy := module.clone())["main"]
    block = main.body.block
    for value in [*block.args, *(x for op in block.ops if op.name != "tf.Const" for x in op.results)]:
        value._type = view(value.type).with_shape(None).attribute
    main.properties["function_type"] = FunctionType.from_lists(block.arg_types, block.last_op.operand_types)
    return copy


def forms(module, op, random):
    label, ours = ("as drawn", module) if random.random() < 0.7 else ("unranked", unranked(module))
    session, run = TensorFlowSession(module), cache(lambda: Runner().compile(ours))

    def ask(inputs):
        """Where TensorFlow finds the operands invalid and we do not, its results are none, and so differ."""
        try:
            return session.run(None, inputs)
        except PasswrightError as error:
            if any(text in error.message for text in LACKS_A_KERNEL):
                raise
            run()(*inputs)
            return []

    yield Form(label, lambda: ours, ask)


def difference(case, theirs, ours):
    """What these do is within a rounding, so they are held to the last bit."""
    is_exact = case.op.name == "tf.NextAfter" or case.attributes.get("Truncate")
    found = is_exact and Comparison(theirs, ours, "exact")
    return found.describe("by the library", "by passwright") if found else ""


SWEEP = Sweep(
    "tf",
    [each.definition for each in generators_of("tf") if each.definition in OPS.values()],
    DTYPES,
    forms,
    KNOWN,
    programs=40,
    shares={
        "Nd$|Scatter": 3,
        "Stateless": 0.075,
        "Resize|Scale|Cross|Dynamic|Norm(V2)?$|Sparse(Reo|Sl|Con|Red|Ten)|Raw|Backprop": 0.25,
    },
    difference=difference,
    unswept={f"tf.{name}": reason for reason, names in UNSWEPT.items() for name in names.split()},
    # AvgPool has none in TensorFlow, and only Conv2D dilates on a CPU. The three share one lowering.
    unset={
        "tf.AvgPool": "explicit_paddings",
        "tf.Conv2DBackpropInput": "dilations",  # test_corners.py holds it to Conv2D
        "tf.Conv3D": "dilations",
        "tf.DepthwiseConv2dNative": "dilations",
    },
)
