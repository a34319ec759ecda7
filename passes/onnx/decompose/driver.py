"""The pass, and the rules that it runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ....dialects.core.errors import Declined, Unsupported
from ....dialects.core.structure import walk
from ....dialects.core.types import view
from ....dialects.onnx.definitions import OnnxOp
from ....dialects.onnx.schemas import Schema, first_opset
from ....dialects.onnx.types import is_unknown
from ....dialects.onnx.versions import opsets_of
from ...engine.driver import RuleSet, RuleSlot
from ...engine.rules import Rule, rule
from ..derivation import derive_shapes
from ..refinement import Refine, try_rules
from . import (
    activations,
    attention,
    blocks,
    embedding,
    experts,
    functions,
    grouped_attention,
    images,
    linear,
    linear_attention,
    nchwc,
    normalization,
    onnx_mlir,
    packed_requests,
    quantized,
    recurrent,
    reorders,
    rotary,
    sparse_attention,
    standard,
    streams,
    tensors,
)

FAMILIES = (
    *(activations, attention, blocks, embedding, experts, grouped_attention, images, linear),
    *(linear_attention, nchwc, normalization, packed_requests, quantized, recurrent, rotary),
    *(sparse_attention, streams, tensors),
)


def decomposition(*ops: OnnxOp) -> Callable[[Callable[..., Any]], Rule]:
    """As `@rule`, for an op of your own domain. `onnx-decompose` and the runner both use it."""

    def register(function: Callable[..., Any]) -> Rule:
        _USERS_RULES.add(made := rule(*ops)(function))
        return made

    return register


_USERS_RULES = RuleSlot()
DECOMPOSITIONS = RuleSet(
    _USERS_RULES, RuleSet.of(*FAMILIES), functions.upgrade_old_version, onnx_mlir.spell_out_extra_op
)
SPELLED_OUT = RuleSet.of(standard)
"""Standard ops that old opsets lack, in terms of older ones."""


def decomposed_ops() -> list[OnnxOp]:
    """onnxruntime's ops that have a decomposition."""
    rules = (each for each in RuleSet.of(*FAMILIES) if isinstance(each, Rule))
    ops = {op for each in rules for op in each.patterns if isinstance(op, OnnxOp)}
    return sorted(ops, key=lambda op: (op.schema.domain, op.schema.name))


def refusals(module: ModuleOp) -> Iterator[tuple[Operation, str]]:
    """Why each op that has a decomposition cannot use it. What follows an unknown op is spared."""
    for op in walk(module):
        is_legacy = getattr(getattr(op, "definition", None), "is_legacy", False)
        if is_legacy or not DECOMPOSITIONS.candidates(op.name):
            continue
        try:
            try_rules(DECOMPOSITIONS, op)
        except Declined as declined:
            if not any(is_unknown(view(type)) for type in op.operand_types):
                yield op, declined.message


@dataclass(frozen=True)
class DecomposePass(ModulePass):
    """Rewrite custom ONNX ops as standard ones; {functions=true} also expands standard function ops."""

    name = "onnx-decompose"
    functions: bool = False
    partial: bool = False
    """Leave a form that cannot be decomposed as it is, instead of refusing the model."""
    nchwc_block: int = 0
    """The channels in a block on the CPU that optimized the model. By default, what it shows, or this CPU's."""
    domain: Literal["", "ai.onnx", "com.microsoft"] = ""
    """What the result is for, as in `onnx-fuse`. A model that such a runtime takes already is left as it is."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.domain and not any(map(self._is_foreign, walk(op))):
            return
        if block := self.nchwc_block or nchwc.evident_block_size(op):
            nchwc.set_block_size(op, block)
        derive_shapes(op, DECOMPOSITIONS)
        opset = opsets_of(op).get("")
        too_new = [
            each
            for each in SPELLED_OUT
            if isinstance(each, Rule)
            and (self.functions or (opset and opset < first_opset("", min(each.roots).removeprefix("onnx."))))
        ]
        expansions = [functions.expand_function] if self.functions else []
        rules = RuleSet(Refine(), DECOMPOSITIONS, too_new, expansions)
        if any(each.name in nchwc.REORDERS for each in walk(op)):
            # Reorders are spelled out last, so that those between two ops cancel first.
            others = (each for each in rules if not (isinstance(each, Rule) and each.roots & nchwc.REORDERS))
            RuleSet(others, RuleSet.of(reorders)).apply(op)
        rules.apply(op)
        if not self.partial and (refused := next(refusals(op), None)):
            raise Unsupported(f"cannot be decomposed: {refused[1]}", refused[0])

    def _is_foreign(self, op: Operation) -> bool:
        schema = getattr(getattr(op, "definition", None), "schema", None)
        if not isinstance(schema, Schema) or schema.standard is not None:
            return False
        return self.domain != "com.microsoft" or schema.domain not in (
            "",
            self.domain,
            f"{self.domain}.nchwc",
        )
