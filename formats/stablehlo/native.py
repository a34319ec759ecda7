"""A program that reads files with jaxlib for `apart.py`. It imports nothing of ours, to start sooner."""

import faulthandler
import importlib
import marshal
import os
import sys
from collections.abc import Callable

_SPARE_SECONDS, _LEAST_BYTES_A_SECOND = 8, 50_000


def bytecode_to_text(content: bytes) -> bytes:
    with importlib.import_module("jax.interpreters.mlir").make_ir_context() as context:
        module = importlib.import_module("jax.extend.mlir").deserialize_portable_artifact(content, context)
        return module.operation.get_asm(binary=True, enable_debug_info=True, print_generic_op_form=True)


def hlo_text_to_proto(content: bytes) -> bytes:
    module = importlib.import_module("jaxlib.xla_client").hlo.hlo_module_from_text(content.decode())
    return module.as_serialized_hlo_module_proto()


def checked_hlo_proto(content: bytes) -> bytes:
    importlib.import_module("jaxlib.xla_client").hlo.HloModule.from_serialized_hlo_module_proto(content)
    return content


def hlo_proto_to_bytecode(content: bytes) -> bytes:
    return importlib.import_module("jax.extend.mlir").hlo_to_stablehlo(content)


def serve() -> None:
    """Each request is a function's name and its bytes. Each answer says how it went, and has bytes or a message."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # native code prints too
    while sys.stdin.buffer.peek(1):  # pyright: ignore[reportAttributeAccessIssue, reportUnknownMemberType]
        name, content = marshal.load(sys.stdin.buffer)
        function: Callable[[bytes], bytes] = globals()[name]
        try:
            importlib.import_module("jax.extend.mlir")
            # On some damage it never ends. This watchdog needs no turn of the interpreter.
            faulthandler.dump_traceback_later(
                _SPARE_SECONDS + len(content) / _LEAST_BYTES_A_SECOND, exit=True
            )
            answer = "done", function(content)
        except Exception as error:
            answer = "missing" if isinstance(error, ImportError) else "refused", str(error)
        faulthandler.cancel_dump_traceback_later()
        marshal.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve()
