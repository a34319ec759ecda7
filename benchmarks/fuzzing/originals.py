"""Valid files of every format, each format in a folder of its name."""

from contextlib import suppress
from itertools import count

import numpy as np
import onnx
from hypothesis import HealthCheck, given, settings

from passwright import formats
from passwright.dialects import PasswrightError
from passwright.formats.reproducer import Reproducer
from passwright.proptest import programs, tf_programs

_NUMBERS = count()


def _place(folder, format, suffix):
    (folder / format).mkdir(parents=True, exist_ok=True)
    return folder / format / f"{next(_NUMBERS)}{suffix}"


def _drawn(strategy):
    found = []

    @settings(
        max_examples=120, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
    )
    @given(strategy.map(lambda pair: found.append(pair)))
    def draw(_):
        pass

    draw()
    return found


def _own(folder):
    others = {"stablehlo": {"mlirbc": ".mlirbc"}, "onnx": {"onnx": ".onnx", "onnx-text": ".onnxtxt"}}
    strategies = {name: programs(name) for name in ("stablehlo", "onnx", "tf", "standard")} | {
        "": tf_programs()
    }
    for dialect, strategy in strategies.items():
        for module, inputs in _drawn(strategy):
            for generic in (False, True):
                _place(folder, "mlir", ".mlir").write_text(
                    formats.to_text(module, generic=generic, locations=generic)
                )
            Reproducer(module, "cse", list(inputs), {"contract": "exact"}).save(
                _place(folder, "reproducer", ".mlir")
            )
            for format, suffix in others.get(dialect, {}).items():
                with suppress(PasswrightError):
                    formats.save(module, _place(folder, format, suffix))


def _arrays(folder):
    arrays = [
        np.arange(6).reshape(2, 3).astype(dtype) for dtype in ("f4", ">f8", "i8", "u1", "?", "c8", "S2", "U2")
    ]
    for array in [*arrays, np.float16(1), np.zeros((0, 2)), np.asfortranarray(arrays[0])]:
        np.save(_place(folder, "npy", ".npy"), array)
        np.savez(_place(folder, "npz", ".npz"), x=array, y=array)
        np.savez_compressed(_place(folder, "npz", ".npz"), array)
    for array in (arrays[0], *arrays[2:6], np.array([b"a", b"bc"], object)):
        onnx.save_tensor(onnx.numpy_helper.from_array(array, "x"), _place(folder, "tensor", ".pb"))


def _jax(folder):
    import jax
    import jax.numpy as jnp
    from google.protobuf import text_format
    from tensorflow.compiler.xla.service.hlo_pb2 import HloModuleProto

    functions = [
        lambda x, y: jnp.tanh(x @ y.T) + 1,
        lambda x, y: jax.nn.softmax(x * y, axis=0),
        lambda x, y: jax.lax.scan(lambda c, row: (c + row, c), y[0], x),
        lambda x, y: jax.lax.cond(x.sum() > 0, lambda: x, lambda: -y),
        lambda x, y: (jnp.sort(x), x[jnp.argmax(y, 0)]),
        lambda x, y: jax.lax.conv(x[None, None], y[None, None], (1, 1), "SAME"),
        lambda x, y: jnp.pad(x, 1).at[0].set(2).reshape(-1)[::2].astype(jnp.int32),
    ]
    x = np.ones((2, 3), np.float32)
    for function in map(jax.jit, functions):
        hlo = (lowered := function.lower(x, x)).compiler_ir("hlo")
        for text in (hlo.as_hlo_text(), lowered.compile().as_text()):
            _place(folder, "hlo-text", ".hlo.txt").write_text(text)
        _place(folder, "hlo-proto", ".pb").write_bytes(proto := hlo.as_serialized_hlo_module_proto())
        _place(folder, "hlo-pbtxt", ".pbtxt").write_text(
            text_format.MessageToString(HloModuleProto.FromString(proto))
        )
        for platforms in (["cpu"], ["cuda", "cpu"]):
            exported = jax.export.export(function, platforms=platforms)(x, x)
            _place(folder, "jax-export", ".bin").write_bytes(exported.serialize())


def _tensorflow(folder):
    import tensorflow as tf

    v1 = tf.compat.v1

    def looked_up(x):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["1", "b"], [1, 2]), -1)
        return table.lookup(tf.as_string(x))

    functions = [
        lambda x: tf.nn.relu(tf.matmul(x, tf.constant(np.ones((3, 2), np.float32))) + 1),
        lambda x: tf.nn.max_pool2d(
            tf.nn.conv2d(x[None, ..., None], tf.ones((1, 1, 1, 2)), 1, "SAME"), 1, 1, "VALID"
        ),
        lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x, lambda: -x),
        lambda x: tf.while_loop(lambda n, _: n < 3, lambda n, y: (n + 1, y * 2), (0, x))[1],
        looked_up,
    ]
    for toggle in (v1.disable_control_flow_v2, v1.enable_control_flow_v2):
        toggle()
        for function in functions:
            with v1.Session(graph=v1.Graph()) as session:
                y = function(x := v1.placeholder(tf.float32, [None, 3], "x"))
                definition = session.graph.as_graph_def()
                _place(folder, "graphdef", ".pb").write_bytes(definition.SerializeToString())
                _place(folder, "graphdef-text", ".pbtxt").write_text(str(definition))
                v1.saved_model.simple_save(
                    session, str(_place(folder, "saved-model", "")), {"x": x}, {"y": y}
                )
    holder = tf.Module()
    holder.weight = tf.Variable([1.0, 2.0, 3.0])
    serve = tf.function(lambda x: x * holder.weight, input_signature=[tf.TensorSpec([None, 3])])
    tf.saved_model.save(holder, str(_place(folder, "saved-model", "")), serve)


def write(folder):
    for part in (_own, _arrays, _jax, _tensorflow):
        part(folder)
