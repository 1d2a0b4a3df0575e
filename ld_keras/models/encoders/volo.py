"""VOLO-D3 (Yuan et al., 2021): outlook attention at stride 8, then a Transformer. Layers carry timm's names."""

from typing import Any

import keras
from keras import layers, ops

from ld_keras.models.encoders import transformer
from ld_keras.models.graph.blocks import conv_bn, repeats, scaled

_OUTLOOKERS, _TRANSFORMER_STAGES = 8, (8, 16, 4)
_EXPANSION, _EPSILON = 3, 1e-5


def features(x: keras.KerasTensor, width: float) -> list[keras.KerasTensor]:
    """Maps at strides 2, 2, 8, 16 and 16. The class attention after the last block changes none of them."""
    stem = [x]
    for index, kernel, stride in ((0, 7, 2), (3, 3, 1), (6, 3, 1)):
        names = f"patch_embed_conv_{index}", f"patch_embed_conv_{index + 1}"
        stem.append(conv_bn(stem[-1], names[0], scaled(64, width), kernel, stride, norm_name=names[1]))
    channels, heads = transformer.narrowed(256, 8, width)
    fine = layers.Conv2D(channels, 4, strides=4, name="patch_embed_proj")(stem[-1])
    for index in range(repeats(_OUTLOOKERS, width)):
        fine = _outlooker(fine, f"network_0_{index}", heads)

    x = layers.Conv2D(2 * channels, 2, strides=2, name="network_1_proj")(fine)
    stages = [transformer.as_tokens(transformer.PositionEmbedding(14, name="pos_embed")(x))]
    for stage, count in enumerate(_TRANSFORMER_STAGES, start=2):
        tokens = stages[-1]
        for index in range(repeats(count, width)):
            tokens = transformer.block(tokens, f"network_{stage}_{index}", 2 * heads, _EXPANSION, False, _EPSILON)
        stages.append(tokens)
    norm = layers.LayerNormalization(epsilon=_EPSILON, name="norm")
    return [stem[-1], stem[-1], fine, *(transformer.as_map(norm(stages[stage]), x.shape[1:3]) for stage in (1, 3))]


def _outlooker(x: keras.KerasTensor, name: str, heads: int) -> keras.KerasTensor:
    y = layers.LayerNormalization(epsilon=_EPSILON, name=f"{name}_norm1")(x)
    values = layers.Dense(x.shape[-1], use_bias=False, name=f"{name}_attn_v")(y)
    logits = layers.Dense(heads * 81, name=f"{name}_attn_attn")(layers.AveragePooling2D(2)(y))
    y = layers.Dense(x.shape[-1], name=f"{name}_attn_proj")(Outlook(name=f"{name}_attn")([values, logits]))
    return transformer.with_mlp(layers.Add(name=f"{name}_attended")([x, y]), name, _EXPANSION, _EPSILON)


@keras.saving.register_keras_serializable("ld_keras")
class Outlook(layers.Layer):
    """In 3x3 windows two pixels apart, each head mixes the nine values by 9x9 given logits. Overlaps add up."""

    def call(self, inputs: list) -> Any:
        values, logits = inputs
        rows, columns, heads, channels = logits.shape[1], logits.shape[2], logits.shape[3] // 81, values.shape[3]
        padded = ops.pad(values, ((0, 0), (1, 0), (1, 0), (0, 0)))
        shifts = [padded[:, a : a + 2 * rows - 1 : 2, b : b + 2 * columns - 1 : 2] for a in range(3) for b in range(3)]
        windows = ops.reshape(ops.concatenate(shifts, -1), (-1, 9, heads, channels // heads))
        weights = ops.softmax(ops.reshape(logits, (-1, heads, 9, 9)) * (channels // heads) ** -0.5)
        mixed = ops.swapaxes(ops.matmul(weights, ops.swapaxes(windows, 1, 2)), 1, 2)
        by_row = ops.split(ops.reshape(mixed, (-1, rows, columns, 9 * channels)), 3, -1)
        by_column = ops.split(ops.swapaxes(_folded_rows(*by_row), 1, 2), 3, -1)
        return ops.swapaxes(_folded_rows(*by_column), 1, 2)

    def compute_output_shape(self, shapes: list) -> tuple:
        return shapes[0]

    def multiply_accumulates(self, output_shape: tuple) -> int:
        return 81 * output_shape[1] * output_shape[2] * output_shape[3] // 4


def _folded_rows(top: Any, middle: Any, bottom: Any) -> Any:
    """Windows' three rows, back in a map twice as tall. One window's bottom row is the next one's top."""
    _, rows, columns, channels = middle.shape
    odd = bottom + ops.pad(top, ((0, 0), (0, 1), (0, 0), (0, 0)))[:, 1:]
    return ops.reshape(ops.concatenate([middle, odd], 2), (-1, 2 * rows, columns, channels))
