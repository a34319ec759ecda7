"""What the search and the judge may know of ONNX."""

import numpy as np

from ..testing import Testing


class _Testing(Testing):
    least_eps = float(np.finfo(np.float32).eps)  # attributes such as alpha have 32 bits
    hunting = "passwright.proptest.onnx.hunting.format:FORMAT"


TESTING = _Testing()
