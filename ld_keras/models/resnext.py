"""ResNeXt-101 32x8d (Xie et al., 2017). keras-hub's ResNet has no groups. Layers carry timm's names."""

import keras
from keras import layers

from ld_keras.models.blocks import conv_bn, max_pooled, repeats, scaled

_BLOCKS, _GROUPS = (3, 4, 23, 3), 32


def features(x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    levels = [conv_bn(x, "conv1", scaled(64, width), 7, stride=2, norm_name="bn1")]
    x, groups = max_pooled(levels[0]), repeats(_GROUPS, width)
    for stage, count in enumerate(_BLOCKS):
        for index in range(repeats(count, width)):
            stride = 2 if stage and not index else 1
            x = _bottleneck(x, f"layer{stage + 1}_{index}", groups * 8 * 2**stage, stride, groups)
        levels.append(x)
    return levels


def _bottleneck(x: keras.KerasTensor, name: str, channels: int, stride: int, groups: int) -> keras.KerasTensor:
    y = conv_bn(x, f"{name}_conv1", channels, norm_name=f"{name}_bn1")
    y = conv_bn(y, f"{name}_conv2", channels, 3, stride, norm_name=f"{name}_bn2", groups=groups)
    y = conv_bn(y, f"{name}_conv3", channels, relu=False, norm_name=f"{name}_bn3")
    if x.shape != y.shape:
        x = conv_bn(x, f"{name}_downsample_0", channels, 1, stride, relu=False, norm_name=f"{name}_downsample_1")
    return layers.ReLU(name=f"{name}_relu")(layers.Add(name=f"{name}_add")([x, y]))
