"""A subgraph that runs once for each token, on a cache that grows."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region, SSAValue

from .....dialects import onnx
from .....dialects.core.builder import Builder, constant_of
from .....dialects.core.regions import yielded
from .....dialects.core.structure import captures, reachable_functions
from .....dialects.core.types import Array, view
from .....dialects.core.xdsl_private import clone
from .....passes.engine.lowering import forget_sizes
from ....execution import current_execution
from ....program import Program
from ....registry import Body


class Graph:
    """As a function of its own, it is planned once for all sizes. As a body, each op would be lowered for each."""

    def __init__(self, region: Region) -> None:
        self.inputs = [view(type) for type in region.block.arg_types]
        outer = captures(region)
        self._passed = [index for index, value in enumerate(outer) if constant_of(value) is None]
        block = Block(
            arg_types=[value.type for value in (*region.block.args, *(outer[i] for i in self._passed))]
        )
        mapped: dict[SSAValue, SSAValue] = dict(
            zip((*region.block.args, *(outer[i] for i in self._passed)), block.args)
        )
        with Builder(block, onnx.VOCABULARY).active():
            for value in outer:
                if (array := constant_of(value)) is not None:
                    mapped[value] = onnx.VOCABULARY.constant(array).ssa
        block.add_ops(clone(op, mapped) for op in list(region.block.ops)[:-1])
        block.add_op(last := func.ReturnOp(*(mapped[value] for value in yielded(region))))
        forget_sizes(body := Region(block))
        functions = current_execution().functions
        self._name = "subgraph" + "_" * max(map(len, functions), default=0)
        main = func.FuncOp(self._name, (block.arg_types, last.operand_types), body)
        self._program = Program(ModuleOp([main, *map(clone, reachable_functions(main, functions)[1:])]))

    def run(self, body: Body, inputs: Sequence[Array]) -> list[Array]:
        """`body` brings the values that the region captures."""
        captured: Sequence[Any] = getattr(body, "args", ())
        return list(self._program.call(self._name, *inputs, *(captured[index] for index in self._passed)))
