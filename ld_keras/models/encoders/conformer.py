"""Conformer-B (Peng et al., 2021): a ResNet and a Transformer side by side, trading features at every block.

Layers carry the names of the authors' weights.
"""

import keras
from keras import layers

from ld_keras.models.encoders import transformer
from ld_keras.models.graph.blocks import batch_norm, conv_bn, max_pooled, repeats, scaled

_INNER_CHANNELS, _BLOCKS_PER_STAGE = (96, 192, 384), 4
_EPSILON = 1e-6


def features(x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    """The convolutional branch at strides 2 to 32. Every Transformer block feeds into it."""
    levels = [conv_bn(x, "conv1", scaled(64, width), 7, stride=2, norm_name="bn1")]
    x = max_pooled(levels[0])
    channels, heads = transformer.narrowed(576, 9, width)
    patches = transformer.as_tokens(layers.Conv2D(channels, 4, strides=4, name="trans_patch_conv")(x))
    tokens = transformer.block(transformer.ClassToken(name="cls_token")(patches), "trans_1", heads)
    x, _ = _bottleneck(x, "conv_1", scaled(_INNER_CHANNELS[0], width))
    per_stage = repeats(_BLOCKS_PER_STAGE, width)
    for index in range(1, 3 * per_stage):
        stage, name, is_last = index // per_stage, f"conv_trans_{index + 1}", index == 3 * per_stage - 1
        inner, begins_stage = scaled(_INNER_CHANNELS[stage], width), index % per_stage == 0
        if begins_stage:
            levels.append(x)
        x, middle = _bottleneck(x, f"{name}_cnn_block", inner, stride=2 if begins_stage else 1)
        patch = 4 // 2**stage
        tokens = transformer.block(_told(tokens, middle, f"{name}_squeeze_block", patch), f"{name}_trans_block", heads)
        if is_last:
            levels.append(x)
        hint = _as_hint(tokens, middle, f"{name}_expand_block", patch)
        x, _ = _bottleneck(x, f"{name}_fusion_block", inner, stride=2 if is_last else 1, hint=hint)
    return [*levels, x]


def _bottleneck(
    x: keras.KerasTensor, name: str, inner: int, stride: int = 1, hint: keras.KerasTensor | None = None
) -> tuple[keras.KerasTensor, keras.KerasTensor]:
    """Its output, and the map after its 3x3 convolution."""
    y = conv_bn(x, f"{name}_conv1", inner, norm_name=f"{name}_bn1", epsilon=_EPSILON)
    if hint is not None:
        y = layers.Add(name=f"{name}_hinted")([y, hint])
    middle = conv_bn(y, f"{name}_conv2", inner, 3, stride, norm_name=f"{name}_bn2", epsilon=_EPSILON)
    y = conv_bn(middle, f"{name}_conv3", 4 * inner, relu=False, norm_name=f"{name}_bn3", epsilon=_EPSILON)
    if x.shape != y.shape:
        x = conv_bn(x, f"{name}_residual_conv", 4 * inner, 1, stride, False, f"{name}_residual_bn", _EPSILON)
    return layers.ReLU(name=f"{name}_relu")(layers.Add(name=f"{name}_add")([x, y])), middle


def _told(tokens: keras.KerasTensor, x: keras.KerasTensor, name: str, patch: int) -> keras.KerasTensor:
    """The coupling unit, from a map into the tokens."""
    # The paper projects and then pools. Both are linear, and this order is up to 16 times less work.
    x = layers.Conv2D(tokens.shape[-1], 1, name=f"{name}_conv_project")(layers.AveragePooling2D(patch)(x))
    news = layers.Activation("gelu")(layers.LayerNormalization(epsilon=_EPSILON, name=f"{name}_ln")(x))
    news = layers.Concatenate(axis=1)([transformer.class_token(tokens), transformer.as_tokens(news)])
    return layers.Add(name=f"{name}_add")([tokens, news])


def _as_hint(tokens: keras.KerasTensor, like: keras.KerasTensor, name: str, patch: int) -> keras.KerasTensor:
    """The coupling unit, from the tokens to a map."""
    x = transformer.as_map(tokens, (like.shape[1] // patch, like.shape[2] // patch))
    x = layers.Conv2D(like.shape[-1], 1, name=f"{name}_conv_project")(x)
    x = layers.ReLU()(batch_norm(x, f"{name}_bn", _EPSILON))
    return layers.UpSampling2D(patch)(x) if patch > 1 else x
