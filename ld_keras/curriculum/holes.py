"""Keep any loss off the pixels that have no label, which it would otherwise take for a depth of 0."""

from collections.abc import Callable
from typing import Any, Self

import keras
import tensorflow as tf

from ld_keras.curriculum.dilation import labelled


def with_channel(maps: tf.Tensor) -> tf.Tensor:
    return maps[..., None] if maps.shape.rank == 3 else maps


def without_holes(loss: Callable | str) -> Callable:
    """Ours leave the holes out already."""
    function = keras.losses.get(loss)
    return function if function.__module__.startswith("ld_keras.") else _WhereLabelled(function)


@keras.saving.register_keras_serializable("ld_keras")
class _WhereLabelled(keras.losses.Loss):
    def __init__(self, base: Callable) -> None:
        super().__init__(name="where_labelled")
        self._base = base

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        labels = with_channel(y_true)
        known = labelled(labels)
        if self._base.__module__.startswith("keras."):  # These go pixel by pixel, so they can be given a list.
            predicted = tf.image.resize(with_channel(y_pred), tf.shape(labels)[1:3])
            loss = tf.reduce_mean(self._base(labels[known][:, None], predicted[known][:, None]))
            return tf.where(tf.reduce_any(known), loss, 0.0)
        # A user's own may need whole maps, so it gets them, and the holes pass no gradient back.
        if y_pred.shape[1:].is_compatible_with(labels.shape[1:]):
            y_pred = tf.where(known, y_pred, tf.stop_gradient(y_pred))
        return self._base(labels, y_pred)

    def get_config(self) -> dict[str, Any]:
        return {"base": keras.saving.serialize_keras_object(self._base)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(keras.saving.deserialize_keras_object(config["base"]))
