"""ONNX, as a hunt sees it."""

from collections.abc import Sequence

import numpy as np
from onnx import printer
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ....dialects.core.attributes import to_attribute
from ....dialects.core.errors import InvalidInput, Unsupported
from ....dialects.core.ops import Op, OpDef
from ....dialects.core.structure import walk
from ....dialects.core.types import Array
from ....dialects.core.verifier import verify
from ....dialects.onnx.definitions import OnnxOp
from ....dialects.onnx.versions import OPSETS
from ....formats.onnx import from_proto, to_proto
from ...hunt.format import Format
from . import plain
from .open_results import is_open
from .presets import PRESETS

_LONGEST_TEXT = 4000


class _Onnx(Format):
    name, suffix, plain = "onnx", ".onnx", plain
    runtime, packages, is_light = "onnxruntime", ("onnx", "onnxruntime"), True
    presets, pipeline = PRESETS, "onnx-fuse"
    dtypes = tuple(map(np.dtype, ["f4"] * 9 + ["i8", "i8", "i4", "i4", "?", "?", "f8", "f2", "u1", "i1"]))
    versions = (18, 18, 18, 13, 13, 17, 17, 21, 21, 23, 11, 11, 12, 10, 9, 14, 19)
    families = (
        "Add Sub Mul Div Neg Add Mul Div Reciprocal Pow Sqrt Abs Exp Log Sum Identity",
        "Clip Relu Min Max Clip Relu Min Max LeakyRelu Abs HardSigmoid Neg",
        "Reshape Transpose Squeeze Unsqueeze Flatten Expand Reshape Transpose Tile Identity Dropout",
        "Slice Concat Split Gather Slice Concat Pad ScatterND Unsqueeze Squeeze",
        "Shape Gather Slice Concat Reshape Unsqueeze Cast ConstantOfShape Expand Size Range",
        "MatMul Gemm Transpose Add Mul Div Reshape BatchNormalization Relu MatMul Gemm Sum",
        "Conv ConvTranspose BatchNormalization Add Mul Conv Pad Relu Clip",
        "Pad Conv MaxPool AveragePool Pad LpPool Cast",
        "Where Not And Or Xor Equal Less Greater Cast Where Not",
        "Cast CastLike Cast ConstantOfShape Floor Round Add Div",
        "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL2 Unsqueeze Squeeze Transpose Reshape",
        "ArgMax ArgMin Softmax LogSoftmax Log Exp Sqrt Sigmoid Tanh TopK Transpose",
        "Sigmoid HardSigmoid Mul Tanh Erf Softplus Add Div Clip LayerNormalization",
        "QuantizeLinear DequantizeLinear Relu Clip MatMul Transpose Reshape MaxPool Add",
        "If Loop Identity Add SequenceAt SplitToSequence SequenceConstruct ConcatFromSequence",
    )
    binary = "Add Sub Mul Div Pow Min Max Sum MatMul Gemm Where And Or Xor Equal Less Greater Concat Reshape Expand"
    idioms = (
        *(
            "Add|Sub|Mul|Div",
            "Add|Mul|Pow|And|Or|Where",
            "Slice|Pad|Expand|Tile|Reshape",
            "ScatterND|Gather|Split",
        ),
        *("Add|Sub|Mul|Div Add|Sub|Mul|Div", "Mul Div|Reciprocal", "Clip|Relu Clip|Relu", "Min|Max Min|Max"),
        *(
            "Add|Mul Conv|ConvTranspose",
            "BatchNormalization Conv|ConvTranspose",
            "Relu|Clip|LeakyRelu Conv|Gemm",
        ),
        *("Conv Pad", "MaxPool|AveragePool Pad", "BatchNormalization Gemm|MatMul", "Add|Mul|Div MatMul"),
        *("Add|Mul|Sum Gemm", "MatMul|Gemm Transpose", "MatMul Mul|Div", "Transpose Gemm|MatMul"),
        *(
            "Reshape MatMul Reshape",
            "Reshape|Flatten Reshape|Flatten|Squeeze|Unsqueeze",
            "Transpose Transpose",
        ),
        *("Squeeze|Unsqueeze Squeeze|Unsqueeze", "Slice Slice", "Concat Concat|Slice|Split", "Cast Cast"),
        *("Cast ConstantOfShape", "Add|Mul|Where Expand", "Where Not", "Log Softmax", "Softmax Add"),
        *(
            "Unsqueeze ReduceSum|ReduceMean|ReduceMax|ReduceProd",
            "ArgMax|ArgMin Exp|Log|Sqrt|Softmax|LogSoftmax",
        ),
        *("Gather|Slice Shape", "Reshape|Expand Shape|Concat", "Transpose Reshape Transpose"),
        *("Transpose Add|Relu|Pad|Slice|Concat|Softmax|ReduceSum|ArgMax|Tile|Squeeze|Split Transpose",),
        *("QuantizeLinear Relu|Clip|DequantizeLinear", "DequantizeLinear QuantizeLinear DequantizeLinear"),
        *("QuantizeLinear Add|Mul|MatMul|MaxPool|AveragePool|Softmax|Sigmoid|Concat DequantizeLinear",),
    )
    inverses = (
        *("Add Sub", "Mul Div", "Exp Log", "Pow Sqrt", "Squeeze Unsqueeze", "Split Concat", "Slice Concat"),
        *("Pad Slice", "Min Max", "QuantizeLinear DequantizeLinear", "DepthToSpace SpaceToDepth"),
        *("Flatten Reshape", "Expand Slice", "Gather Unsqueeze", "Sin Asin", "Tanh Atanh"),
    )

    def set_version(self, module: ModuleOp, version: int) -> None:
        if version:
            module.attributes.setdefault(OPSETS, to_attribute({"ai.onnx": version}))

    def is_common(self, op: OpDef) -> bool:
        return isinstance(op, OnnxOp) and not op.schema.domain and op.schema.standard is not None

    def exported(self, module: ModuleOp) -> bytes:
        ops = (op.definition for op in walk(module) if isinstance(op, Op))
        if any(isinstance(op, OnnxOp) and not op.schema.domain and op.schema.standard is None for op in ops):
            raise Unsupported("ONNX's checker does not check its experimental ops")
        model = to_proto(module)
        try:
            plain.check(model, model)
        except Exception as error:  # they share no base class
            raise Unsupported(f"ONNX's checker refuses the original: {error}") from error
        return plain.write(model)

    def shown(self, model: bytes) -> str:
        try:
            return printer.to_text(plain.read(model))[:_LONGEST_TEXT]
        except Exception:  # an optimizer may return anything
            return "this is not an ONNX model"

    def input_names(self, model: bytes, count: int) -> list[str]:
        return plain.inputs_of(plain.read(model))

    def is_untouched(self, before: bytes, after: bytes) -> bool:
        try:
            old, new = plain.read(before), plain.read(after)
        except Exception:
            return False
        for model in (old, new):
            del model.graph.value_info[:]
            for node in model.graph.node:
                node.ClearField("name")
        parts = ("node", "initializer", "input", "output")
        is_alike = all(getattr(old.graph, part) == getattr(new.graph, part) for part in parts)
        return is_alike and (old.opset_import, old.functions) == (new.opset_import, new.functions)

    def problem(self, before: bytes, after: bytes) -> str:
        try:
            plain.check(plain.read(after), plain.read(before))
        except Exception as error:
            return " ".join(str(error).split()) if after else "it returned no model"
        return ""

    def imported(self, after: bytes, before: bytes) -> ModuleOp:
        try:
            model, original = plain.read(after), plain.read(before)
        except Exception as error:
            raise InvalidInput("this is not an ONNX model") from error
        results = {each.name: each for each in model.graph.output}
        kept = [results.get(each.name, each) for each in original.graph.output]
        inputs = {each.name: each for each in model.graph.input}
        given = [inputs.get(each.name, each) for each in original.graph.input]
        for side, ports in ((model.graph.input, given), (model.graph.output, kept)):
            copies = [type(port).FromString(port.SerializeToString()) for port in ports]
            del side[:]
            side.extend(copies)
        verify(module := from_proto(model))
        return module

    def is_open(self, op: Operation, operands: Sequence[Array], results: Sequence[Array]) -> bool:
        return is_open(op, operands, results)


FORMAT = _Onnx()
