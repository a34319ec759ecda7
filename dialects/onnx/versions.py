"""Opsets. An old op is respelled in the newest opset when it is read, and in the file's when it is written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np
from onnx import defs
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import Rewriter

from ..core.attributes import to_python
from ..core.builder import Builder, Value, as_values
from ..core.errors import Declined, check, require
from ..core.ops import operands_of
from ..core.structure import walk
from .definitions import RESULT_NAMES, OnnxOp
from .domains import DEFAULT as op
from .domains import DOMAINS, VOCABULARY, Custom, identity_of, subgraph
from .inference import body_types
from .retired import REMOVED_IN, RESPELLED, RETIRED
from .schemas import Schema, history, parameter_at, schema_at, words
from .types import is_absent, type_name

OPSETS = "onnx.opsets"
"""The module's attribute that holds the opsets of its file, by domain."""
OLDEST = 7


def opsets_of(module: Operation) -> dict[str, int]:
    stored = to_python(module.attributes[OPSETS]) if OPSETS in module.attributes else {}
    return {"" if domain == "ai.onnx" else domain: version for domain, version in stored.items()}


@dataclass(frozen=True)
class Node:
    """An op as one opset spells it."""

    operands: Sequence[Any]
    attributes: Mapping[str, Any]
    count: int
    regions: Sequence[Region] = ()

    def operand(self, index: int) -> Any:
        return self.operands[index] if index < len(self.operands) else None

    def having(self, **attributes: Any) -> "Node":
        return replace(
            self, attributes={k: v for k, v in {**self.attributes, **attributes}.items() if v is not None}
        )

    def build(self, definition: OnnxOp) -> Sequence[Value]:
        return definition.many(*self.operands, result=self.count, regions=self.regions, **self.attributes)


_REDUCTIONS = words("L1 L2 LogSum LogSumExp Max Mean Min Prod SumSquare")
# Attributes that became operands: the opset that did it, and each one's position and dtype (None: the data's).
_MOVED: dict[str, tuple[int, dict[str, tuple[int, Any]]]] = {
    **{f"Reduce{name}": (18, {"axes": (1, np.int64)}) for name in _REDUCTIONS},
    **{name: (13, {"axes": (1, np.int64)}) for name in ("ReduceSum", "Squeeze", "Unsqueeze")},
    "Clip": (11, {"min": (1, None), "max": (2, None)}),
    "DFT": (20, {"axis": (2, np.int64)}),
    "Dropout": (12, {"ratio": (1, np.float32)}),
    "Pad": (11, {"pads": (1, np.int64), "value": (2, None)}),
    "Slice": (10, {"starts": (1, np.int64), "ends": (2, np.int64), "axes": (3, np.int64)}),
    "Split": (13, {"split": (1, np.int64)}),
    "TopK": (10, {"k": (1, np.int64)}),
    "Upsample": (9, {"scales": (1, np.float32)}),
}
_LARGEST = float(np.finfo(np.float32).max)
_OLD_DEFAULTS: dict[str, dict[str, Any]] = {"Clip": {"min": -_LARGEST, "max": _LARGEST}, "DFT": {"axis": 1}}
_SOFTMAXES = ("Softmax", "LogSoftmax", "Hardmax")
_OLD_HAMMING = {"alpha": float(np.float32(25 / 46)), "beta": float(np.float32(21 / 46))}
_GRID_MODES = {"bilinear": "linear", "bicubic": "cubic"}


def _is_last(x: Value, axis: int) -> bool:
    return axis == -1 or (x.dims is not None and axis == x.rank - 1)


def _unflattened(flat: Value, x: Value, axis: int) -> Value:
    """`allowzero` needs opset 14, so it is set only where a size of 0 would copy another one."""
    is_safe = x.dims is not None and all(x.dims[1:] if axis % max(x.rank, 1) else x.dims)
    return op.Reshape(flat, op.Shape(x), allowzero=None if is_safe else 1)


