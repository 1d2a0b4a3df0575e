"""The BTS decoder (Lee et al., 2019), under which TEDepth puts every encoder."""

import math
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from ld_keras.models.graph.blocks import batch_norm, bn_relu, doubled, scaled

# Channels at strides 16, 8, 4, 2 and 1. The last is the penultimate map's, which the mixers fuse.
FULL = (512, 256, 128, 64, 32)
NARROW = (128, 64, 32, 16, 16)
_RATES = (3, 6, 12, 18, 24)
# A plane at the steepest angle passes behind the camera in a corner of an 8x8 cell, where depth would be infinite.
_LEAST_COSINE = 0.02


def decoder(channels: tuple[int, ...], levels: list[keras.KerasTensor], width: float) -> keras.KerasTensor:
    """From five levels to the penultimate map, at full resolution."""
    at16, at8, at4, at2, at1 = (scaled(count, width) for count in channels)
    x = _conv(_joined(levels[4], "decoder16", at16, [levels[3]]), "decoder16", at16)
    x = _dilated_branches(_joined(x, "decoder8", at8, [levels[2]]), at8, at4)
    planes8 = _reduced(x, "planes8", at4, 3)
    x = _conv(_joined(x, "decoder4", at4, [levels[1], PlanarGuidance(2)(planes8)]), "decoder4", at4)
    planes4 = _reduced(x, "planes4", at4 // 2, 3)
    x = _conv(_joined(x, "decoder2", at2, [levels[0], PlanarGuidance(2)(planes4)]), "decoder2", at2)
    planes2 = _reduced(x, "planes2", at2 // 2, 3)
    x = _conv(doubled(x, "decoder1_up"), "decoder1_up", at1)
    guides = [PlanarGuidance(cell)(planes) for cell, planes in ((2, planes2), (4, planes4), (8, planes8))]
    return _conv(layers.Concatenate()([x, _reduced(x, "pixels", at1 // 2, 1), *guides]), "decoder1", at1)


@keras.saving.register_keras_serializable("ld_keras")
class PlanarGuidance(layers.Layer):
    """Each pixel becomes `cell` x `cell` depths on a plane, as shares of the maximum depth.

    A pixel holds three shares: of a polar angle of pi / 3, of an azimuth of 2 pi, and of the maximum distance.
    """

    def __init__(self, cell: int, **options: Any) -> None:
        super().__init__(**options)
        self.cell = cell

    def call(self, planes: Any) -> Any:
        polar, azimuth, distance = ops.split(planes, 3, axis=-1)
        polar, azimuth = polar * (math.pi / 3), azimuth * (2 * math.pi)
        offsets = (np.arange(self.cell) - (self.cell - 1) / 2) / self.cell
        u, v = (ops.cast(grid.ravel(), planes.dtype) for grid in np.meshgrid(offsets, offsets))
        cosine = ops.sin(polar) * (ops.cos(azimuth) * u + ops.sin(azimuth) * v) + ops.cos(polar)
        depth = distance / ops.maximum(cosine, _LEAST_COSINE)
        _, rows, columns, _ = planes.shape
        depth = ops.swapaxes(ops.reshape(depth, (-1, columns, self.cell, self.cell)), 1, 2)
        return ops.reshape(depth, (-1, rows * self.cell, columns * self.cell, 1))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape[0], shape[1] * self.cell, shape[2] * self.cell, 1


def _conv(x: keras.KerasTensor, name: str, channels: int, kernel: int = 3) -> keras.KerasTensor:
    return layers.Conv2D(channels, kernel, padding="same", use_bias=False, activation="elu", name=f"{name}_conv")(x)


def _joined(x: keras.KerasTensor, name: str, channels: int, skips: list[keras.KerasTensor]) -> keras.KerasTensor:
    x = batch_norm(_conv(doubled(x, f"{name}_up"), f"{name}_up", channels), f"{name}_up_bn")
    return layers.Concatenate(name=f"{name}_concat")([x, *skips])


def _dilated_branches(joined: keras.KerasTensor, inner: int, channels: int) -> keras.KerasTensor:
    """The first branch reads the stage's output; each later one, the stage's input and all the branches before."""
    found = [batch_norm(_conv(joined, "decoder8", inner), "decoder8_bn")]
    for rate in _RATES:
        name = f"dilated{rate}"
        if rate == _RATES[0]:
            x = layers.ReLU()(found[0])
        else:
            x = bn_relu(layers.Concatenate()([joined, *found[1:]]), f"{name}_input_bn")
        x = bn_relu(layers.Conv2D(inner, 1, use_bias=False, name=f"{name}_narrow")(x), f"{name}_bn")
        found.append(layers.Conv2D(channels, 3, padding="same", dilation_rate=rate, use_bias=False, name=name)(x))
    return _conv(layers.Concatenate()(found), "dilated", channels)


def _reduced(x: keras.KerasTensor, name: str, channels: int, outputs: int) -> keras.KerasTensor:
    """1x1 convolutions halve the channels down to 8; sigmoids end it."""
    while channels >= 8:
        x, channels = _conv(x, f"{name}_{channels}", channels, kernel=1), channels // 2
    return layers.Conv2D(outputs, 1, use_bias=False, activation="sigmoid", name=name)(x)
