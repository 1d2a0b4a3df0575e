"""Decoders: from an encoder's five feature levels to the last map before depth."""

import keras
from keras import layers

from ld_keras.models.blocks import conv_bn, doubled, scaled

_SEPARABLE_CHANNELS = {32: 128, 16: 96, 8: 48, 4: 24}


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
