"""Quicker ops for the same sums, swapped in while a training step is traced. Saved models keep Keras's own layers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import keras
import tensorflow as tf

from ld_keras.models import batch_norms, calls_replaced, learning_layers


@contextmanager
def fast_ops(model: keras.Model) -> Iterator[None]:
    norms = filter(_can_be_fused, batch_norms(model))
    wide = filter(_is_plain_5x5, learning_layers(model, keras.layers.DepthwiseConv2D))
    calls: dict[keras.Layer, Callable] = dict.fromkeys(norms, _normalised) | dict.fromkeys(wide, _convolved)
    with calls_replaced(calls):
        yield


def _can_be_fused(norm: keras.layers.BatchNormalization) -> bool:
    """The fused op sees only its own device, and takes only maps, with channels last and all four weights."""
    return not norm.synchronized and len(norm.weights) == norm.input_spec.ndim == 4 and norm.axis in (-1, 3)


def _normalised(norm: keras.layers.BatchNormalization, x: tf.Tensor, training: bool, **_: object) -> tf.Tensor:
    """Keras spells batch norm and its gradient out in dozens of ops, which on a CPU are 40 % of `pi`'s step."""
    if not training:
        scale = norm.gamma.value * tf.math.rsqrt(norm.moving_variance.value + norm.epsilon)
        return x * tf.cast(scale, x.dtype) + tf.cast(norm.beta.value - scale * norm.moving_mean.value, x.dtype)
    y, mean, variance = tf.compat.v1.nn.fused_batch_norm(
        x,
        *(weight.value for weight in (norm.gamma, norm.beta, norm.moving_mean, norm.moving_variance)),
        epsilon=norm.epsilon,
        exponential_avg_factor=1 - norm.momentum,
    )
    norm.moving_mean.assign(mean)
    norm.moving_variance.assign(variance)
    return y


def _is_plain_5x5(layer: keras.layers.DepthwiseConv2D) -> bool:
    padded_evenly = layer.padding == "valid" or layer.strides == (1, 1)
    return (
        layer.kernel_size == (5, 5)
        and layer.dilation_rate == (1, 1)
        and padded_evenly
        and not layer.use_bias
        and layer.activation is keras.activations.linear
    )


def _convolved(layer: keras.layers.DepthwiseConv2D, x: tf.Tensor) -> tf.Tensor:
    """oneDNN is slow at a 5x5 depthwise kernel's gradient. With the padding spelt out, it leaves that to Eigen."""
    strides, padding, margin = [1, *layer.strides, 1], layer.padding.upper(), 2 * (layer.padding == "same")

    @tf.custom_gradient
    def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            margins = [[0, 0], [margin, margin], [margin, margin], [0, 0]]
            return (
                tf.nn.depthwise_conv2d_backprop_input(tf.shape(x), kernel, upstream, strides, padding),
                tf.nn.depthwise_conv2d_backprop_filter(x, kernel.shape, upstream, strides, margins),
            )

        return tf.nn.depthwise_conv2d(x, kernel, strides, padding), gradients

    return convolve(x, tf.convert_to_tensor(layer.kernel))