def _softmax(name: str, node: Node) -> Any:
    x, axis = node.operands[0], node.attributes.get("axis", 1)
    check(x.dims is None or -x.rank <= axis < x.rank, f"axis {axis} is out of range for {x.type}")
    if _is_last(x, axis):
        return node.having(axis=axis)
    return _unflattened(op[name](op.Flatten(x, axis=axis), axis=1), x, axis)


def _resize(name: str, node: Node) -> Any:
    x, scales = node.operands
    mode = node.attributes.get("mode", "nearest").removeprefix("bi")

    def resize(x: Value, scales: Value, rounding: str | None) -> Value:
        return op.Resize(
            x, None, scales, mode=mode, nearest_mode=rounding, coordinate_transformation_mode="asymmetric"
        )

    if mode != "nearest":
        return resize(x, scales, None)
    if name == "Upsample" or (scales.constant is not None and (scales.constant >= 1).all()):
        return resize(x, scales, "floor")
    # Opset 10 rounds up along the axes that shrink.
    return resize(resize(x, op.Min(scales, 1.0), "ceil"), op.Max(scales, 1.0), "floor")


def _batch_normalization(name: str, node: Node) -> Any:
    require(node.count == 1, "its training outputs changed their meaning in opset 14")
    if node.attributes.get("spatial", 1):
        return node.having(spatial=None)
    x, *statistics = node.operands
    flat = replace(
        node.having(spatial=None), operands=[op.Flatten(x), *(op.Reshape(s, [-1]) for s in statistics)]
    )
    return _unflattened(flat.build(op[name])[0], x, 1)


def _group_normalization(name: str, node: Node) -> Any:
    x, *per_group = node.operands
    groups = node.attributes.get("num_groups", 1)
    shape = op.Concat([groups], op.Shape(x, start=1, end=2) / groups, axis=0)
    per_channel = (op.Reshape(op.Expand(op.Reshape(each, [-1, 1]), shape), [-1]) for each in per_group)
    return replace(node, operands=[x, *per_channel])


def _scan(name: str, node: Node) -> Any:
    """Opset 8 has a batch axis, which is one more Scan around the later kind."""
    lengths, *operands = node.operands
    require(lengths is None, "sequence_lens has no counterpart after opset 8")
    inner = node.having(directions=None, scan_input_directions=node.attributes.get("directions"))
    over_all = {"num_scan_inputs": len(operands)}
    body = subgraph(
        body_types(name, operands, over_all), lambda *row: list(replace(inner, operands=row).build(op.Scan))
    )
    return Node(operands, over_all, node.count, [body])


def _on_reals(name: str, node: Node) -> Any:
    """For an op that once took integers too."""
    x, *axes = node.operands
    if x.type.known_dtype is None or x.kind == "f":
        return node
    [real] = replace(node, operands=[op.Cast(x, to=np.float64), *axes]).build(op[name])
    return op.Cast(real, to=x.dtype)


def _split(name: str, node: Node) -> Node:
    return node.having(num_outputs=node.count) if node.operand(1) is None else node


def _grid_sample(name: str, node: Node) -> Node:
    mode = node.attributes.get("mode")
    return node.having(mode=_GRID_MODES.get(mode or "", mode))


def _roi_align(name: str, node: Node) -> Node:
    return node.having(coordinate_transformation_mode="output_half_pixel")


def _without_empty_operands(name: str, node: Node) -> Node:
    x, *rest = node.operands
    return replace(
        node, operands=[x, *(None if each is None or each.dims == (0,) else each for each in rest)]
    )


# The opset in which an op took its present meaning, and how to say an older one in its terms.
_UPGRADES: dict[str, list[tuple[int, Callable[[str, Node], Any]]]] = {
    **{name: [(13, _softmax)] for name in _SOFTMAXES},
    "BatchNormalization": [(14, _batch_normalization)],
    "Erf": [(13, _on_reals)],
    "GridSample": [(20, _grid_sample)],
    "GroupNormalization": [(21, _group_normalization)],
    "HammingWindow": [(29, lambda _, node: node.having(**_OLD_HAMMING))],
    **{name: [(28, _on_reals)] for name in ("ReduceLogSum", "ReduceLogSumExp")},
    "Resize": [(11, _resize), (13, _without_empty_operands)],
    "RoiAlign": [(16, _roi_align)],
    "Scan": [(9, _scan)],
    "Scatter": [(11, lambda _, node: node.build(op.ScatterElements))],
    "Split": [(18, _split)],
    "Upsample": [(10, _resize)],
}


