"""Vision Transformers: ViT-tiny and R50+ViT-B/16 (Dosovitskiy et al., 2021), and DINOv2 (Oquab et al., 2023).

Layers carry the names of timm's weights.
"""

import math
import re
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers, ops

from ld_keras.models.encoders import transformer
from ld_keras.models.encoders.published import Tensors
from ld_keras.models.graph.blocks import repeats, resized, scaled


class Size(NamedTuple):
    channels: int
    heads: int
    depth: int
    grid: int  # Of the published position table.


TINY, HYBRID_BASE = Size(192, 3, 12, 14), Size(768, 12, 12, 24)
DINOV2 = {"small": Size(384, 6, 12, 37), "base": Size(768, 12, 12, 37), "large": Size(1024, 16, 24, 37)}


def tiny(x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    """Five evenly spaced blocks, all at stride 16."""
    taps, grid = _blocks(x, TINY, width, patch=16, tap_count=5)
    return [transformer.as_map(tokens, grid) for tokens in taps]


def dinov2(size: Size, x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    """Four evenly spaced blocks at stride 16, then the last one's class token as a 1x1 map."""
    # Its patches are 14 pixels wide. Shrinking the picture to suit lets it take the sizes that every other model takes.
    x = resized(x, (x.shape[1] * 14 // 16, x.shape[2] * 14 // 16))
    taps, grid = _blocks(x, size, width, patch=14, tap_count=4)
    return [
        *(transformer.as_map(tokens, grid) for tokens in taps),
        transformer.as_map(transformer.class_token(taps[-1]), (1, 1)),
    ]


def r50_base(x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    """The ResNet's maps at strides 2, 4 and 8, then the middle and the last block, both at stride 16."""
    name = "patch_embed_backbone"
    levels = [_conv_gn(x, f"{name}_stem_conv", scaled(64, width), 7, stride=2)]
    x = layers.MaxPooling2D(3, 2, padding="same")(levels[0])
    for stage, count in enumerate((3, 4, 9)):
        for index in range(repeats(count, width)):
            stride = 2 if stage and not index else 1
            x = _bottleneck(x, f"{name}_stages_{stage}_blocks_{index}", scaled(64 * 2**stage, width), stride)
        levels.append(x)
    taps, grid = _blocks(levels.pop(), HYBRID_BASE, width, patch=1, tap_count=2)
    return [*levels, *(transformer.as_map(tokens, grid) for tokens in taps)]


def _blocks(
    x: keras.KerasTensor, size: Size, width: float, patch: int, tap_count: int
) -> tuple[list[keras.KerasTensor], tuple[int, int]]:
    """The tokens after evenly spaced blocks, each through the final norm, and the patches' rows and columns."""
    channels, heads = transformer.narrowed(size.channels, size.heads, width)
    x = layers.Conv2D(channels, patch, strides=patch, name="patch_embed_proj")(x)
    x = transformer.PositionEmbedding(size.grid, name="pos_embed")(x)
    after = [transformer.ClassToken(name="cls_token")(transformer.as_tokens(x))]
    depth = repeats(size.depth, width)
    for index in range(depth):
        after.append(transformer.block(after[-1], f"blocks_{index}", heads))
    norm = layers.LayerNormalization(epsilon=1e-6, name="norm")
    return [norm(after[round(depth * (tap + 1) / tap_count)]) for tap in range(tap_count)], x.shape[1:3]


@keras.saving.register_keras_serializable("ld_keras")
class StandardisedConv(layers.Conv2D):
    """Each filter is brought to mean 0 and variance 1 before it is used (Qiao et al., 2019)."""

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        # In float32: float16 cannot hold the epsilon.
        mean, variance = ops.moments(exact := ops.cast(kernel, "float32"), (0, 1, 2), keepdims=True)
        return super().convolution_op(inputs, ops.cast((exact - mean) * ops.rsqrt(variance + 1e-8), inputs.dtype))


def _conv_gn(
    x: keras.KerasTensor, name: str, channels: int, kernel: int = 1, stride: int = 1, relu: bool = True
) -> keras.KerasTensor:
    # These weights were trained in TensorFlow's "same" padding.
    x = StandardisedConv(channels, kernel, strides=stride, padding="same", use_bias=False, name=name)(x)
    x = layers.GroupNormalization(math.gcd(32, channels), epsilon=1e-5, name=name.replace("conv", "norm"))(x)
    return layers.ReLU(name=f"{name}_relu")(x) if relu else x


def _bottleneck(x: keras.KerasTensor, name: str, inner: int, stride: int) -> keras.KerasTensor:
    y = _conv_gn(_conv_gn(x, f"{name}_conv1", inner), f"{name}_conv2", inner, 3, stride)
    y = _conv_gn(y, f"{name}_conv3", 4 * inner, relu=False)
    if x.shape != y.shape:
        x = _conv_gn(x, f"{name}_downsample_conv", 4 * inner, stride=stride, relu=False)
    return layers.ReLU(name=f"{name}_relu")(layers.Add(name=f"{name}_add")([x, y]))


def from_timm(tensors: Tensors) -> Tensors:
    """The class token's position never changes, so it is added to the token once, and the rest becomes a grid."""
    own, patches = np.split(tensors["pos_embed"], [1], axis=1)
    grid = math.isqrt(patches.shape[1])
    return tensors | {"cls_token": tensors["cls_token"] + own, "pos_embed": patches.reshape(1, grid, grid, -1)}


_TIMM_NAMES = {
    "embeddings_patch_embeddings_projection": "patch_embed_proj",
    "embeddings_position_embeddings": "pos_embed",
    "embeddings_cls_token": "cls_token",
    "attention_output_dense": "attn_proj",
    "encoder_layer": "blocks",
    "layernorm": "norm",
}


def from_dinov2(tensors: Tensors) -> Tensors:
    """Meta's files under timm's names, with each layer scale multiplied into the layer before it."""
    pattern = "|".join(_TIMM_NAMES)
    renamed = {re.sub(pattern, lambda found: _TIMM_NAMES[found[0]], key): value for key, value in tensors.items()}
    for name in [key.removesuffix("_norm1_bias") for key in renamed if key.endswith("_norm1_bias")]:
        for part in ("weight", "bias"):
            roles = [renamed[f"{name}_attention_attention_{role}_{part}"] for role in ("query", "key", "value")]
            renamed[f"{name}_attn_qkv_{part}"] = np.concatenate(roles)
            for number, layer in enumerate(("attn_proj", "mlp_fc2"), start=1):
                key = f"{name}_{layer}_{part}"
                renamed[key] = (renamed[key].T * renamed[f"{name}_layer_scale{number}_lambda1"]).T
    return from_timm(renamed)
