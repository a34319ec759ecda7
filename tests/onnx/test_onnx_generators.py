"""Each op of ONNX's own domains is swept, or says why not. The host ops' generators draw valid programs."""

from random import Random

import onnx
import pytest
from onnx_support import assert_same, onnxruntime, run

from passwright.dialects.onnx import DOMAINS
from passwright.formats.onnx import to_proto
from passwright.proptest.draw.catalog import generators_of
from passwright.proptest.draw.drawing import draw_program
from passwright.proptest.draw.focus import Aim, Focus
from sweeps import sweep_named

ON_THE_HOST = [
    each.definition
    for each in generators_of("onnx")
    if each.function.__module__.endswith((".generators.host", ".generators.estimators"))
]


def test_every_op_is_swept_or_says_why_not():
    sweeps = [sweep_named(name) for name in ("onnx_basic", "onnx_layers")]
    held = {name for sweep in sweeps for name in (*(op.name for op in sweep.ops), *sweep.unswept)}
    schemas = (s for s in onnx.defs.get_all_schemas() if s.domain in ("", "ai.onnx.ml", "ai.onnx.preview"))
    assert not {DOMAINS[schema.domain][schema.name].name for schema in schemas} - held


@pytest.mark.slow
@pytest.mark.parametrize("op", ON_THE_HOST, ids=repr)
def test_a_host_op_is_drawn_in_programs_that_onnxruntime_runs(op):
    random, focus = Random(0), Focus("onnx", aim=Aim(op), moderate=True, is_alone=True)
    for _ in range(8):
        drawn = draw_program(focus, lambda _, count: random.randrange(count))
        proto, inputs = to_proto(drawn.module), drawn.trials()[-1]
        texts = [x.astype("S").astype(str).astype(object) if x.dtype == object else x for x in inputs]
        assert_same(run(proto, *inputs), onnxruntime(proto, *texts))
