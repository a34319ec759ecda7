"""How to draw TensorFlow's ops on tensors. `tf_programs` draws call graphs with tables and variables."""

from . import crosses, elementwise, images, indexing, linear, ragged, random, reductions, shapes, strings  # noqa: F401
