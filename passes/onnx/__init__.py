"""Passes over ONNX. Importing this package loads none of them."""
