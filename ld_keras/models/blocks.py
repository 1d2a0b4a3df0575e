"""Layers that encoders and decoders share."""

import keras
from keras import layers


def scaled(channels: int, width: float) -> int:
    """A channel count at this width, in the multiples of 8 that XNNPACK's int8 kernels work in."""
    return max(8, 8 * round(channels * width / 8))


def conv_bn(
    x: keras.KerasTensor, name: str, channels: int | None, kernel: int = 1, stride: int = 1, relu: bool = True
) -> keras.KerasTensor:
    """A convolution, depthwise when `channels` is None, then batch norm, all as PyTorch computes them."""
    if stride > 1:
        # Keras's "same" pads a strided convolution on one side only, which would shift pretrained features.
        x = layers.ZeroPadding2D(kernel // 2, name=f"{name}_pad")(x)
    options = {"strides": stride, "padding": "valid" if stride > 1 else "same", "use_bias": False, "name": name}
    conv = layers.Conv2D(channels, kernel, **options) if channels else layers.DepthwiseConv2D(kernel, **options)
    x = layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{name}_bn")(conv(x))
    return layers.ReLU(name=f"{name}_relu")(x) if relu else x


def doubled(x: keras.KerasTensor, name: str) -> keras.KerasTensor:
    """Twice the height and width. Bilinear, because XNNPACK has no nearest resize."""
    return layers.UpSampling2D(2, interpolation="bilinear", name=name)(x)
