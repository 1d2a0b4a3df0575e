"""Where training runs: one device, this machine's GPUs, or the machines in TF_CONFIG."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from pi_runtime import InputError
from pi_runtime.inference.network import all_cores

logger = logging.getLogger(__name__)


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
    for gpu in gpus:  # Otherwise TensorFlow takes all of a GPU's memory, whoever else needs it.
        with suppress(RuntimeError):  # A caller that has used the GPU already has made that choice.
            tf.config.experimental.set_memory_growth(gpu, True)
    if os.environ.get("TF_CONFIG"):
        try:
            strategy = tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            raise InputError(f"TF_CONFIG does not describe a cluster and this worker's task: {error}") from None
    else:
        strategy = tf.distribute.MirroredStrategy() if len(gpus) > 1 else tf.distribute.get_strategy()
    devices = Devices(strategy, "mixed_float16" if gpus else "float32")
    here = f"{len(gpus)} GPU{'s' * (len(gpus) > 1)}" if gpus else f"the CPU's {all_cores()} cores"
    logger.info("Training on %s, in %s; replicas in all: %d.", here, devices.dtype_policy, devices.replicas)
    if not gpus and shutil.which("nvidia-smi") and "CUDA_VISIBLE_DEVICES" not in os.environ:
        logger.warning('There is an NVIDIA driver, but TensorFlow finds no GPU. In the checkout: pip install ".[gpu]"')
    return devices
