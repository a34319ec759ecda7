"""How to draw the standard ops that resample images."""

from collections.abc import Sequence

import numpy as np

from ....dialects import onnx
from ....dialects.core.types import Ints
from ...draw.draft import Draft, generates
from .layers.windows import some

_CROP = "tf_crop_and_resize"
_COORDINATES = (None, "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric", _CROP)
_PIXELS = ("f4", "f4", "f4", "f4", "f4", "f2", "f8", "u1", "i1", "i4")


def _resized_axes(d: Draft, mode: str) -> Ints:
    """onnxruntime interpolates along only some."""
    if mode == "nearest":
        return tuple(range(d.rank))
    # With channels last, its antialiasing misplaces the border of a crop.
    image = (2, 3) if d.moderate else d.pick(((2, 3), (1, 2)))
    return {4: image, 5: (2, 3, 4)}.get(d.rank, tuple(range(d.rank)))


def _image(d: Draft, axes: Ints) -> Ints:
    sizes = (max(size, 1) + d.pick((0, 0, 3)) if axis in axes else size for axis, size in enumerate(d.shape))
    return d.operand(tuple(sizes)).shape


def _filter(d: Draft, mode: str) -> None:
    if mode == "nearest":
        d.attribute("nearest_mode", (None, "floor", "ceil", "round_prefer_ceil"))
        return
    is_smooth = d.attribute("antialias", (None, None, 1) if d.kind == "f" or not d.moderate else [None])
    if mode == "cubic":
        d.attribute("cubic_coeff_a", (None, -0.5))
    if mode == "cubic" or is_smooth:
        d.attribute("exclude_outside", (None, 1))


def _usable(d: Draft, scales: Sequence[float], size: int, crops: bool) -> list[float]:
    """onnxruntime copies an axis that keeps its size, whatever its scale or region."""
    is_plain = {scale: int(scale * size) != size or (scale == 1 and not crops) for scale in scales}
    return [scale for scale in scales if scale * size >= 1 and (is_plain[scale] or not d.moderate)]


@generates(onnx.Resize, dtypes=_PIXELS, ranks=(4, 2, 3, 5, 1))
def resize(d: Draft) -> None:
    modes = (None, "linear", "linear", "cubic")[: 4 if d.kind == "f" and d.rank in (2, 4) else 3]
    mode = d.attribute("mode", modes) or ""
    shape = _image(d, resized := _resized_axes(d, mode))
    _filter(d, mode)
    named = [axis - d.pick((0, d.rank)) for axis in resized[:: d.pick((1, -1))]]
    is_named = d.attribute("axes", (None, None, named))
    axes = [axis % d.rank for axis in named] if is_named else range(d.rank)
    # Weights that are not exact leave it to rounding which integer a result is truncated to.
    is_exact = d.moderate and d.kind != "f" and mode != "nearest"
    coordinates = d.attribute(
        "coordinate_transformation_mode", _COORDINATES[:2] if is_exact else _COORDINATES
    )
    if crops := coordinates == _CROP:
        starts = [d.pick((0, 0.25, -0.25, 0.75)) if axis in resized else 0 for axis in axes]
        ends = [d.pick((1, 0.625, 1.5)) if axis in resized else 1 for axis in axes]
        d.constant(starts + ends, np.float32)
        d.attribute("extrapolation_value", (None, 7.0))
    elif d.is_wide and not d.moderate and d.has_operand():  # the other modes ignore it
        d.constant([d.pick((0, 0.25))] * len(axes) + [1] * len(axes), np.float32)
    else:
        d.skip()
    if is_exact or (d.has_operand() if d.is_wide else d.flag()):
        scales = (2, 1, 0.5) if is_exact else (2, 1, 1.5, 0.5, 3, 0.75, 1.25, 0.6, 1.7)
        usable = (_usable(d, scales, shape[axis], crops) if axis in resized else [1] for axis in axes)
        d.constant([d.pick(each) for each in usable], np.float32)
        return
    d.skip()
    others = ([n for n in range(1, 8) if n != size or not (d.moderate and crops)] for size in shape)
    # Rewrites like to drop an op that keeps the shape, though it may still move pixels.
    changed = () if d.is_wide and not d.moderate and d.pick((False, False, True)) else resized
    sizes = [d.pick(each) if axis in changed else shape[axis] for axis, each in enumerate(others)]
    d.constant([sizes[axis] for axis in axes])
    if len(axes) == len(resized) and not (d.moderate and (crops or (is_named and min(named) < 0))):
        d.attribute("keep_aspect_ratio_policy", (None, "not_larger", "not_smaller"))


