"""What a hunt needs to know of ONNX and its optimizers."""
