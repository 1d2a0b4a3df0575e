"""ResNet-18 and -101 (He et al., 2016), and ResNeXt-101 32x8d (Xie et al., 2017). Layers carry timm's names."""

from collections.abc import Sequence

import keras
from keras import layers

from ld_keras.models.graph.blocks import conv_bn, max_pooled, repeats, scaled

_BLOCKS = {18: (2, 2, 2, 2), 101: (3, 4, 23, 3)}
_RESNEXT_GROUPS = 32

Convolution = tuple[int, int, int]  # Channels, kernel and groups.


def resnet(depth: int, x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    widths = [64, *(scaled(count, width) for count in (128, 256, 512))]
    blocks = [[(n, 3, 1), (n, 3, 1)] if depth == 18 else [(n, 1, 1), (n, 3, 1), (4 * n, 1, 1)] for n in widths]
    return _stages(x, 64, blocks, _BLOCKS[depth], width)


def resnext(x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    groups = repeats(_RESNEXT_GROUPS, width)
    blocks = [[(n, 1, 1), (n, 3, groups), (n, 1, 1)] for n in (groups * 8 * 2**stage for stage in range(4))]
    return _stages(x, scaled(64, width), blocks, _BLOCKS[101], width)


def _stages(
    x: keras.KerasTensor, stem: int, blocks: Sequence[Sequence[Convolution]], counts: Sequence[int], width: float
) -> list[keras.KerasTensor]:
    levels = [conv_bn(x, "conv1", stem, 7, stride=2, norm_name="bn1")]
    x = max_pooled(levels[0])
    for stage, (block, count) in enumerate(zip(blocks, counts, strict=True)):
        for index in range(repeats(count, width)):
            x = _residual(x, f"layer{stage + 1}_{index}", block, stride=2 if stage and not index else 1)
        levels.append(x)
    return levels


def _residual(x: keras.KerasTensor, name: str, block: Sequence[Convolution], stride: int) -> keras.KerasTensor:
    y, strided = x, len(block) - 1  # The first 3x3 convolution takes the stride.
    for n, (channels, kernel, groups) in enumerate(block, start=1):
        step, relu = stride if n == strided else 1, n < len(block)
        y = conv_bn(y, f"{name}_conv{n}", channels, kernel, step, relu, norm_name=f"{name}_bn{n}", groups=groups)
    if x.shape != y.shape:
        x = conv_bn(x, f"{name}_downsample_0", y.shape[-1], 1, stride, relu=False, norm_name=f"{name}_downsample_1")
    return layers.ReLU(name=f"{name}_relu")(layers.Add(name=f"{name}_add")([x, y]))