def respelled_ops() -> list[OnnxOp]:
    """The old versions of ops, as onnx-mlir's text has them, that `upgrade` turns into the present ones."""
    names = sorted({*_MOVED, *_UPGRADES})
    return [op[f"{name}V{since}"] for name in names for since, schema in history("", name).items() if schema]


def _to_operands(name: str, node: Node) -> Node:
    operands, attributes = list(node.operands), {**_OLD_DEFAULTS.get(name, {}), **node.attributes}
    for key, (position, dtype) in _MOVED[name][1].items():
        if key in attributes:
            with np.errstate(over="ignore"):
                array = np.array(attributes.pop(key), dtype or operands[0].dtype, ndmin=key == "k")
            operands += [None] * (position + 1 - len(operands))
            operands[position] = VOCABULARY.constant(array)
    return replace(node, operands=operands, attributes=attributes)


def upgrade(definition: OnnxOp, opset: int, node: Node) -> Sequence[Value]:
    """Build what `node` means in a file of this opset. Declines if the newest opset cannot say it."""
    domain, name = definition.schema.domain, definition.schema.name
    if domain == "" and definition.schema.standard is not None:
        require(opset >= OLDEST or schema_at("", name, opset) is schema_at("", name, OLDEST), "it is too old")
        if name in _MOVED and opset < _MOVED[name][0]:
            node = _to_operands(name, node)
        for since, respell in _UPGRADES.get(name, ()):
            if opset < since:
                if not isinstance(found := respell(name, node), Node):
                    return as_values(found)
                node = found
    if name == "LabelEncoder":
        require(opset > 1, "version 1 is another op")
    return node.build(DOMAINS[domain][name])


def upgrade_legacy(old: Operation) -> Sequence[Value]:
    """Build the present form of an op such as `onnx.ReduceMeanV13`."""
    definition: OnnxOp = old.definition  # pyright: ignore[reportAttributeAccessIssue]
    assert definition.schema.standard is not None
    regions = [region.clone() for region in old.regions]
    node = Node(operands_of(old), definition.given(old), len(old.results), regions)
    try:
        return upgrade(definition, definition.schema.standard.since_version, node)
    except Declined:
        for region in regions:
            region.drop_all_references()
        raise


def rewritten(
    module: ModuleOp, is_chosen: Callable[[Operation], bool], build: Callable[[Operation], Sequence[Value]]
) -> ModuleOp:
    """The module itself, or a copy in which each chosen op is what `build` makes of it, unless that declines."""
    if not any(map(is_chosen, walk(module))):
        return module
    for old in reversed(list(filter(is_chosen, walk(module := module.clone())))):
        block = Block()
        try:
            with Builder(block, VOCABULARY, old.location).active():
                results = build(old)
        except Declined:
            block.drop_all_references()
            continue
        Rewriter.replace_op(old, [block.detach_op(new) for new in list(block.ops)], [r.ssa for r in results])
    return module


def _is_legacy(each: Operation) -> bool:
    return getattr(getattr(each, "definition", None), "is_legacy", False)


def without_legacy_ops(module: ModuleOp) -> ModuleOp:
    """The module itself, or a copy in which old versions of ops are respelled where that can be done."""
    return rewritten(module, _is_legacy, upgrade_legacy)


def is_stranded(each: Operation, declared: int, raised: int) -> bool:
    """Whether an op of the default domain is lost when its file moves to a later opset."""
    definition = getattr(each, "definition", None)
    if not isinstance(definition, OnnxOp) or raised <= declared or identity_of(each)[0]:
        return False
    name = identity_of(each)[1]
    if definition is Custom:  # such as an experimental op whose name a standard one took later
        return schema_at("", name, raised) is not schema_at("", name, declared)
    if definition.is_legacy:
        return schema_at("", name, raised) is not definition.schema
    return name in RETIRED and declared < REMOVED_IN <= raised


