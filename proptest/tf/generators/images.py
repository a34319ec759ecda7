"""How to draw the ops that resize images."""

import numpy as np

from ....dialects import tf
from ...draw.draft import Draft, Rejected, generates
from .operands import REAL, Results, among, built, switch


@generates(tf.ResizeNearestNeighbor, kinds=REAL, ranks=[4], fits=True)
@generates(
    tf.ResizeArea,
    tf.ResizeBicubic,
    tf.ResizeBilinear,
    tf.ScaleAndTranslate,
    dtypes=[np.float32],
    ranks=[4],
    fits=True,
)
def resize(d: Draft) -> Results:
    if 0 in d.shape[1:]:
        raise Rejected
    old = [d.pick((3, 5, 2, 1, 8, 14, size)) for size in d.shape[1:3]]
    dtype = d.dtype if d.op is tf.ResizeNearestNeighbor else d.any_dtype(REAL)
    d.operand((d.shape[0], *old, d.shape[3]), dtype)
    d.constant(d.shape[1:3], np.int32)
    if d.op is tf.ScaleAndTranslate:
        d.constant([d.pick((new / size, 0.7, 2.0)) for size, new in zip(old, d.shape[1:])], np.float32)
        d.constant([d.pick((0.0, 0.0, 0.3, -1.25)) for _ in old], np.float32)
        kernels = "triangle lanczos1 lanczos5 gaussian box keyscubic mitchellcubic"
        d.attribute("kernel_type", (None, *kernels.split()))
        switch(d, "antialias")
    elif not switch(d, "align_corners") and d.op is not tf.ResizeArea:
        switch(d, "half_pixel_centers")
    return built(d)


@generates(tf.CropAndResize, dtypes=[np.float32], ranks=[4], fits=True)
def crop_and_resize(d: Draft) -> Results:
    if 0 in d.shape[1:]:
        raise Rejected
    d.operand((images := d.size(1), d.pick((3, 1, 6)), d.pick((5, 2)), d.shape[3]), d.any_dtype(REAL))
    among(d, (d.shape[0], 4), np.array([0, 1, 0, 1, 0.3, 0.5, 0.85, -0.2, 1.4], np.float32))
    d.operand(d.shape[:1], np.int32, (0, images))
    d.constant(d.shape[1:3], np.int32)
    d.attribute("method", (None, "nearest"))
    d.attribute("extrapolation_value", (None, -7.0))
    return built(d)
