"""Label dilation (Algorithm 1). The window is a tensor and every shape is static, so one graph serves a whole run."""

from typing import Literal, get_args

import tensorflow as tf

from pi_runtime import InputError

Filling = Literal["max", "min", "mean", "gaussian"]


def labelled(labels: tf.Tensor) -> tf.Tensor:
    """Where there is a label: not at 0, NaN or infinity."""
    return tf.math.is_finite(labels) & (labels > 0)


def dilate(labels: tf.Tensor, window: tf.Tensor | int, filling: Filling = "max") -> tf.Tensor:
    """Fill (batch, height, width, 1) labels from `window` x `window` cells. A cell with no label stays 0.

    `max` is the paper's, and keeps each cell's farthest point. `min` and `mean` ignore the holes. All three drop the
    remainder past the last whole cell and stretch back, as the paper does. `gaussian` is centred on each pixel instead.
    """
    if filling not in get_args(Filling):
        raise InputError(f"filling must be one of {', '.join(get_args(Filling))}, not {filling!r}")
    labels, window = tf.convert_to_tensor(labels, tf.float32), tf.cast(window, tf.int32)
    fill = {"max": _farthest, "min": _nearest, "mean": _box_mean, "gaussian": _gaussian_mean}[filling]
    maps = tf.where(labelled(labels), labels, 0.0)[..., 0]
    filled = tf.cond(window > 1, lambda: fill(maps, window), lambda: maps)
    return tf.ensure_shape(filled[..., None], labels.shape)


def _cells(length: tf.Tensor, window: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Along one axis: the cell that each pixel is pooled into, and the one that a nearest resize fills it from."""
    pixels = tf.range(length)
    return pixels // window, (2 * pixels + 1) * (length // window) // (2 * length)


def _farthest(maps: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    maps = tf.transpose(maps, (1, 2, 0))
    for _ in range(2):  # Rows, then columns.
        length = tf.shape(maps)[0]
        pooled_into, filled_from = _cells(length, window)
        maps = tf.gather(tf.math.unsorted_segment_max(maps, pooled_into, length), filled_from)
        maps = tf.transpose(maps, (1, 0, 2))
    return tf.transpose(maps, (2, 0, 1))


def _nearest(maps: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    hole = tf.float32.max
    nearest = -_farthest(-tf.where(maps > 0, maps, hole), window)
    return tf.where(nearest < hole, nearest, 0.0)


def _box_mean(maps: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    def weights(length: tf.Tensor) -> tf.Tensor:
        pooled_into, filled_from = _cells(length, window)
        return tf.cast(tf.equal(filled_from[:, None], pooled_into), tf.float32)

    return _masked_mean(maps, weights(tf.shape(maps)[1]), weights(tf.shape(maps)[2]))


def _gaussian_mean(maps: tf.Tensor, window: tf.Tensor) -> tf.Tensor:
    def weights(length: tf.Tensor) -> tf.Tensor:
        """Sigma is a quarter of the window, and the weights end at two sigmas: as wide as the other fillings."""
        sigmas = tf.cast(4 * (tf.range(length)[:, None] - tf.range(length)), tf.float32) / tf.cast(window, tf.float32)
        return tf.where(tf.abs(sigmas) <= 2, tf.exp(-0.5 * sigmas**2), 0.0)

    return _masked_mean(maps, weights(tf.shape(maps)[1]), weights(tf.shape(maps)[2]))


def _masked_mean(maps: tf.Tensor, row_weights: tf.Tensor, column_weights: tf.Tensor) -> tf.Tensor:
    total, weight = (
        tf.matmul(row_weights @ values, column_weights, transpose_b=True) for values in (maps, tf.sign(maps))
    )
    return tf.math.divide_no_nan(total, weight)
