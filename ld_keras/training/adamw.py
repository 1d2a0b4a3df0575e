"""AdamW (Loshchilov and Hutter, 2019) over all the weights as one vector.

Keras's optimizers build a dozen ops for each variable, and fail under MultiWorkerMirroredStrategy. One vector needs a
dozen in all, and crosses between workers in one exchange.
"""

import math
from collections.abc import Sequence

import keras
import tensorflow as tf

_BETA_1, _BETA_2 = 0.9, 0.999


class AdamW:
    """Each weight has its share of the rate, and its decay. Only kernels decay: not biases, nor batch norm's scales."""

    def __init__(
        self, weights: Sequence[keras.Variable], rate_shares: Sequence[float], decays: Sequence[float], epsilon: float
    ) -> None:
        self._weights, self._rate_shares, self._decays, self._epsilon = weights, rate_shares, decays, epsilon
        self._sizes = [math.prod(weight.shape) for weight in weights]
        size = sum(self._sizes)
        self.variables = [tf.Variable(tf.zeros(shape), trainable=False) for shape in ([], [size], [size])]

    @tf.autograph.experimental.do_not_convert
    def apply(self, gradient: tf.Tensor, rate: tf.Tensor) -> None:
        """One update from the weights' gradients, flattened and joined. Every replica makes it on its own copy."""
        count, mean, square = self.variables
        count = count.assign_add(1.0)
        mean = mean.assign_add((1 - _BETA_1) * (gradient - mean))
        square = square.assign_add((1 - _BETA_2) * (tf.square(gradient) - square))
        direction = tf.sqrt(1 - _BETA_2**count) / (1 - _BETA_1**count) * mean / (tf.sqrt(square) + self._epsilon)
        parts = tf.split(direction, self._sizes)
        for weight, share, decay, part in zip(self._weights, self._rate_shares, self._decays, parts, strict=True):
            change = tf.reshape(part, weight.shape)
            if decay and len(weight.shape) > 1:
                change += decay * weight.value
            weight.value.assign_sub(share * rate * change)
