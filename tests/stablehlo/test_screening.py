"""The quick look that spares `stablehlo-simplify` most of its rules must never cost a rewrite."""

from random import Random

import pytest

from passwright import formats
from passwright.dialects.core.xdsl_private import clone
from passwright.passes import run_pipeline
from passwright.passes.engine.session import Session

BINARY = ["add", "subtract", "multiply", "divide", "power", "maximum", "minimum", "remainder"]


class Listening(Session):
    def missed(self, *_):
        """So every rule is tried."""


def program(random, element):
    type, numbers = f"tensor<2x{element}>", ["0", "1", "-1", "2", "3", "[1, 3]"]
    numbers = [f"{n}.0" for n in numbers[:5]] + ["-0.0", "0.5"] if "f" in element else numbers
    lines = [f"%c{n} = stablehlo.constant dense<{number}> : {type}" for n, number in enumerate(numbers)]
    constants, values = [f"%c{n}" for n in range(len(numbers))], ["%x", "%y"]
    for n in range(60):
        a, b = random.sample([random.choice(values[-3:]), random.choice(constants + values[-3:])], 2)
        unary, binary = random.choice(["negate", "abs"]), random.choice(BINARY)
        lines.append(f"%{n} = stablehlo.{f'{unary} {a}' if n % 4 == 0 else f'{binary} {a}, {b}'} : {type}")
        values += [f"%{n}"] if n % 6 else [f"%{n}", "%x", "%y"]
    types, results = ", ".join([type] * 30), ", ".join(f"%{n}" for n in range(1, 60, 2))
    body = "\n".join([*lines, f"return {results} : {types}"])
    return formats.parse(f"func.func @main(%x: {type}, %y: {type}) -> ({types}) {{\n{body}\n}}")


@pytest.mark.parametrize("element", ["f32", "bf16", "i32"])
@pytest.mark.parametrize("pipeline", ["stablehlo-simplify", "stablehlo-simplify{fast_math=true}"])
def test_the_same_rules_fire(element, pipeline):
    for seed in range(4):
        modules, sessions = (
            [module := program(Random(seed), element), clone(module)],
            [Session(), Listening()],
        )
        for module, session in zip(modules, sessions):
            with session.active():
                run_pipeline(module, pipeline)
        assert sessions[0].fired == sessions[1].fired and sessions[0].fired
        assert formats.to_text(modules[0]) == formats.to_text(modules[1])
