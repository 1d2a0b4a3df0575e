"""The curriculum as a Keras callback, for this project's fit loop and for `model.fit` on any network."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from ld_keras.curriculum.dilation import Filling, dilate
from ld_keras.curriculum.holes import with_channel, without_holes
from ld_keras.curriculum.pacing import Pacer, Progress, Rule
from ld_keras.curriculum.syllabus import Curriculum, lessons

logger = logging.getLogger(__name__)


class CurriculumCallback(keras.callbacks.Callback):
    """Advances the syllabus over a run of `steps` steps on labels of `label_size`.

    Labels are dilated inside the training step, by a variable's window. So a change takes effect on the very next
    step, whatever the input pipeline has prefetched, and nothing is retraced. Labels of one of `other_sizes` get a
    window of the same share of their height.

        curriculum = CurriculumCallback("A", label_size=(128, 416), steps=1500)
        model.compile("adam", curriculum.loss(SILog()))
        model.fit(batches, callbacks=[curriculum])
    """

    def __init__(
        self,
        curriculum: Curriculum,
        label_size: tuple[int, int],
        steps: int,
        filling: Filling = "max",
        rule: Rule = "best",
        min_decrease: float = 0.9,
        steps_per_pass: int | None = None,
        other_sizes: Sequence[tuple[int, int]] = (),
    ) -> None:
        super().__init__()
        self.pacer = Pacer(lessons(curriculum, label_size, steps), steps, rule, min_decrease, steps_per_pass)
        self.filling, self._other_sizes = filling, other_sizes
        self._training = False
        self._window = tf.Variable(1, trainable=False, dtype=tf.int64)
        # Keras reports the epoch's running mean, and the rules need each step's own loss.
        self._step_loss = tf.Variable(
            float("nan"),
            trainable=False,
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.MEAN,
        )
        self._has_loss = False

    def dilate(self, labels: tf.Tensor) -> tf.Tensor:
        """The labels of the current syllabus while training; at any other time, the labels as they are."""
        size = self.pacer.lesson.syllabus.label_size
        if (other := tuple(labels.shape[1:3])) in self._other_sizes:
            scaled = tf.clip_by_value((2 * self._window * other[0] + size[0]) // (2 * size[0]), 1, min(other))
            return dilate(labels, tf.where(self._window > 1, scaled, 1), self.filling)
        fits = (self._window == 1) | tf.reduce_all(tf.shape(labels)[1:3] == size)
        tf.debugging.Assert(
            fits, [f"the curriculum's label_size is {size}, but the labels have shape", tf.shape(labels)]
        )
        return dilate(labels, self._window, self.filling)

    def advance(self, loss: float) -> None:
        """Take a step's loss, and move on if it is time."""
        before = self.pacer.lesson
        self.pacer.record(loss)
        if self.pacer.lesson is not before:
            self._set_window(True)
            logger.info("step %d: syllabus %s", self.pacer.progress.step, self)

    def resume(self, progress: Progress) -> None:
        self.pacer.progress = progress
        self._set_window(self._training)

    def loss(self, base: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]) -> keras.losses.Loss:
        """`base` on the dilated labels, for `model.compile`. Metrics and validation get the true ones.

        A pixel with no label is never trained on, whatever `base` is.
        """
        self._has_loss = True
        return _DilatedLoss(without_holes(base), self.dilate, self._step_loss)

    def __str__(self) -> str:
        return f"{self.pacer.progress.lesson + 1}/{len(self.pacer.lessons)} ({self.pacer.lesson.syllabus})"

    def on_train_begin(self, logs: dict | None = None) -> None:
        if self.model is not None and self.model.steps_per_execution != 1:
            raise ValueError("the curriculum follows every step's loss, so compile with steps_per_execution=1")
        self._training = True
        self._set_window(True)

    def on_train_batch_end(self, batch: int, logs: dict | None = None) -> None:
        if not self._has_loss:
            raise ValueError(
                "compile the model with this callback's loss: model.compile(optimizer, callback.loss(...))"
            )
        self.advance(float(self._step_loss.numpy()))

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        if logs is not None:
            logs["syllabus"] = self.pacer.progress.lesson

    def on_test_begin(self, logs: dict | None = None) -> None:
        self._set_window(False)

    def on_test_end(self, logs: dict | None = None) -> None:
        self._set_window(self._training)

    def on_train_end(self, logs: dict | None = None) -> None:
        self._training = False
        self._set_window(False)

    def _set_window(self, dilated: bool) -> None:
        self._window.assign(self.pacer.lesson.syllabus.window if dilated else 1)


@keras.saving.register_keras_serializable("ld_keras")
class _DilatedLoss(keras.losses.Loss):
    def __init__(self, base: Callable, dilate_labels: Callable, step_loss: tf.Variable) -> None:
        super().__init__(name="curriculum_loss")
        self._base, self._dilate, self._step_loss = base, dilate_labels, step_loss

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        loss = tf.reduce_mean(self._base(self._dilate(with_channel(y_true)), y_pred))
        self._step_loss.assign(loss)
        return loss

    def get_config(self) -> dict[str, Any]:
        return {"base": keras.saving.serialize_keras_object(self._base)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Callable:
        """A saved model has no curriculum running, so it gets the plain loss back."""
        return keras.saving.deserialize_keras_object(config["base"])
