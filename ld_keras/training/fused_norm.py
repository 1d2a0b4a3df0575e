"""Batch norm as one TensorFlow op while a training step is traced. Saved models keep Keras's own layer."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import keras
import tensorflow as tf

from ld_keras.models import batch_norms


@contextmanager
def fused_batch_norms(model: keras.Model) -> Iterator[None]:
    """Keras spells batch norm and its gradient out in dozens of ops, which on a CPU are 40 % of `pi`'s step."""
    norms = [norm for norm in batch_norms(model) if not norm.synchronized]  # The op sees only its own device.
    for norm in norms:
        norm.call = partial(_normalised, norm)
    try:
        yield
    finally:
        for norm in norms:
            del norm.call


def _normalised(norm: keras.layers.BatchNormalization, x: tf.Tensor, **_: object) -> tf.Tensor:
    y, mean, variance = tf.compat.v1.nn.fused_batch_norm(
        x,
        *(weight.value for weight in (norm.gamma, norm.beta, norm.moving_mean, norm.moving_variance)),
        epsilon=norm.epsilon,
        exponential_avg_factor=1 - norm.momentum,
    )
    norm.moving_mean.assign(mean)
    norm.moving_variance.assign(variance)
    return y
