"""Decoders: from an encoder's five feature levels to the last map before depth."""

import keras
from keras import layers

from ld_keras.models.encoders.mobilenet_v4 import Bottleneck, bottleneck
from ld_keras.models.graph.blocks import conv_bn, doubled, resized, scaled

_SEPARABLE_CHANNELS = {32: 128, 16: 96, 8: 48, 4: 24}
_PROJECTED_CHANNELS = {2: 16, 4: 32, 8: 64}


def pyramid(levels: list[keras.KerasTensor], input_size: tuple[int, int], width: float) -> list[keras.KerasTensor]:
    """The levels at strides 2, 4, 8, 16 and 32. A CNN's are there already; others are projected and resized."""
    placed = []
    for stride, x in zip((2, 4, 8, 16, 32), levels, strict=True):
        size, name = (input_size[0] // stride, input_size[1] // stride), f"level{stride}"
        if x.shape[1] < size[0]:
            x = resized(conv_bn(x, name, scaled(_PROJECTED_CHANNELS[stride], width)), size)
        elif x.shape[1] > size[0]:
            x = conv_bn(x, name, x.shape[-1], 3, stride=x.shape[1] // size[0])
        placed.append(x)
    return placed


def separable(levels: list[keras.KerasTensor], width: float) -> keras.KerasTensor:
    """The Pi's decoder, to stride 4. Each level narrows before it is enlarged, so resizes move few bytes."""
    channels = [scaled(count, width) for count in _SEPARABLE_CHANNELS.values()]
    x = None
    for stride, level, here, onward in zip(
        _SEPARABLE_CHANNELS, levels[:0:-1], channels, [*channels[1:], channels[-1]], strict=True
    ):
        name = f"decoder{stride}"
        tap = conv_bn(level, f"{name}_tap", here, relu=False)
        x = tap if x is None else layers.Add(name=f"{name}_add")([tap, doubled(x, f"{name}_up")])
        x = conv_bn(conv_bn(x, f"{name}_spatial", None, 5), f"{name}_mix", onward)
    return x


def contextual(levels: list[keras.KerasTensor], width: float) -> keras.KerasTensor:
    """`pi2`'s decoder, to stride 4. Most of its weights are at stride 32, where they cost least time."""
    _, level4, level8, level16, level32 = levels
    x = conv_bn(level32, "context_tap", scaled(192, width), relu=False)
    for index in range(4):
        x = bottleneck(x, f"context{index}", Bottleneck(5, 3, 4), x.shape[-1])
        if index % 2 == 0:
            x = _with_scene(x, f"scene{index}")
    x = _joined(x, level16, "decoder16", scaled(128, width))
    x = bottleneck(x, "decoder16", Bottleneck(5, 3, 3), x.shape[-1])
    x = _joined(x, level8, "decoder8", scaled(64, width))
    x = bottleneck(x, "decoder8", Bottleneck(5, 0, 2), x.shape[-1])
    x = _joined(x, level4, "decoder4", scaled(32, width))
    return conv_bn(conv_bn(x, "decoder4_spatial", None, 3), "decoder4_mix", x.shape[-1])


def _with_scene(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
    """Tell every cell about the whole picture, on which the scale of the metres rests."""
    scene = layers.GlobalAveragePooling2D(keepdims=True, name=f"{name}_mean")(x)
    scene = layers.Conv2D(2 * x.shape[-1], 1, activation="relu", name=f"{name}_hidden")(scene)
    return layers.Add(name=f"{name}_add")([x, layers.Conv2D(x.shape[-1], 1, name=f"{name}_out")(scene)])


def _joined(coarse: keras.KerasTensor, level: keras.KerasTensor, name: str, channels: int) -> keras.KerasTensor:
    enlarged = doubled(conv_bn(coarse, f"{name}_narrow", channels, relu=False), f"{name}_up")
    return layers.Add(name=f"{name}_sum")([enlarged, conv_bn(level, f"{name}_tap", channels, relu=False)])


def dense_depth(levels: list[keras.KerasTensor], width: float) -> keras.KerasTensor:
    """DenseDepth's decoder (Alhashim and Wonka, 2018) as LightDepth uses it, to stride 2."""
    *skips, deepest = levels
    channels = scaled(deepest.shape[-1], width)
    x = layers.Conv2D(channels, 1, name="decoder32")(deepest)
    for stride, skip in zip((16, 8, 4, 2), skips[::-1], strict=True):
        name, channels = f"decoder{stride}", max(8, channels // 2)
        x = layers.Concatenate(name=f"{name}_concat")([doubled(x, f"{name}_up"), skip])
        for part in "ab":
            x = layers.Conv2D(channels, 3, padding="same", name=f"{name}_conv_{part}")(x)
            x = layers.LeakyReLU(0.2, name=f"{name}_leaky_{part}")(x)
    return x


def token_head(levels: list[keras.KerasTensor], width: float) -> keras.KerasTensor:
    """The teacher's head, from a foundation model's maps at stride 16 and its class token, to stride 4."""
    *maps, scene = levels
    channels = scaled(128, width)
    x = layers.Conv2D(channels, 1, name="head_patches")(layers.Concatenate()(maps))
    x = layers.Add()([x, layers.Conv2D(channels, 1, name="head_scene")(scene)])
    for index, rate in enumerate((1, 2)):
        y = layers.Conv2D(channels, 3, padding="same", dilation_rate=rate, name=f"head{index}_spatial")(
            layers.ReLU()(x)
        )
        x = layers.Add()([x, layers.Conv2D(channels, 1, name=f"head{index}_mix")(layers.ReLU()(y))])
    # A token knows where in its patch an edge runs, which interpolation would throw away.
    x = layers.Conv2DTranspose(scaled(48, width), 2, strides=2, activation="relu", name="head8_up")(x)
    x = layers.Conv2D(scaled(32, width), 3, padding="same", activation="relu", name="head8")(x)
    return layers.Conv2DTranspose(scaled(16, width), 2, strides=2, activation="elu", name="head4_up")(x)
