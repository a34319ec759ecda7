"""How to draw TensorFlow's ops on tensors. `tf_programs` draws call graphs with tables and variables."""

from . import elementwise, indexing, linear, ragged, reductions, shapes, strings  # noqa: F401
