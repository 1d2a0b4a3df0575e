"""What the Transformer encoders share. Tokens are (batch, count, channels), and maps are channels-last."""

from typing import Any

import cv2
import keras
import numpy as np
from keras import layers, ops

_SMALL_RANDOM = {"class_name": "TruncatedNormal", "config": {"stddev": 0.02}}


@keras.saving.register_keras_serializable("ld_keras")
class PositionEmbedding(layers.Layer):
    """Adds a learnt `grid` x `grid` table to a map, resized to fit, so that the weights suit any input size."""

    def __init__(self, grid: int, **options: Any) -> None:
        super().__init__(**options)
        self.grid = grid

    def build(self, shape: tuple) -> None:
        self.table = self.add_weight((1, self.grid, self.grid, shape[-1]), _SMALL_RANDOM, name="table")

    def call(self, x: Any) -> Any:
        # As two matrix products: OpenCV's bicubic is PyTorch's, TensorFlow's is not, and TFLite has none.
        rows, columns = (
            ops.cast(cv2.resize(np.eye(self.grid), (self.grid, side), interpolation=cv2.INTER_CUBIC), x.dtype)
            for side in x.shape[1:3]
        )
        table = ops.reshape(ops.matmul(rows, ops.reshape(self.table, (self.grid, -1))), (-1, self.grid, x.shape[3]))
        table = ops.matmul(columns, ops.reshape(ops.transpose(table, (1, 0, 2)), (self.grid, -1)))
        return x + ops.transpose(ops.reshape(table, (1, x.shape[2], x.shape[1], x.shape[3])), (0, 2, 1, 3))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape


@keras.saving.register_keras_serializable("ld_keras")
class ClassToken(layers.Layer):
    """Puts a learnt token before the others."""

    def build(self, shape: tuple) -> None:
        self.token = self.add_weight((1, 1, shape[-1]), _SMALL_RANDOM, name="token")

    def call(self, tokens: Any) -> Any:
        return ops.concatenate([ops.tile(self.token, (ops.shape(tokens)[0], 1, 1)), tokens], 1)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape[0], shape[1] + 1, shape[2]


@keras.saving.register_keras_serializable("ld_keras")
class Attention(layers.Layer):
    """Scaled dot-product attention over queries, keys and values that lie side by side in the channels."""

    def __init__(self, heads: int, **options: Any) -> None:
        super().__init__(**options)
        self.heads = heads

    def call(self, qkv: Any) -> Any:
        count, channels = qkv.shape[1], qkv.shape[2] // 3
        by_head = ops.transpose(ops.reshape(qkv, (-1, count, 3 * self.heads, channels // self.heads)), (0, 2, 1, 3))
        query, key, value = ops.split(by_head, 3, axis=1)
        weights = ops.softmax(ops.matmul(query * query.shape[-1] ** -0.5, ops.swapaxes(key, 2, 3)))
        return ops.reshape(ops.transpose(ops.matmul(weights, value), (0, 2, 1, 3)), (-1, count, channels))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape[0], shape[1], shape[2] // 3

    def multiply_accumulates(self, output_shape: tuple) -> int:
        return 2 * output_shape[1] ** 2 * output_shape[2]


def block(
    tokens: keras.KerasTensor, name: str, heads: int, expansion: int = 4, qkv_bias: bool = True, epsilon: float = 1e-6
) -> keras.KerasTensor:
    """Attention, then an MLP, each after a layer norm and around a shortcut."""
    channels = tokens.shape[-1]
    x = layers.LayerNormalization(epsilon=epsilon, name=f"{name}_norm1")(tokens)
    x = layers.Dense(3 * channels, use_bias=qkv_bias, name=f"{name}_attn_qkv")(x)
    x = layers.Dense(channels, name=f"{name}_attn_proj")(Attention(heads, name=f"{name}_attn")(x))
    return with_mlp(layers.Add(name=f"{name}_attended")([tokens, x]), name, expansion, epsilon)


def with_mlp(x: keras.KerasTensor, name: str, expansion: int, epsilon: float) -> keras.KerasTensor:
    y = layers.LayerNormalization(epsilon=epsilon, name=f"{name}_norm2")(x)
    y = layers.Dense(expansion * x.shape[-1], activation="gelu", name=f"{name}_mlp_fc1")(y)
    return layers.Add(name=f"{name}_add")([x, layers.Dense(x.shape[-1], name=f"{name}_mlp_fc2")(y)])


def as_tokens(x: keras.KerasTensor) -> keras.KerasTensor:
    return layers.Reshape((x.shape[1] * x.shape[2], x.shape[3]))(x)


def as_map(tokens: keras.KerasTensor, grid: tuple[int, int]) -> keras.KerasTensor:
    """The patches' tokens in their places. A class token is dropped."""
    if extra := tokens.shape[1] - grid[0] * grid[1]:
        tokens = layers.Cropping1D((extra, 0))(tokens)
    return layers.Reshape((*grid, tokens.shape[-1]))(tokens)


def class_token(tokens: keras.KerasTensor) -> keras.KerasTensor:
    return layers.Cropping1D((0, tokens.shape[1] - 1))(tokens)


def narrowed(channels: int, heads: int, width: float) -> tuple[int, int]:
    """Channels and heads at this width. A head keeps its size."""
    kept = max(1, round(heads * width))
    return kept * channels // heads, kept
