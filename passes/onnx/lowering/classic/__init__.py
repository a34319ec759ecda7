"""The ops of `ai.onnx.ml` on numbers. Their spec is loose, so onnxruntime settles it."""

from . import encoders, features, linear, svm, trees

FAMILIES = (encoders, features, linear, svm, trees)
