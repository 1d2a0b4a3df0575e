"""Published PyTorch weights, read from safetensors into layers that carry the same names with underscores for dots."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
import keras
import numpy as np
import safetensors.numpy
from keras import layers

from pi_runtime import InputError

Tensors = dict[str, np.ndarray]

# What PyTorch calls each of a Keras layer's weights. A weight of one of our own layers has the layer's name alone.
_SUFFIXES = {
    "kernel": "_weight",
    "gamma": "_weight",
    "bias": "_bias",
    "beta": "_bias",
    "moving_mean": "_running_mean",
    "moving_variance": "_running_var",
}


class DownloadError(InputError):
    """Weights could not be reached, as against loaded."""


def read_tensors(source: str | Path) -> Tensors:
    """From a file, or from the repository of this name on huggingface.co."""
    path = source if isinstance(source, Path) else huggingface_hub.hf_hub_download(source, "model.safetensors")
    return {key.replace(".", "_"): value for key, value in safetensors.numpy.load_file(path).items()}


def load_tensors(encoder: keras.Model, tensors: Tensors) -> None:
    """Set every weight. Tensors that are left over, such as a classifier's, are ignored."""
    for layer in encoder.layers:
        for weight in layer.weights:
            key = layer.name + _SUFFIXES.get(weight.name, "")
            value = tensors[key]
            if weight.name == "kernel":
                depthwise = isinstance(layer, layers.DepthwiseConv2D)
                value = value.T if value.ndim == 2 else value.transpose((2, 3, 0, 1) if depthwise else (2, 3, 1, 0))
            if value.shape != tuple(weight.shape):
                raise ValueError(f"{key} has the shape {value.shape}, where this encoder needs {tuple(weight.shape)}")
            weight.assign(value)


@contextmanager
def fetching(source: str | Path) -> Iterator[None]:
    """Whatever goes wrong in getting or loading these weights becomes one plain error."""
    try:
        yield
    except Exception as error:  # Keras raises a bare Exception for a failed download.
        reason = f"it has no tensor {error}" if isinstance(error, KeyError) else str(error).strip().partition("\n")[0]
        is_unreachable = isinstance(error, OSError) or reason.startswith("URL fetch failure")
        if isinstance(source, Path) or not is_unreachable:
            raise InputError(f"{source}: cannot be loaded as this encoder's weights: {reason}") from error
        raise DownloadError(
            f"cannot get the pretrained weights {source}: {reason}\n"
            "Connect and try again, give them as encoder_weights=FILE, or choose random weights with pretrained=false"
        ) from error
