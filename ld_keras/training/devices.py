"""Where training runs: one device, this machine's GPUs, or the machines in TF_CONFIG."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from pi_runtime import InputError


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    dtype_policy: str = "float32"

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync

    @property
    def is_plain(self) -> bool:
        """One device, in float32."""
        distributed = tf.distribute.MirroredStrategy | tf.distribute.MultiWorkerMirroredStrategy
        return self.dtype_policy == "float32" and not isinstance(self.strategy, distributed)

    @property
    def is_chief(self) -> bool:
        """Whether this process is the one that writes the run."""
        return self.strategy.extended.should_checkpoint

    @contextmanager
    def chief_first(self) -> Iterator[None]:
        """The other workers enter once the chief has left, and find the files that it wrote."""
        if not self.is_chief:
            self.agree(0)
        yield
        if self.is_chief:
            self.agree(0)

    def agree(self, value: int) -> bool:
        """Wait for every worker, and say whether all gave this value."""
        if not isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy):
            return True
        mine = self.strategy.experimental_distribute_values_from_function(lambda _: tf.constant([value], tf.int64))
        return bool(np.all(self.strategy.gather(mine, axis=0) == value))


def find_devices() -> Devices:
    """Call it before any other TensorFlow work: a cluster can only be joined at the start."""
    gpus = tf.config.list_physical_devices("GPU")
    policy = "mixed_float16" if gpus else "float32"
    if os.environ.get("TF_CONFIG"):
        try:
            return Devices(tf.distribute.MultiWorkerMirroredStrategy(), policy)
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            raise InputError(f"TF_CONFIG does not describe a cluster and this worker's task: {error}") from None
    return Devices(tf.distribute.MirroredStrategy() if len(gpus) > 1 else tf.distribute.get_strategy(), policy)
