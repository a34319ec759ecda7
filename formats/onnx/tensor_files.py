"""The `.pb` files in which ONNX's test data lies."""

from onnx import load_tensor_from_string, numpy_helper

from ...dialects.core.types import Array


def read_tensor(content: bytes) -> dict[str, Array]:
    tensor = load_tensor_from_string(content)
    if tensor.external_data:
        raise ValueError("its data is in another file")
    return {tensor.name: numpy_helper.to_array(tensor)}