@generates(onnx.GridSample, kinds="f", ranks=(4, 5))
def grid_sample(d: Draft) -> None:
    space = d.rank - 2
    d.operand((d.shape[0], *d.sizes(space + 1, 1)))
    points = (d.shape[0], *d.sizes(space, 1), space)
    if d.flag():  # on pixels, and halfway between them
        d.constant(np.random.default_rng(d.between(0, 255)).integers(-12, 13, points) / 4, d.dtype)
    else:
        d.operand(points, within=d.pick(((-1.5, 1.5), (-5, 5))))
    d.attribute("mode", (None, "nearest", "cubic")[: 3 if space == 2 else 2])
    d.attribute("padding_mode", (None, "border", "reflection"))
    d.attribute("align_corners", (None, 1))


@generates(onnx.AffineGrid, kinds="f", ranks=(4, 5))
def affine_grid(d: Draft) -> None:
    d.operand((d.shape[0], d.rank - 2, d.rank - 1))
    d.constant((d.shape[0], *d.sizes(d.rank - 1, 1)))
    d.attribute("align_corners", (None, 1))


def _boxes(d: Draft) -> tuple[int, np.ndarray]:
    """Draws the images. Returns how many there are, and boxes that may be empty or reach outside them."""
    batch = d.operand((*d.sizes(2, 1), *(size + d.pick((0, 3)) for size in d.sizes(2, 1)))).shape[0]
    corners = np.random.default_rng(d.between(0, 255)).integers(-6, 28, (d.shape[0], 2, 2)) / 4
    d.attribute("spatial_scale", (None, 0.5))
    return batch, (corners if not d.moderate and d.flag() else np.sort(corners, axis=1)).reshape(-1, 4)


@generates(onnx.RoiAlign, kinds="f", ranks=[4])
def roi_align(d: Draft) -> None:
    batch, boxes = _boxes(d)
    d.constant(boxes, d.dtype)
    d.operand([len(boxes)], np.int64, within=(0, batch))
    for name in ("output_height", "output_width"):
        d.attribute(name, (None, 2, 4))
    d.attribute("sampling_ratio", (1, 2, None))
    d.attribute("mode", (None, "max"))
    d.attribute("coordinate_transformation_mode", (None, "output_half_pixel"))


@generates(onnx.MaxRoiPool, kinds="f", ranks=[4])
def max_roi_pool(d: Draft) -> None:
    batch, boxes = _boxes(d)
    d.constant(np.c_[np.arange(len(boxes)) % batch, boxes], d.dtype)
    d.set(pooled_shape=[d.between(1, 3), d.between(1, 3)])


@generates(onnx.DeformConv, kinds="f", ranks=[4])
def deform_conv(d: Draft) -> None:
    groups, shifts = (d.attribute(name, (None, 2)) or 1 for name in ("group", "offset_group"))
    batch, channels, features = d.shape[0], groups * shifts * d.between(1, 2), groups * d.size(1)
    output, kernel = np.array(d.sizes(2, 1)), np.array([d.between(1, 3), d.between(1, 2)])
    strides, gaps = (some(d, name, 2, 1, 2) for name in ("strides", "dilations"))
    padded = ((output - 1) * strides + (kernel - 1) * gaps + 1).tolist()
    pads = d.attribute("pads", [None, [d.between(0, min((size - 1) // 2, 2)) for size in padded * 2]])
    d.attribute("kernel_shape", [None, kernel.tolist()])
    d.operand((batch, channels, *(padded - np.reshape(pads or [0, 0], (2, -1)).sum(0)).tolist()))
    d.operand((features, channels // groups, *kernel.tolist()))
    taps = shifts * int(kernel.prod())
    d.operand((batch, 2 * taps, *output.tolist()), within=(-2, 2))
    d.optional([features])
    d.optional((batch, taps, *output.tolist()))