def can_raise_opset(module: ModuleOp) -> bool:
    """Whether every op can be written in the newest opset."""
    declared, newest = opsets_of(module).get("", op.version), defs.onnx_opset_version()
    stranded = (each for each in walk(without_legacy_ops(module)) if is_stranded(each, declared, newest))
    return all(identity_of(each)[1] in RESPELLED for each in stranded)


def _to_attributes(name: str, node: Node) -> Node:
    operands, attributes = list(node.operands), dict(node.attributes)
    if name == "DFT":
        attributes["axis"] = -2
    if name == "Clip" and None in (node.operand(1), node.operand(2)) and operands[0].dtype != np.float32:
        require(
            operands[0].kind == "f" and operands[0].dtype.itemsize < 4, "its own bounds are not 32-bit floats"
        )
        largest = float(ml_dtypes.finfo(operands[0].dtype).max)
        attributes |= {"min": -largest, "max": largest}
    if name == "Slice" and node.operand(4) is not None and np.all(node.operands[4].constant == 1):
        operands.pop()
    for key, (position, dtype) in _MOVED[name][1].items():
        if (operand := node.operand(position)) is not None:
            require((array := operand.constant) is not None, f"{key} is not a constant")
            is_list = key not in ("k", "axis", "ratio") and dtype is not None
            attributes[key] = tuple(array.ravel().tolist()) if is_list else array.item()
            if dtype is None:
                require(np.float32(attributes[key]) == attributes[key], f"{key} is not a 32-bit float")
                attributes[key] = float(attributes[key])
            operands[position] = None
    return replace(node, operands=operands, attributes=attributes)


def _older_form(name: str, opset: int, node: Node) -> Node:
    """Undo what `upgrade` does, and decline what older opsets lack although their schemas do not show it."""
    get = node.attributes.get
    match name:
        case _ if name in _SOFTMAXES and opset < 13:
            require(_is_last(node.operands[0], get("axis", -1)), "it does not run along the last axis")
            return node.having(axis=get("axis", -1))
        case "Split" if opset < 18 and get("num_outputs"):
            size = dict(enumerate(node.operands[0].dims or ())).get(
                get("axis", 0) % len(node.operands[0].dims or [0])
            )
            require(size is None or size % node.count == 0, "its parts are uneven")
            return node.having(num_outputs=None)
        case "GridSample" if opset < 20:
            require(len(node.operands[0].dims or range(4)) == 4, "it is not two-dimensional")
            return node.having(
                mode={new: old for old, new in _GRID_MODES.items()}.get(get("mode", ""), get("mode"))
            )
        case "RoiAlign" if opset < 16:
            require(get("coordinate_transformation_mode") == "output_half_pixel", "it shifts by half a pixel")
            return node.having(coordinate_transformation_mode=None)
        case "Resize" if opset < 13:
            require(opset >= 11, "opset 10 has another Resize")
            needed = [np.zeros(0, np.float32) if node.operand(i) is None else node.operand(i) for i in (1, 2)]
            return replace(node, operands=[node.operands[0], *needed, node.operand(3)])
        case "Resize" if opset < 19:
            require(get("coordinate_transformation_mode") != "half_pixel_symmetric", "its mode is newer")
        case "ScatterND" | "ScatterElements" if get("reduction") in _NEW_REDUCTIONS:
            require(opset >= _NEW_REDUCTIONS[get("reduction", "")], "its reduction is newer")
        case "Pad" if opset < 19:
            require(get("mode") != "wrap", "its mode is newer")
        case "QuantizeLinear" | "DequantizeLinear" if opset < 13:
            require(node.operands[1].dims in (None, (), (1,)), "it has a scale for each channel")
        case "Max" | "Min" | "Sum" | "Mean" if opset < 8:
            require(len({operand.dims for operand in node.operands}) == 1, "it broadcasts")
        case "Mod" if opset < 28:
            require(get("fmod") or node.operands[0].kind != "f", "it takes the floored remainder of floats")
        case "Gemm" if opset < 29:
            require(len(node.operands[0].dims or range(2)) == 2, "its first operand is not a matrix")
            if opset < 11 and node.operand(2) is None:
                return replace(node, operands=[*node.operands[:2], np.zeros((), node.operands[0].dtype)])
        case "HammingWindow" if opset < 29:
            require(all(get(key) == value for key, value in _OLD_HAMMING.items()), "its curve is newer")
            return node.having(alpha=None, beta=None)
        case "Scan":
            require(opset >= 9, "opset 8 has another Scan")
        case "GroupNormalization":
            require(opset >= 21, "opset 18 has another GroupNormalization")
        case _:
            pass
    return node


