"""Optimizers with one planted fault each, and harmless ones."""

import os
import re
import signal
import time

import onnx


def nodes(model, op_type):
    return [node for node in model.graph.node if node.op_type == op_type]


def wrong(model):
    for node in nodes(model, "Sub"):
        node.input.reverse()
    return model


def invalid(model):
    for node in nodes(model, "Neg"):
        node.input[0] = "nowhere"
    return model


def raises(model):
    if nodes(model, "Abs"):
        raise IndexError(f"no operand of {nodes(model, 'Abs')[0].output[0]}")
    return model


def exits(model):
    if nodes(model, "Relu"):
        os._exit(3)
    return model


def dies(model):
    if nodes(model, "Relu"):
        os.kill(os.getpid(), signal.SIGKILL)
    return model


def hangs(model):
    while nodes(model, "Sigmoid"):
        time.sleep(1)
    return model


def crashes(model):
    return raises(exits(model))


def all_but_the_hang(model):
    return wrong(invalid(crashes(model)))


def refuses_abs(model):
    if nodes(model, "Abs"):
        raise RuntimeError("Abs is not supported")
    return model


def refuses_all(model):
    raise NotImplementedError


def renames(model):
    kept = {each.name for each in (*model.graph.input, *model.graph.output)}

    def rename(graph):
        def new(name):
            return name if name in kept or not name else f"renamed/{name}"

        for each in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            each.name = new(each.name)
        for node in graph.node:
            node.input[:], node.output[:] = [*map(new, node.input)], [*map(new, node.output)]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    rename(attribute.g)

    rename(model.graph)
    return model


def reorders(model):
    for ports in (model.graph.input, model.graph.output, model.graph.initializer):
        ports.reverse()
    return model


def drops_unused_inputs(model):
    """It first makes some: `Shape` needs none of its operand if that is static."""
    static = {x.name: x.type.tensor_type.shape.dim for x in model.graph.input}
    for node in nodes(model, "Shape"):
        dims = static.get(node.input[0])
        if dims is not None and not node.attribute and all(x.HasField("dim_value") for x in dims):
            shape = onnx.helper.make_tensor(
                "", onnx.TensorProto.INT64, [len(dims)], [x.dim_value for x in dims]
            )
            node.CopyFrom(onnx.helper.make_node("Constant", [], node.output, value=shape))
    text = "".join(map(str, (*model.graph.node, *model.graph.output)))
    for each in [each for each in model.graph.input if f'"{each.name}"' not in text]:
        model.graph.input.remove(each)
    return model


def commutes(model):
    for node in nodes(model, "Add") + nodes(model, "Mul"):
        node.input.reverse()
    return model


def wrong_text(text):
    return text.replace("stablehlo.maximum", "stablehlo.minimum")


def renames_text(text):
    return re.sub(r"%(\d+)", r"%value\1", text)
