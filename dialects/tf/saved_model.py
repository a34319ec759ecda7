"""What `tf_saved_model` says about a module: its initializers, entries and bound inputs."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region

from ..core.attributes import to_attribute, to_python
from ..core.errors import InvalidIR
from ..core.ops import attributes_of
from ..core.structure import functions_of
from .inference import find_symbol
from .ops import SAVED_MODEL_OPS

SESSION_INITIALIZER = "tf_saved_model.session_initializer"
ASSET = "tf_saved_model.asset"
GLOBAL_TENSOR = "tf_saved_model.global_tensor"
BOUND_INPUT = "tf_saved_model.bound_input"
EXPORTED_NAMES = "tf_saved_model.exported_names"
INDEX_PATH = "tf_saved_model.index_path"
INITIALIZER_TYPE = "tf_saved_model.initializer_type"
SEMANTICS = "tf_saved_model.semantics"
ENTRY_FUNCTION = "tf.entry_function"
SAVE_FUNCTION = "tf_quant__save"


def initializers(module: ModuleOp) -> list[FuncOp]:
    """In the order to run them: variables are restored before tables are filled."""
    functions = functions_of(module)
    names = (
        n for op in module.ops if op.name == SESSION_INITIALIZER for n in attributes_of(op)["initializers"]
    )
    found = [functions[name] for name in dict.fromkeys(names)]
    return sorted(found, key=lambda function: attributes_of(function).get(INITIALIZER_TYPE) != "restore_op")


def session_initializer(names: Sequence[str]) -> Operation:
    listed = to_attribute([SymbolRefAttr(name) for name in names])
    return SAVED_MODEL_OPS["session_initializer"].op_class.create(properties={"initializers": listed})


def add_restorer(module: ModuleOp, name: str, block: Block) -> None:
    """Make the ops of `block` an initializer that runs before all others."""
    block.add_op(ReturnOp())
    function = FuncOp(name, ((), ()), Region(block))
    function.attributes[EXPORTED_NAMES] = to_attribute([name])
    function.attributes[INITIALIZER_TYPE] = to_attribute("restore_op")
    names = [name, *(other.sym_name.data for other in initializers(module))]
    for op in [op for op in module.ops if op.name == SESSION_INITIALIZER]:
        module.body.block.erase_op(op)
    module.body.block.add_ops([session_initializer(names), function])


def exported_names(function: FuncOp) -> tuple[str, ...]:
    names = function.attributes.get(EXPORTED_NAMES)
    return () if names is None else to_python(names)


def is_visible(function: FuncOp) -> bool:
    """Whether something outside the module may call it."""
    private = function.sym_visibility is not None and function.sym_visibility.data == "private"
    return not private or bool(exported_names(function)) or function.sym_name.data in ("main", SAVE_FUNCTION)


def entries(module: ModuleOp) -> list[FuncOp]:
    """The functions that a user calls."""
    others = set(initializers(module))
    return [
        function
        for name, function in functions_of(module).items()
        if is_visible(function) and function.body.blocks and function not in others and name != SAVE_FUNCTION
    ]


def argument_attributes(function: FuncOp) -> list[dict[str, Attribute]]:
    if function.arg_attrs is None:
        return [{} for _ in function.function_type.inputs]
    return [dict(attributes.data) for attributes in function.arg_attrs]


def bindings(function: FuncOp) -> dict[int, Operation]:
    """The asset or global tensor that each bound argument stands for."""
    found: dict[int, Operation] = {}
    for index, attributes in enumerate(argument_attributes(function)):
        if BOUND_INPUT in attributes:
            target = find_symbol(function, str(to_python(attributes[BOUND_INPUT])))
            if target is None or target.name not in (ASSET, GLOBAL_TENSOR):
                raise InvalidIR(
                    f"argument #{index} is bound to neither an asset nor a global tensor", function
                )
            found[index] = target
    return found
