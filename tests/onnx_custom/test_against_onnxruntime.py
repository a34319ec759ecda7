"""What tests/sweeps/onnx_custom.py does not see: open axes, and the standard file that `onnx-decompose` saves."""

import os
import re
from random import Random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def
from xdsl.ir import Block

from passwright import formats, passes
from passwright.dialects.core.builder import Builder, Value, module_of
from passwright.dialects.core.types import kind_of, tensor
from passwright.dialects.onnx import VOCABULARY
from passwright.dialects.onnx.retired import RESPELLED
from passwright.interp import Runner
from passwright.passes.onnx.decompose.driver import decomposed_ops
from passwright.proptest.draw import values
from passwright.proptest.draw.catalog import generators_of
from passwright.proptest.draw.draft import Draft
from sweeps.onnx_custom import COSTLY, UNDRAWN

pytestmark = pytest.mark.filterwarnings("ignore:.*nchwc blocks")

OPS = {op.name: op for op in decomposed_ops() if op.schema.name not in UNDRAWN}
GENERATORS = {each.definition.name: each for each in generators_of("onnx")}
KERNELS = {(k.domain, k.op_name) for k in get_all_opkernel_def() if k.provider == "CPUExecutionProvider"}
# The opset that some form of an op cannot do without.
NEEDS = {
    "AveragePool": 19,
    "DequantizeLinear": 21,
    "DynamicSlice": 10,
    "GatherBlockQuantized": 21,
    "GridSample": 16,
    "NGramHashMapping": 18,
    "NhwcMaxPool": 12,
    "QuantizeLinear": 21,
    "VarlenNGramHashMapping": 18,
}
QUICK, DEEP = 3, int(os.environ.get("PASSWRIGHT_EXAMPLES", 15))


class Varying(int):
    """A size, such as that of a batch, which a model may leave open."""

    def __add__(self, other):
        return Varying(int(self) + other)

    __radd__ = __add__


class Inputs:
    """Answers a `Draft`: each operand is an input or a constant, with moderate random values."""

    moderate = is_alone = True
    is_wide, wanted = False, None

    def __init__(self, seed, is_dynamic):
        self.random, self.rng, self.is_dynamic = Random(seed), np.random.default_rng(seed), is_dynamic
        self.block, self.arrays, self.open_axes, self.captured = Block(), [], [], {}
        self.constants = self.random.choice((0, 0.5, 1))

    def pick(self, options, label="", scope=0, default=None):
        return self.random.choice(options)

    def size(self):
        return Varying(self.random.randint(1, 4))

    def is_present(self, pattern, index):
        return self.random.random() < 0.6

    def constant(self, array, pattern):
        return VOCABULARY.constant(array)

    def value(self, shape, dtype, exact, within, pattern, depth, type=None, is_checked=False):
        plain = tuple(map(int, shape))
        array = (
            values.sample_within(plain, dtype, within, self.rng)
            if within
            else values.sample(plain, dtype, "normal", self.rng)
        )
        varies = [axis for axis, size in enumerate(shape) if self.is_dynamic and isinstance(size, Varying)]
        if self.arrays and not varies and self.random.random() < self.constants:
            return VOCABULARY.constant(array)
        self.arrays.append(array)
        self.open_axes.append(varies)
        return Value(self.block.insert_arg(tensor(plain, dtype).attribute, len(self.block.args)))


def draw(name, seed, folder):
    """A model of one node, and inputs for it. Odd seeds leave axes open."""
    generator, source = GENERATORS[name], Inputs(seed, is_dynamic=seed % 2)
    dtype = np.dtype(source.pick(generator.dtypes or ("float32", "float32", "float16")))
    shape = tuple(source.size() for _ in range(source.pick(generator.ranks)))
    with Builder(source.block, VOCABULARY).active():
        draft = Draft(source, generator.definition, shape, dtype, True, None, 0)
        results = generator.function(draft) or draft.build()
    formats.save(module_of(source.block, results), folder / "drawn.onnx")
    model = onnx.load(folder / "drawn.onnx")
    for index, (port, axes) in enumerate(zip(model.graph.input, source.open_axes)):
        for axis in axes:
            port.type.tensor_type.shape.dim[axis].dim_param = f"size_{index}_{axis}"
    for port in model.graph.output:
        port.ClearField("type")
    if name.endswith("MultiHeadAttention"):  # onnxruntime cannot infer the type of the scores
        model.graph.output[-1].type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(dtype)
    del model.graph.value_info[:]
    model.opset_import[0].version = 9 if OPS[name].schema.name in RESPELLED else source.pick((11, 13, 17, 21))
    return model, source.arrays


def run(model, arrays):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return session.run(None, {port.name: array for port, array in zip(model.graph.input, arrays)})


def assert_close(found, wanted, who):
    assert len(found) == len(wanted)
    has_halves = any(x.dtype == np.float16 for x in wanted)
    for index, (ours, theirs) in enumerate(zip(found, wanted)):
        where = f"result #{index} from {who}"
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), where
        if kind_of(theirs.dtype) == "f":
            tolerance = 1e-2 if has_halves else 2e-5
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * float(largest), err_msg=where)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=where)


def check(name, seed, folder):
    model, arrays = draw(name, seed, folder)
    schema = OPS[name].schema
    node = model.graph.node[0]
    assert (node.domain, node.op_type) == (schema.domain, schema.name) and (
        node.domain,
        node.op_type,
    ) in KERNELS
    try:
        wanted = run(model, arrays)
        onnx.save(model, folder / "custom.onnx")
        module = formats.load(folder / "custom.onnx")
        if seed % 2:
            assert_close(Runner().compile(module)(*arrays), wanted, "passwright")
        passes.run_pipeline(module, "onnx-decompose")
        formats.save(module, folder / "standard.onnx")
        standard = onnx.load(folder / "standard.onnx")
        assert_close(run(standard, arrays), wanted, "the decomposed model")
        for port, array in zip(standard.graph.output, wanted):
            if not port.type.tensor_type.HasField("shape"):  # the checker wants at least a rank
                port.type.tensor_type.shape.dim.extend([onnx.TensorShapeProto.Dimension()] * array.ndim)
        onnx.checker.check_model(standard, full_check=True)
        assert standard.graph.input == model.graph.input
        [opset] = standard.opset_import
        assert opset.domain == "" and opset.version <= max(
            model.opset_import[0].version, NEEDS.get(schema.name, 0)
        )
    except Exception as error:
        error.add_note(
            f"seed {seed}, opset {model.opset_import[0].version}: {onnx.helper.printable_graph(model.graph)}"
        )
        raise


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize(
    "seeds",
    [range(QUICK), pytest.param(range(QUICK, QUICK + DEEP), marks=pytest.mark.slow)],
    ids=["quick", "deep"],
)
def test_the_saved_decomposition_computes_what_the_kernel_does(name, seeds, tmp_path):
    is_cut_short = re.search(COSTLY, name) and "PASSWRIGHT_EXAMPLES" not in os.environ
    for seed in seeds[:QUICK] if is_cut_short else seeds:
        check(name, seed, tmp_path)
