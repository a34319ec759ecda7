"""Old forms of ops that the exporter never writes. Each takes a copy of a file and its opset, and changes it.

One that does not suit the file returns False.
"""

from onnx import helper, numpy_helper


def _node(proto, *names):
    return next(node for node in proto.graph.node if node.op_type in names)


def _keep(node, is_kept):
    kept = [each for each in node.attribute if is_kept(each)]
    del node.attribute[:]
    node.attribute.extend(kept)


def scatter(proto, opset):
    _node(proto, "ScatterElements").op_type = "Scatter"
    return opset < 11


def default_axis(proto, opset):
    """Before opset 13, that of the softmaxes is 1."""
    _keep(proto.graph.node[-1], lambda each: each.name != "axis")
    return opset < 13 and len(proto.graph.output[0].type.tensor_type.shape.dim) > 1


def batched_scan(proto, opset):
    """Opset 8 scans each row of a batch. Here the second row is the square of the first."""
    scan, graph = _node(proto, "Scan"), proto.graph
    given = {each.name: each for each in scan.attribute}
    if opset != 8:
        return False
    if "scan_input_directions" in given:
        given["scan_input_directions"].name = "directions"
    if any(each.name == "scan_input_axes" and any(each.ints) for each in scan.attribute):
        return False
    _keep(scan, lambda each: not each.name.startswith("scan_"))
    nodes = [node for node in graph.node if node is not scan]
    for index, name in enumerate(scan.input):
        row, square, scan.input[index] = (f"{stem} {index}" for stem in ("row", "square", "batch"))
        nodes += [
            helper.make_node("Unsqueeze", [name], [row], axes=[0]),
            helper.make_node("Mul", [row, row], [square]),
            helper.make_node("Concat", [row, square], [scan.input[index]], axis=0),
        ]
    scan.input.insert(0, "")
    graph.CopyFrom(
        helper.make_graph([*nodes, scan], graph.name, graph.input, graph.output, graph.initializer)
    )
    return True


def through_an_optional(proto, opset):
    """Opset 15 takes no plain tensor."""
    node, graph = proto.graph.node[-1], proto.graph
    nodes = [*graph.node[:-1], helper.make_node("Optional", [node.input[0]], ["optional"]), node]
    node.input[0] = "optional"
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    return opset < 28  # which only onnx.reference has, and its optionals are lists


def constant_nodes(proto, opset):
    """Each initializer as a Constant, in the most particular form that it has."""
    graph, nodes = proto.graph, []
    for tensor in graph.initializer:
        array = numpy_helper.to_array(tensor)
        kind = {"float32": "float", "int64": "int"}.get(array.dtype.name)
        if kind and opset >= 12 and array.ndim < 2 and array.size:
            value = {f"value_{kind}{'s' * array.ndim}": array.tolist()}
        else:
            value = {"value": tensor}
        nodes.append(helper.make_node("Constant", [], [tensor.name], **value))
    graph.CopyFrom(helper.make_graph([*nodes, *graph.node], graph.name, graph.input, graph.output))
    return bool(nodes)


RESPELLINGS = {
    **dict.fromkeys(["Hardmax", "LogSoftmax", "Softmax"], default_axis),
    **dict.fromkeys(["OptionalGetElement", "OptionalHasElement"], through_an_optional),
    **dict.fromkeys(["Concat", "Identity"], constant_nodes),
    "Scan": batched_scan,
    "ScatterElements": scatter,
}
