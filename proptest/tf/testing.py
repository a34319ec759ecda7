"""What the search and the judge may know of TensorFlow."""

import numpy as np
from hypothesis.strategies import SearchStrategy
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.types import Array
from ..testing import Testing
from .call_graphs import CALL_GRAPH_OPS, tf_programs


class _Testing(Testing):
    least_eps = float(np.finfo(np.float32).eps)  # attributes such as alpha have 32 bits
    whole_program_ops = CALL_GRAPH_OPS

    def whole_programs(self) -> SearchStrategy[tuple[ModuleOp, list[Array]]]:
        return tf_programs()


TESTING = _Testing()
