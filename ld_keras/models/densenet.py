"""DenseNet-161 (Huang et al., 2017). Its stem is 96 wide, and keras-hub's is fixed at 64. Layers carry timm's names."""

import keras
from keras import layers

from ld_keras.models.blocks import bn_relu, conv_bn, max_pooled, repeats, scaled

_LAYERS, _GROWTH = (6, 12, 36, 24), 48


def features(x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    """BTS's taps: the stem, its pooled map, the first two transitions, and the end."""
    growth = scaled(_GROWTH, width)
    levels = [conv_bn(x, "features_conv0", 2 * growth, 7, stride=2, norm_name="features_norm0")]
    x = max_pooled(levels[0])
    for block, count in enumerate(_LAYERS, start=1):
        levels.append(x)
        for index in range(1, repeats(count, width) + 1):
            name = f"features_denseblock{block}_denselayer{index}"
            y = _bn_conv(_bn_conv(x, name, "1", 4 * growth), name, "2", growth, kernel=3)
            x = layers.Concatenate(name=f"{name}_concat")([x, y])
        if block < len(_LAYERS):
            x = layers.AveragePooling2D(2)(_bn_conv(x, f"features_transition{block}", "", x.shape[-1] // 2))
    return [*levels[:4], bn_relu(x, "features_norm5")]


def _bn_conv(x: keras.KerasTensor, name: str, number: str, channels: int, kernel: int = 1) -> keras.KerasTensor:
    x = bn_relu(x, f"{name}_norm{number}")
    return layers.Conv2D(channels, kernel, padding="same", use_bias=False, name=f"{name}_conv{number}")(x)
