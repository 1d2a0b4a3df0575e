"""TensorFlow's C++ writes to stderr at any log level: a few lines when it loads, and pages when it converts."""

import contextlib
import os
import tempfile
import warnings
from collections.abc import Iterator


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Nothing is lost by this: its failures come back as exceptions."""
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
        import tensorflow  # noqa: F401