_NEW_REDUCTIONS = {"max": 18, "min": 18, "mean": 29}


def _allows(schema: Schema, side: str, values: Sequence[Any]) -> bool:
    formals = getattr(schema.standard, side)
    return all(
        type_name(value.dtype) in formals[min(index, len(formals) - 1)].types
        for index, value in enumerate(values)
        if isinstance(value, Value) and value.type.known_dtype is not None
    )


def spell(new: Operation, opset: int) -> Node:
    """A standard op as a file of this opset has it. Declines if that opset cannot say it."""
    definition: OnnxOp = new.definition  # pyright: ignore[reportAttributeAccessIssue]
    domain, name = definition.schema.domain, definition.schema.name
    if (schema := schema_at(domain, name, opset)) is None:
        raise Declined(f"opset {opset} does not have it")
    node = Node(operands_of(new), definition.given(new), len(new.results))
    if schema is not definition.schema:
        require(not definition.is_legacy, f"opset {opset} has another version of it")
        require(domain or opset >= OLDEST or schema is schema_at("", name, OLDEST), "it is too old")
        if domain == "" and name in _MOVED and opset < _MOVED[name][0]:
            node = _to_attributes(name, node)
        node = node if domain else _older_form(name, opset, node)
        lacking = {key: value for key, value in node.attributes.items() if key not in schema.attributes}
        for key, value in lacking.items():
            require(np.array_equal(value, definition.defaults.get(key)), f"opset {opset} lacks its '{key}'")  # pyright: ignore[reportArgumentType]
        node = node.having(**dict.fromkeys(lacking))
    operands, results = list(node.operands), [Value(result) for result in new.results]
    while operands and operands[-1] is None and not schema.graphs:
        operands.pop()
    if schema is not definition.schema:
        _require_fit(
            schema, opset, operands, [result for result in results if not is_absent(result.type)], results
        )
        if opset < 11 and domain == "" and RESULT_NAMES not in new.attributes:
            axes = np.ravel([*node.attributes.get("axes", ()), node.attributes.get("axis", 0)])
            require(axes.min() >= 0, "it counts axes from the end")
    return replace(node, operands=operands)


def _require_fit(
    schema: Schema, opset: int, operands: Sequence[Any], wanted: Sequence[Value], results: Sequence[Value]
) -> None:
    require(not operands or parameter_at(schema.inputs, len(operands) - 1), f"opset {opset} lacks an operand")
    require(
        not wanted or parameter_at(schema.outputs, results.index(wanted[-1])), f"opset {opset} lacks a result"
    )
    for index, parameter in enumerate(schema.inputs):
        given = index < len(operands) and operands[index] is not None
        require(
            given or parameter.is_optional or parameter.is_variadic, f"opset {opset} needs {parameter.name}"
        )
    # Before opset 10, Dropout's mask has the type of its data, and nothing reads it.
    checked = results[:1] if schema.name == "Dropout" and results[-1].ssa.first_use is None else results
    require(
        _allows(schema, "inputs", operands) and _allows(schema, "outputs", checked),
        f"opset {opset} lacks its types",
    )
