"""A dialect as xDSL's users write them, in each of the usual styles. It knows nothing of passwright."""

from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseArrayBase,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    StringAttr,
    TensorType,
    f32,
    i32,
    i64,
)
from xdsl.dialects.utils import EnumAttribute
from xdsl.interpreter import (
    InterpreterFunctions,
    ReturnedValues,
    impl,
    impl_terminator,
    register_impls,
)
from xdsl.ir import Dialect, ParametrizedAttribute, SpacedOpaqueSyntaxAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Commutative, IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum


@irdl_op_definition
class AverageOp(IRDLOperation):
    """On scalars, with no constructor."""

    name = "toy.average"
    T: ClassVar = VarConstraint("T", base(IntegerType))
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(T)
    traits = traits_def(Pure(), Commutative())
    assembly_format = "$lhs `,` $rhs attr-dict `:` type($result)"


@irdl_op_definition
class TimesOp(IRDLOperation):
    """Its constructor has the attribute first, and under another name."""

    name = "toy.times"
    input = operand_def(i32)
    result = result_def(i32)
    factor = prop_def(IntegerAttr[i32])
    traits = traits_def(Pure())

    def __init__(self, k, x):
        super().__init__(
            operands=[SSAValue.get(x)], result_types=[i32], properties={"factor": IntegerAttr(k, i32)}
        )


@irdl_op_definition
class DivideOp(IRDLOperation):
    """Its constructor changes an argument."""

    name = "toy.divide"
    input = operand_def(TensorType[AnyFloat])
    result = result_def(TensorType[AnyFloat])
    inverse = prop_def(FloatAttr)
    traits = traits_def(Pure())

    def __init__(self, x, divisor):
        assert isinstance(x.type, TensorType)
        super().__init__(
            operands=[x], result_types=[x.type], properties={"inverse": FloatAttr(1 / divisor, f32)}
        )


@irdl_op_definition
class MatmulOp(IRDLOperation):
    """Only its implementation knows the result's shape."""

    name = "toy.matmul"
    lhs = operand_def(TensorType[f32])
    rhs = operand_def(TensorType[f32])
    result = result_def(TensorType[f32])
    traits = traits_def(Pure())

    def verify_(self):
        a, b = (x.type.get_shape() for x in self.operands)
        if (len(a), len(b)) != (2, 2) or a[1] != b[0]:
            raise VerifyException("the matrices do not fit")


@irdl_op_definition
class PermuteOp(IRDLOperation):
    name = "toy.permute"
    input = operand_def(TensorType)
    result = result_def(TensorType)
    order = prop_def(DenseArrayBase[i64])
    traits = traits_def(Pure())


@irdl_op_definition
class ActivateOp(IRDLOperation):
    """Only its implementation knows which strings it takes."""

    name = "toy.activate"
    input = operand_def(i32)
    result = result_def(i32)
    function = prop_def(StringAttr)


class Mode(StrEnum):
    LOWEST = "lowest"
    HIGHEST = "highest"


@irdl_attr_definition
class ModeAttr(EnumAttribute[Mode], SpacedOpaqueSyntaxAttribute):
    name = "toy.mode"


@irdl_op_definition
class PickOp(IRDLOperation):
    name = "toy.pick"
    T: ClassVar = VarConstraint("T", base(TensorType))
    inputs = var_operand_def(T)
    result = result_def(T)
    mode = opt_prop_def(ModeAttr)
    traits = traits_def(Pure())


@irdl_attr_definition
class BoxType(ParametrizedAttribute, TypeAttribute):
    name = "toy.box"


@irdl_op_definition
class BoxOp(IRDLOperation):
    name = "toy.box"
    input = operand_def(i32)
    result = result_def(BoxType)


@irdl_op_definition
class TwiceOp(IRDLOperation):
    """Applies its region two times to what is in a box."""

    name = "toy.twice"
    box = operand_def(BoxType)
    result = result_def(i32)
    body = region_def("single_block")


@irdl_op_definition
class GiveOp(IRDLOperation):
    name = "toy.give"
    value = operand_def(i32)
    traits = traits_def(IsTerminator())


@irdl_op_definition
class MysteryOp(IRDLOperation):
    name = "toy.mystery"
    result = result_def(i32)


TOY = Dialect(
    "toy",
    [
        AverageOp,
        TimesOp,
        DivideOp,
        MatmulOp,
        PermuteOp,
        ActivateOp,
        PickOp,
        BoxOp,
        TwiceOp,
        GiveOp,
        MysteryOp,
    ],
    [ModeAttr, BoxType],
)


@register_impls
class ToyFunctions(InterpreterFunctions):
    @impl(AverageOp)
    def average(self, interpreter, op, args):
        return ((args[0] + args[1]) >> 1,)

    @impl(TimesOp)
    def times(self, interpreter, op, args):
        assert isinstance(args[0], IntegerAttr)
        return (IntegerAttr(args[0].value.data * op.factor.value.data, i32, truncate_bits=True),)

    @impl(DivideOp)
    def divide(self, interpreter, op, args):
        args[0][...] *= op.inverse.value.data
        return args

    @impl(MatmulOp)
    def matmul(self, interpreter, op, args):
        return (args[0] @ args[1],)

    @impl(PermuteOp)
    def permute(self, interpreter, op, args):
        return (args[0].transpose(op.order.get_values()),)

    @impl(ActivateOp)
    def activate(self, interpreter, op, args):
        return ({"relu": max(args[0], 0), "negate": -args[0]}[op.function.data],)

    @impl(PickOp)
    def pick(self, interpreter, op, args):
        return ((np.min if op.mode and op.mode.data is Mode.LOWEST else np.max)(args, axis=0),)

    @impl(BoxOp)
    def box(self, interpreter, op, args):
        return ({"inside": args[0]},)

    @impl(TwiceOp)
    def twice(self, interpreter, op, args):
        return interpreter.run_ssacfg_region(
            op.body, interpreter.run_ssacfg_region(op.body, (args[0]["inside"],))
        )

    @impl_terminator(GiveOp)
    def give(self, interpreter, op, args):
        return ReturnedValues((args[0] + 1,)), ()
