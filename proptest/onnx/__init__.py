"""Drawing and judging ONNX."""
