"""Training batches through tf.data."""

import numpy as np
import tensorflow as tf

from ld_keras.data.augment import Augmenter
from ld_keras.data.sampling import Sampler


def batches(
    sampler: Sampler,
    augment: Augmenter,
    batch_size: int,
    steps: range,
    seed: int = 0,
    shard: tf.distribute.InputContext | None = None,
) -> tf.data.Dataset:
    """(pixels, labels) for these steps: float32 RGB from 0 to 255, and metres of shape (batch, height, width, 1).

    Each example is a pure function of the seed, its step and its place in the global batch. So a resumed run needs
    only its step, and any number of workers see what one would have.
    """
    shard = shard or tf.distribute.InputContext()
    per_worker = batch_size // shard.num_input_pipelines

    def example(number: int) -> tuple[np.ndarray, np.ndarray]:
        step, place = divmod(int(number), per_worker)
        rng = np.random.default_rng([seed, step, shard.input_pipeline_id * per_worker + place])
        pixels, labels = augment(sampler.draw(rng), rng)
        return np.ascontiguousarray(pixels, np.float32), np.ascontiguousarray(labels[..., None])

    def traced_example(number: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        pixels, labels = tf.numpy_function(example, [number], (tf.float32, tf.float32), stateful=False)
        size = augment.framing.crop_size
        return tf.ensure_shape(pixels, (*size, 3)), tf.ensure_shape(labels, (*size, 1))

    return (
        tf.data.Dataset.range(steps.start * per_worker, steps.stop * per_worker)
        .map(traced_example, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
        .batch(shard.get_per_replica_batch_size(batch_size), drop_remainder=True)
        .prefetch(2)
    )
