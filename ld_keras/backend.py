"""How TensorFlow is loaded."""

import contextlib
import os
import platform
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence

import numpy as np

ONEDNN = "TF_ENABLE_ONEDNN_OPTS"


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """TensorFlow's C++ writes to stderr at any log level. Its failures come back as exceptions, so nothing is lost."""
    stderr = os.dup(2)
    with tempfile.TemporaryFile() as sink, warnings.catch_warnings(action="ignore"):
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def load_tensorflow() -> None:
    """It takes seconds, so commands call this only once they have checked their arguments."""
    with quiet():
        import tensorflow as tf
    tf.get_logger().setLevel("ERROR")  # It takes one function, traced for each of several models, for a mistake.


def load_for_training(smallest_batch: int) -> None:
    """With oneDNN, which TensorFlow leaves off on processors that have only AVX2.

    There it makes a training step 1.4 to 1.7 times faster, but a convolution over a batch of one 50 times slower.
    """
    alone = not os.environ.get("TF_CONFIG")  # Workers divide the batch.
    if platform.machine() == "x86_64" and smallest_batch > 1 and alone and "tensorflow" not in sys.modules:
        os.environ.setdefault(ONEDNN, "1")
    load_tensorflow()


def as_batch(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Stacked, for inference. Under oneDNN a single one is given twice, so take only the results that you asked for."""
    return np.array([*arrays] * (2 if len(arrays) == 1 and os.environ.get(ONEDNN) == "1" else 1))
