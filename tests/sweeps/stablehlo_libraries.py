"""The ways to run a StableHLO module that involve none of passwright's kernels or rules."""

from fractions import Fraction
from functools import cache

import jax
import numpy as np
from jax.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from jaxlib.mlir.passmanager import PassManager

from passwright import formats
from passwright.dialects.core.builder import constant_of
from passwright.dialects.core.dense_syntax import format_dense
from passwright.dialects.core.errors import ExecutionError
from passwright.dialects.core.ops import attributes_of
from passwright.dialects.core.structure import functions_of
from passwright.dialects.core.types import kind_of, tensor, view
from passwright.interp.xla import pjrt


def _in_parts(module):
    """The text of a `main` that takes and returns a complex tensor as its two parts: the binding needs that."""
    types = functions_of(module)["main"].function_type
    lines, ports = [], {"in": [], "out": []}
    for side, each in (("in", types.inputs), ("out", types.outputs)):
        if side == "out":
            arguments = ", ".join(f"%in{index}" for index in range(len(types.inputs)))
            lines += [
                f"{', '.join(f'%out{n}' for n in range(len(each)))} = call @whole({arguments}) : {types}"
            ]
        for index, type in enumerate(map(view, each)):
            name = f"%{side}{index}"
            if type.kind != "c":
                ports[side].append((name, type))
                continue
            part = type.with_element(np.finfo(type.dtype).dtype)
            ports[side] += [(f"{name}_real", part), (f"{name}_imag", part)]
            joined = [f"{name} = stablehlo.complex {name}_real, {name}_imag : {type}"]
            parted = [f"{name}_{op} = stablehlo.{op} {name} : ({type}) -> {part}" for op in ("real", "imag")]
            lines += joined if side == "in" else parted
    names, results = (", ".join(map(str, column)) for column in zip(*ports["out"]))
    arguments, body = ", ".join(f"{name}: {type}" for name, type in ports["in"]), "\n".join(lines)
    whole = formats.to_text(functions_of(module)["main"]).replace("@main", "@whole")
    return f"func.func @main({arguments}) -> ({results}) {{\n{body}\nreturn {names} : {results}\n}}\n{whole}"


_context = cache(make_ir_context)


def reference(module):
    """StableHLO's own interpreter, which ends the process at an op that it lacks."""
    native = ir.Module.parse(_in_parts(module), _context())
    types = [view(type) for type in functions_of(module)["main"].function_type.outputs]

    def ask(inputs):
        parts = [part for x in inputs for part in ((x.real, x.imag) if x.dtype.kind == "c" else (x,))]
        with _context():
            texts = (f"dense<{format_dense(x)}> : {tensor(x.shape, x.dtype)}" for x in parts)
            results = stablehlo.eval_module(native, [ir.Attribute.parse(text) for text in texts])
            lines = "\n".join(f"%{index} = stablehlo.constant {each}" for index, each in enumerate(results))
        parts = (constant_of(op.results[0]) for op in formats.parse(lines).ops)
        return [
            np.stack([next(parts), next(parts)], -1).view(type.dtype)[..., 0]
            if type.kind == "c"
            else next(parts)
            for type in types
        ]

    return ask


def made_static(module):
    """By StableHLO's own pass."""
    stablehlo.register_stablehlo_passes()
    native = ir.Module.parse(formats.to_text(module), _context())
    PassManager.parse("builtin.module(func.func(stablehlo-canonicalize-dynamism))", _context()).run(
        native.operation
    )
    return formats.parse(str(native))


def xla(module):
    @cache
    def compiled():
        try:
            with pjrt.calling():
                return pjrt.compile_module(module, [[pjrt.device()]], optimize=False)
        except ExecutionError as error:
            return error

    def ask(inputs):
        if isinstance(compiled(), ExecutionError):
            raise compiled()
        with pjrt.calling():
            return list(map(np.asarray, compiled().execute([pjrt.put(x, pjrt.device()) for x in inputs])))

    return ask


def xla_replicas(text, inputs):
    """One replica for each input, each on a device of its own."""
    devices = jax.devices()[: len(inputs)]
    sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(devices), "replica"), jax.P())
    with pjrt.calling():
        compiled = pjrt.compile_module(formats.parse(text), [[each] for each in devices], optimize=False)
        x = jax.make_array_from_single_device_arrays(
            inputs[0].shape, sharding, list(map(pjrt.put, inputs, devices))
        )
        return list(map(np.asarray, compiled.execute_sharded([x]).disassemble_into_single_device_arrays()[0]))


def _exact_fma(a, b, c):
    is_finite = np.isfinite([a, b, c]).all()
    exact = Fraction(a) * Fraction(b) + Fraction(c) if is_finite else 0
    return (
        float(exact)
        if 0 < abs(exact) < 2**1023
        else c
        if np.isfinite([a, b]).all() and np.isinf(c)
        else a * b + c
    )


def _ragged_dot(lhs, rhs, sizes, **numbers):
    def both(role):
        return tuple(numbers[f"{side}_{role}_dimensions"] for side in ("lhs", "rhs"))

    ragged = numbers["lhs_ragged_dimensions"], numbers["rhs_group_dimensions"]
    dimensions = jax.lax.RaggedDotDimensionNumbers((both("contracting"), both("batching")), *ragged)
    return jax.lax.ragged_dot_general(lhs, rhs, sizes.astype(np.int32), dimensions)


FORMULAS = {
    "chlo.ragged_dot": _ragged_dot,
    "stablehlo.unary_einsum": lambda x, einsum_config: np.einsum(einsum_config, x),
    "stablehlo.exp2": lambda x: jax.numpy.exp(x * np.log(2)),
    "stablehlo.log2": lambda x: jax.numpy.log(x) / np.log(2),
    "stablehlo.fma": np.vectorize(_exact_fma, [float]),
}
"""For the ops that neither library runs."""


def formula(module):
    """In 64 bits."""
    block = functions_of(module)["main"].body.block
    op = block.last_op.prev_op

    def ask(inputs):
        given = dict(zip(block.args, inputs))
        operands = [given[x] if x in given else constant_of(x) for x in op.operands]
        wide = [x.astype({"c": complex, "f": float}.get(kind_of(x.dtype), x.dtype)) for x in operands]
        attributes = {name: value for name, value in attributes_of(op).items() if value is not None}
        with pjrt.calling(), np.errstate(all="ignore"):
            return [np.asarray(FORMULAS[op.name](*wide, **attributes)).astype(operands[0].dtype)]

    return ask
