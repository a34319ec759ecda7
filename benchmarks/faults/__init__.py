"""Faulty rewrites, each with its corrected twin. Importing a module registers its cases."""

from . import first_onnx as first_onnx
from . import first_plain as first_plain
from . import first_stablehlo as first_stablehlo
from . import onnx_rules, plain_patterns, stablehlo_rules, tf_passes
from . import second_onnx as second_onnx
from . import second_plain as second_plain
from . import second_stablehlo as second_stablehlo
from .case import BATCHES, CASES

__all__ = ["BATCHES", "CASES", "onnx_rules", "plain_patterns", "stablehlo_rules", "tf_passes"]
