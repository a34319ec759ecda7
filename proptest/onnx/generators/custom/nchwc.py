"""How to draw the ops of onnxruntime's blocked layout, with the blocks of this CPU."""

from .....dialects.onnx import nchwc
from .....passes.onnx.decompose.nchwc import NATIVE_BLOCK
from ....draw.draft import Draft, generates
from ..fusions import SINGLE, conv_activation, default_or, filled
from ..layers.windows import window
from .quantized import pool_window


def _channels(d: Draft) -> int:
    return NATIVE_BLOCK * d.between(1, 2)


@generates(nchwc.ReorderInput, dtypes=SINGLE, ranks=[4])
def reorder_input(d: Draft) -> None:
    (batch, _, *space), channels = filled(d), 4 * d.between(1, 6)
    d.operand((batch, *space, channels) if default_or(d, "channels_last", 1) else (batch, channels, *space))


@generates(
    nchwc.ReorderOutput,
    nchwc.GlobalAveragePool,
    nchwc.GlobalMaxPool,
    nchwc.Upsample,
    dtypes=SINGLE,
    ranks=[4],
)
def of_whole_image(d: Draft) -> None:
    (batch, _, *space), channels = filled(d), _channels(d)
    d.operand((batch, channels, *space))
    if d.op is nchwc.ReorderOutput:
        d.set(channels=channels - d.between(0, NATIVE_BLOCK - 1))
        default_or(d, "channels_last", 1)
    if d.op is nchwc.Upsample:
        d.set(scales=[1, 1, d.between(1, 3), d.between(1, 3)])
        if default_or(d, "mode", "linear") == "linear":
            default_or(d, "coordinate_transformation_mode", "align_corners", "half_pixel")


@generates(nchwc.MaxPool, nchwc.AveragePool, dtypes=SINGLE, ranks=[4])
def pool(d: Draft) -> None:
    extent = pool_window(d, 2, dilates=True)
    d.operand((d.shape[0], _channels(d), *extent))
    default_or(d, "storage_order" if d.op is nchwc.MaxPool else "count_include_pad", 1)


@generates(nchwc.Conv, dtypes=SINGLE, ranks=[4])
def conv(d: Draft) -> None:
    whole = _channels(d)
    forms = ((1, _channels(d), whole), (1, d.between(1, 3), whole), (2, whole, 2 * whole), (whole, 1, whole))
    (groups, inputs, outputs), (batch, _, *space), has_residual = d.pick(forms), filled(d), d.flag()
    extent, sizes = (space, (1, 1)) if has_residual else window(d, 2)
    d.operand((batch, groups * inputs, *extent))
    d.operand((outputs, inputs, *sizes), within=(-0.3, 0.3))
    d.optional([outputs])
    if has_residual:
        d.operand((batch, outputs, *space))
    d.set(group=groups)
    default_or(d, "kernel_shape", sizes)
    conv_activation(d)
