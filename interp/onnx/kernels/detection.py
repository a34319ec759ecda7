"""Ops on boxes, where the work depends on the data."""

import itertools

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core import limits
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array
from ...registry import Kernel, binder, kernel
from .values import chosen, expect


def _survivors(low: Array, high: Array, order: Array, most: int, threshold: float) -> list[int]:
    areas, kept = (high - low).prod(1), []
    while order.size and len(kept) < most:
        best, order = order[0], order[1:]
        kept.append(best)
        sides = np.minimum(high[best], high[order]) - np.maximum(low[best], low[order])
        shared = sides.clip(0).prod(1)
        order = order[~(shared / (areas[best] + areas[order] - shared) > threshold)]
    return kept


@kernel(onnx.NonMaxSuppression)
def non_max_suppression(
    boxes: Array,
    scores: Array,
    most: Array | None = None,
    overlap: Array | None = None,
    least_score: Array | None = None,
    *,
    center_point_box: int,
) -> Array:
    """Of equal scores, the first box wins."""
    fits = scores.ndim == 3 and boxes.shape == (len(scores), scores.shape[2], 4)
    expect(fits, f"boxes of shape {list(boxes.shape)} do not suit scores of shape {list(scores.shape)}")
    count, threshold = (0 if x is None else x.item() for x in (most, overlap))
    expect(0 <= threshold <= 1, f"iou_threshold is {threshold}, not from 0 to 1")
    a, b = boxes[..., :2], boxes[..., 2:]
    low, high = (a - b / 2, a + b / 2) if center_point_box else (np.minimum(a, b), np.maximum(a, b))
    selected = []
    for batch, label in np.ndindex(scores.shape[:2]):
        order = np.argsort(-scores[batch, label], kind="stable")
        if least_score is not None:
            order = order[scores[batch, label, order] > least_score.item()]
        selected += [
            (batch, label, box) for box in _survivors(low[batch], high[batch], order, int(count), threshold)
        ]
    return np.array(selected, np.int64).reshape(-1, 3)


def _taps(start: Array, extent: Array, bins: int, size: int) -> list[tuple[Array, Array]]:
    """For each bin and each sample in it, the two pixels on either side and their weights."""
    step = extent / bins
    samples = max(int(np.ceil(step)), 0)
    limits.enforce("tensor_bytes", 8 * bins * samples)
    bin_starts = start + np.arange(bins, dtype=step.dtype)[:, None] * step
    places = bin_starts + (np.arange(samples, dtype=step.dtype) + 0.5) * step / samples
    is_near, places = (places >= -1) & (places <= size), places.clip(0, size - 1)
    below, fraction = places.astype(np.intp), places % 1
    return [(below, (1 - fraction) * is_near), (np.minimum(below + 1, size - 1), fraction * is_near)]


@binder(onnx.RoiAlign)
def roi_align(op: Operation) -> Kernel | None:
    """The form in which the size of a box decides how many samples it gets. The other lowers."""
    given = attributes_of(op)
    if given["sampling_ratio"] > 0:
        return None
    is_shifted = given["coordinate_transformation_mode"] == "half_pixel"
    bins, averages = (
        (given["output_height"], given["output_width"]),
        chosen({"avg": 1, "max": 0}, "mode", given["mode"]),
    )

    def pool(image: Array, box: Array) -> Array | int:
        starts, extents = box[1::-1], box[:1:-1] - box[1::-1]
        rows, columns = map(_taps, starts, extents if is_shifted else extents.clip(1), bins, image.shape[1:])
        if not (samples := rows[0][0].size * columns[0][0].size):
            return 0
        limits.enforce("tensor_bytes", 4 * samples * len(image) * image.itemsize)
        terms = np.stack(
            [
                image[:, y[..., None, None], x] * (y_weight[..., None, None] * x_weight)
                for (y, y_weight), (x, x_weight) in itertools.product(rows, columns)
            ]
        )
        return terms.sum(0).mean((2, 4)) if averages else terms.max((0, 3, 5))

    def run(x: Array, rois: Array, batch: Array) -> Array:
        expect(((batch >= 0) & (batch < len(x))).all(), f"a batch index is out of range for {len(x)} images")
        limits.enforce("tensor_bytes", len(rois) * x.shape[1] * bins[0] * bins[1] * x.itemsize)
        wide = np.float64 if x.dtype == np.float64 else np.float32
        boxes, images = (
            rois.astype(wide) * given["spatial_scale"] - 0.5 * is_shifted,
            x.astype(wide, copy=False),
        )
        pooled = np.zeros((len(rois), x.shape[1], *bins), x.dtype)
        for index, (image, box) in enumerate(zip(batch, boxes, strict=True)):
            pooled[index] = pool(images[image], box)
        return pooled

    return run
