"""Shared by the tests."""

import io
import tempfile
from pathlib import Path

from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options
from filecheck.parser import Parser

from passwright import formats, passes


def filecheck(checks, text):
    """Assert that `text` satisfies the `// CHECK` lines of `checks`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "checks.mlir")
        path.write_text(checks)
        options = parse_argv_options(["filecheck", str(path)])
        report = io.StringIO()
        matcher = Matcher(options, FInput("output", text), Parser.from_opts(options))
        matcher.stderr = report
        assert matcher.run() == 0, f"{report.getvalue()}\n{text}"


def check_pipeline(pipeline, text):
    """Run a pipeline on MLIR text, and hold its output to the text's own `// CHECK` lines."""
    module = formats.parse(text)
    passes.run_pipeline(module, pipeline)
    filecheck(text, formats.to_text(module))
    return module


def refined_on_xla(text, *inputs):
    """Run dynamic StableHLO with none of our code: its own shape refinement, and then XLA."""
    import jax
    from jax._src.interpreters import mlir
    from jax.extend.backend import get_backend
    from jaxlib import xla_client
    from jaxlib.mlir import ir

    with jax.enable_x64(), mlir.make_ir_context():
        module = ir.Module.parse(text)  # its ops live only as long as it does
        (function,) = (op for op in module.body if "private" not in str(op.sym_visibility))
        dynamic, results = function.type.inputs, ", ".join(map(str, function.type.results))
        ir.SymbolTable.set_symbol_name(function, "any_size")
        function.attributes["sym_visibility"] = ir.StringAttr.get("private")
        static = [
            f"tensor<{''.join(f'{n}x' for n in x.shape)}{t.element_type}>" for x, t in zip(inputs, dynamic)
        ]
        indices, count = range(len(inputs)), len(function.type.results)
        casts = (f"%y{i} = stablehlo.convert %x{i} : ({static[i]}) -> {dynamic[i]}" for i in indices)
        caller = f"""func.func @main({", ".join(f"%x{i}: {static[i]}" for i in indices)}) -> ({results}) {{
            {" ".join(casts)}
            %r:{count} = call @any_size({", ".join(f"%y{i}" for i in indices)}) : {function.type}
            return {", ".join(f"%r#{i}" for i in range(count))} : {results} }}"""
        refined = str(mlir.refine_polymorphic_shapes(ir.Module.parse(f"{function}\n{caller}")))
        backend = get_backend("cpu")
        devices = xla_client.DeviceList(tuple(backend.devices()[:1]))
        compiled = backend.compile_and_load(refined, devices, xla_client.CompileOptions())
        return [jax.device_get(result) for result in compiled.execute(jax.device_put(list(inputs)))]
