"""One optimisation step, on any number of replicas."""

import math
from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from ld_keras.models.encoders import ENCODER
from ld_keras.training.devices import Devices
from ld_keras.training.losses import silog
from ld_keras.training.recipe import Recipe

# float16 gradients underflow unless the loss is scaled up. The scale halves at each overflow, and doubles this often.
_FIRST_LOSS_SCALE = 2.0**12
_LOSS_SCALE_GROWS_EVERY = 2000


class Outcome(NamedTuple):
    loss: float  # NaN if the loss or a gradient was not finite. The step then changed no weight.
    stop: bool  # Some worker was asked to stop.


class Stepper:
    """AdamW on the SILog loss. Create it in the strategy's scope.

    Gradients and their application are two graphs with a plain `if` between them, so that a bad step can be undone.
    """

    def __init__(
        self, model: keras.Model, recipe: Recipe, devices: Devices, teach: Callable[[tf.Tensor], tf.Tensor]
    ) -> None:
        self._model, self._recipe, self._strategy, self._teach = model, recipe, devices.strategy, teach
        in_encoder = {id(variable) for variable in model.get_layer(ENCODER).trainable_variables}
        self._groups = [
            [variable for variable in model.trainable_variables if (id(variable) in in_encoder) == wanted]
            for wanted in (True, False)
        ]
        self._optimizers = [keras.optimizers.Adam(weight_decay=recipe.weight_decay or None) for _ in self._groups]
        for optimizer, group in zip(self._optimizers, self._groups, strict=True):
            optimizer.exclude_from_weight_decay([variable for variable in group if len(variable.shape) == 1])
            optimizer.build(group)
        self._scales_loss = devices.dtype_policy == "mixed_float16"
        self._loss_scale = keras.Variable(_FIRST_LOSS_SCALE, dtype="float32", trainable=False, autocast=False)
        self._statistics = [variable for variable in model.non_trainable_variables if "float" in variable.dtype]

    @property
    def variables(self) -> list[keras.Variable]:
        """All that a checkpoint must hold."""
        moments = [variable for optimizer in self._optimizers for variable in optimizer.variables]
        return [*self._model.variables, *moments, self._loss_scale]

    def __call__(self, step: int, batch: tuple[tf.Tensor, tf.Tensor], stop: bool = False) -> Outcome:
        totals, gradients, statistics_before = self._gradients(batch, tf.constant(float(stop)))
        loss, bad_replicas, stops = totals.numpy().tolist()
        if bad_replicas:
            for variable, value in zip(self._statistics, statistics_before, strict=True):
                variable.assign(value)
        else:
            self._apply(gradients, tf.constant(self._recipe.rate_at(step)))
        if self._scales_loss and (bad_replicas or (step + 1) % _LOSS_SCALE_GROWS_EVERY == 0):
            self._loss_scale.assign(self._loss_scale * (0.5 if bad_replicas else 2))
        return Outcome(math.nan if bad_replicas else loss, stops > 0)

    @tf.function
    def _gradients(self, batch: tuple[tf.Tensor, tf.Tensor], stop: tf.Tensor) -> tuple:
        statistics_before = [tf.identity(variable.value) for variable in self._statistics]
        totals, gradients = self._strategy.run(self._replica_gradients, (*batch, stop))
        return self._strategy.reduce("SUM", totals, axis=None), gradients, statistics_before

    def _replica_gradients(self, pixels: tf.Tensor, labels: tf.Tensor, stop: tf.Tensor) -> tuple:
        labels = self._teach(labels)
        scale = self._loss_scale.value if self._scales_loss else 1.0
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(silog(labels, self._model(pixels, training=True))) / self._recipe.batch_size
            scaled_loss = loss * scale
        gradients = tape.gradient(scaled_loss, [[variable.value for variable in group] for group in self._groups])
        if self._scales_loss:
            gradients = tf.nest.map_structure(lambda gradient: gradient / scale, gradients)
        finite = tf.math.is_finite(loss + tf.linalg.global_norm(tf.nest.flatten(gradients)))
        return tf.stack([loss, 1 - tf.cast(finite, tf.float32), stop]), gradients

    @tf.function
    def _apply(self, gradients: list, rate: tf.Tensor) -> None:
        for optimizer, share in zip(self._optimizers, (self._recipe.encoder_rate, 1), strict=True):
            optimizer.learning_rate = share * rate
        self._strategy.run(self._replica_apply, (gradients,))

    def _replica_apply(self, gradients: list) -> None:
        for optimizer, group, group_gradients in zip(self._optimizers, self._groups, gradients, strict=True):
            optimizer.apply(group_gradients, group)  # Keras sums them over the replicas.
