"""Training and scoring of depth networks on sparse labels."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ld_keras.api import InputError, Report, Run, TrainedModel, describe, evaluate, load, train

__all__ = ["InputError", "Report", "Run", "TrainedModel", "describe", "evaluate", "load", "train"]

# The fit loop and the export are TensorFlow's, whatever backend a user's keras.json prefers.
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `--help` works where only the runtime is installed."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.api"), name)


def __dir__() -> list[str]:
    return __all__
