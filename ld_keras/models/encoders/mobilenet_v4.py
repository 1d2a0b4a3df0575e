"""MobileNetV4-conv-small (Qin et al., 2024), which keras.applications lacks.

Layers carry the names of timm's weights, with underscores for dots.
"""

import re
from typing import NamedTuple

import keras
from keras import layers

from ld_keras.models.encoders.published import Tensors
from ld_keras.models.graph.blocks import conv_bn, scaled


class Bottleneck(NamedTuple):
    """A universal inverted bottleneck. A kernel of 0 leaves that depthwise convolution out."""

    first_kernel: int
    middle_kernel: int
    expansion: int


# Strides 4 and 8: the channels of a strided 3x3 convolution and of a 1x1.
_PLAIN_STAGES = ((32, 32), (96, 64))
# Strides 16 and 32: the stage's channels, and its blocks, of which the first is strided.
_BOTTLENECK_STAGES = (
    (96, [Bottleneck(5, 5, 3), *[Bottleneck(0, 3, 2)] * 4, Bottleneck(3, 0, 4)]),
    (128, [Bottleneck(3, 3, 6), Bottleneck(5, 5, 4), Bottleneck(0, 5, 4), Bottleneck(0, 5, 3),
           Bottleneck(0, 3, 4), Bottleneck(0, 3, 4)]),
)  # fmt: skip


def features(x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    """Feature maps at strides 2 to 32. The classifier's widening to 960 channels is left out."""
    levels = [conv_bn(x, "conv_stem", scaled(32, width), 3, stride=2)]
    for stage, (inner, outer) in enumerate(_PLAIN_STAGES):
        x = conv_bn(levels[-1], f"blocks_{stage}_0_conv", scaled(inner, width), 3, stride=2)
        levels.append(conv_bn(x, f"blocks_{stage}_1_conv", scaled(outer, width)))
    for stage, (channels, blocks) in enumerate(_BOTTLENECK_STAGES, start=len(_PLAIN_STAGES)):
        x = levels[-1]
        for index, block in enumerate(blocks):
            x = bottleneck(x, f"blocks_{stage}_{index}", block, scaled(channels, width), stride=1 if index else 2)
        levels.append(x)
    return levels


def bottleneck(x: keras.KerasTensor, name: str, block: Bottleneck, channels: int, stride: int = 1) -> keras.KerasTensor:
    y = conv_bn(x, f"{name}_dw_start_conv", None, block.first_kernel, relu=False) if block.first_kernel else x
    y = conv_bn(y, f"{name}_pw_exp_conv", x.shape[-1] * block.expansion)
    if block.middle_kernel:
        y = conv_bn(y, f"{name}_dw_mid_conv", None, block.middle_kernel, stride)
    y = conv_bn(y, f"{name}_pw_proj_conv", channels, relu=False)
    return y if stride > 1 else layers.Add(name=f"{name}_add")([x, y])


def from_timm(tensors: Tensors) -> Tensors:
    """timm has a batch norm beside its convolution, as `bn` or `bn1`. Ours is named after the convolution."""
    return {re.sub("^bn1_", "conv_stem_bn_", re.sub("_bn1?_", "_conv_bn_", key)): x for key, x in tensors.items()}
