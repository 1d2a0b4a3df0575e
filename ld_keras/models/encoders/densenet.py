"""DenseNet (Huang et al., 2017). Layers carry timm's names."""

import itertools

import keras
from keras import layers

from ld_keras.models.graph.blocks import bn_relu, conv_bn, max_pooled, repeats, scaled
from ld_keras.models.graph.surgery import nested_layers

_LAYERS = {121: (6, 12, 24, 16), 161: (6, 12, 36, 24), 169: (6, 12, 32, 32)}
# What Keras's "same" gives the stem's convolution and its pooling, where published weights expect (3, 3) and (1, 1).
_UNEVEN_PADDING = ((2, 3), (0, 1))


def features(depth: int, x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    """BTS's and DenseDepth's taps: the stem, its pooled map, the first two transitions, and the end."""
    growth = scaled(48, width) if depth == 161 else round(32 * width)
    stem = 2 * growth if depth == 161 else 64
    levels = [conv_bn(x, "features_conv0", stem, 7, stride=2, norm_name="features_norm0")]
    x = max_pooled(levels[0])
    for block, count in enumerate(_LAYERS[depth], start=1):
        levels.append(x)
        for index in range(1, repeats(count, width) + 1):
            name = f"features_denseblock{block}_denselayer{index}"
            y = _bn_conv(_bn_conv(x, name, "1", 4 * growth), name, "2", growth, kernel=3)
            x = layers.Concatenate(name=f"{name}_concat")([x, y])
        if block < len(_LAYERS[depth]):
            x = layers.AveragePooling2D(2)(_bn_conv(x, f"features_transition{block}", "", x.shape[-1] // 2))
    return [*levels[:4], bn_relu(x, "features_norm5")]


def _bn_conv(x: keras.KerasTensor, name: str, number: str, channels: int, kernel: int = 1) -> keras.KerasTensor:
    x = bn_relu(x, f"{name}_norm{number}")
    return layers.Conv2D(channels, kernel, padding="same", use_bias=False, name=f"{name}_conv{number}")(x)


def pad_as_in_format_1(model: keras.Model, like: keras.Model | None = None) -> None:
    """LightDepth's DenseNets of model format 1 padded their stems unevenly, and their weights have learnt that.

    Give a new model's stem that padding: in any case, or where the model `like` it has it.
    """
    theirs = map(_is_uneven, _stems(like)) if like else itertools.repeat(True)
    for pads, is_uneven in zip(_stems(model), theirs, strict=False):
        for pad, padding in zip(pads, _UNEVEN_PADDING, strict=True) if is_uneven else ():
            pad.padding = (padding, padding)


def _stems(model: keras.Model) -> list[list[layers.ZeroPadding2D]]:
    """The padding layers of each DenseNet in the model. A stored one of format 1 has none."""
    parts = (part for part in nested_layers(model) if isinstance(part, keras.Model))
    densenets = (
        part for part in parts if {"features_conv0", "transition1_pool"} & {layer.name for layer in part.layers}
    )
    return [[layer for layer in part.layers if isinstance(layer, layers.ZeroPadding2D)] for part in densenets]


def _is_uneven(pads: list[layers.ZeroPadding2D]) -> bool:
    return not pads or tuple(pads[0].padding[0]) == _UNEVEN_PADDING[0]
