"""Passes over ONNX. Importing this package loads none of them."""

PASSES: dict[str, str] = {
    "constprop-onnx": "folding:FoldConstantsPass",
    "onnx-decompose": "decompose:DecomposePass",
    "onnx-fuse": "fuse:FusePass",
    "onnx-infer-shapes": "shapes:InferShapesPass",
    "onnx-to-stablehlo": "lowering:ToStablehloPass",
}
"""From a pass's name to `module:Class` in this package."""
