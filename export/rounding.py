"""Round each spatial kernel to int8's levels so that its taps keep their sum.

Neighbouring pixels are alike, so it is the sum's error that reaches the output. Rounded one by one, an edge filter's
taps no longer cancel, and it answers to a bare floor (Guo et al., "SQuant", 2022).
"""

import keras
import numpy as np
from keras import layers

from ld_keras.models import nested_layers

_LEVELS = 127


def round_kernels(model: keras.Model) -> None:
    """In place. The converter finds the weights on its own levels, which are by output channel, and leaves them."""
    for layer in nested_layers(model):
        if isinstance(layer, layers.Conv2D | layers.DepthwiseConv2D) and layer.kernel_size != (1, 1):
            kernel = layer.kernel.numpy()
            taps = kernel.reshape(-1, *kernel.shape[2:])
            one_channel = 0 if isinstance(layer, layers.DepthwiseConv2D) else (0, 1)
            step = np.maximum(np.abs(taps).max(axis=one_channel, keepdims=True), 1e-30) / _LEVELS
            layer.kernel.assign((_rounded_keeping_sums(taps / step) * step).reshape(kernel.shape))


def _rounded_keeping_sums(values: np.ndarray) -> np.ndarray:
    """Along the first axis, the values with the largest remainders go up, and the others down."""
    values = values.round(4)  # The largest must stay at its level, which it is on but for float's own rounding.
    floors = np.floor(values)
    ranks = np.argsort(np.argsort(floors - values, axis=0), axis=0)
    return floors + (ranks < np.round((values - floors).sum(axis=0)))
