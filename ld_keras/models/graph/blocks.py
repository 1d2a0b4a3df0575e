"""Layers that encoders and decoders share."""

import keras
from keras import layers


def scaled(channels: int, width: float) -> int:
    """A channel count at this width, in the multiples of 8 that XNNPACK's int8 kernels work in."""
    return max(8, 8 * round(channels * width / 8))


def repeats(count: int, width: float) -> int:
    """A narrow network is as much shallower."""
    return max(1, round(count * width))


def batch_norm(x: keras.KerasTensor, name: str, epsilon: float = 1e-5) -> keras.KerasTensor:
    return layers.BatchNormalization(momentum=0.9, epsilon=epsilon, name=name)(x)


def bn_relu(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
    return layers.ReLU(name=f"{name}_relu")(batch_norm(x, name))


def conv_bn(
    x: keras.KerasTensor,
    name: str,
    channels: int | None,
    kernel: int = 1,
    stride: int = 1,
    relu: bool = True,
    norm_name: str | None = None,
    epsilon: float = 1e-5,
    groups: int = 1,
) -> keras.KerasTensor:
    """A convolution, depthwise when `channels` is None, then batch norm, all as PyTorch computes them."""
    if stride > 1 and kernel > 1:
        # Keras's "same" pads a strided convolution on one side only, which would shift pretrained features.
        x = layers.ZeroPadding2D(kernel // 2, name=f"{name}_pad")(x)
    options = {"strides": stride, "padding": "valid" if stride > 1 else "same", "use_bias": False, "name": name}
    if channels:
        x = layers.Conv2D(channels, kernel, groups=groups, **options)(x)
    else:
        x = layers.DepthwiseConv2D(kernel, **options)(x)
    x = batch_norm(x, norm_name or f"{name}_bn", epsilon)
    return layers.ReLU(name=f"{name}_relu")(x) if relu else x


def max_pooled(x: keras.KerasTensor) -> keras.KerasTensor:
    """A stem's 3x3 pooling, padded on both sides. It follows a ReLU, so zeros never win."""
    return layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))


def doubled(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
    """Twice the height and width. Bilinear, because XNNPACK has no nearest resize."""
    return layers.UpSampling2D(2, interpolation="bilinear", name=name)(x)


def resized(x: keras.KerasTensor, size: tuple[int, int]) -> keras.KerasTensor:
    # This layer's default is training=True, which in a plain `model(rgb)` Keras hands on to the batch norms after it.
    return x if x.shape[1:3] == size else layers.Resizing(*size)(x, training=False)
