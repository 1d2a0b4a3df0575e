"""A trained model as one file, `.keras` or `.tflite`, with its description and its baseline inside."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ld_keras.backend import as_batch, load_tensorflow
from pi_runtime import InputError
from pi_runtime.description import MEMBER, Description, read_description
from pi_runtime.locate import KERAS_NAME, Given, find_model, means_bundled, names_hint
from pi_runtime.network import Network, Output, read_model

if TYPE_CHECKING:
    import keras

BUNDLED_WEIGHTS = Path(__file__).with_name("bundled")
_MEAN_DEPTH_MEMBER = "mean_depth_m.npy"


@dataclass(frozen=True)
class TrainedModel:
    """A network from uint8 pixels to its output, whatever runs it, and what is known about it."""

    network: Callable[[np.ndarray], Output]
    description: Description
    mean_depth_m: np.ndarray


def append_description(path: Path, description: Description, mean_depth_m: np.ndarray) -> None:
    """Add both to a `.keras`, which is a ZIP, or after a `.tflite`, where interpreters ignore them."""
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MEMBER, description.to_json())
        with archive.open(_MEAN_DEPTH_MEMBER, "w") as member:
            np.save(member, mean_depth_m)


def affordable_frames(description: Description, most: int) -> int:
    """How many frames to measure a network's activations on: fewer for a heavy one, which takes seconds on each."""
    return min(most, max(12, round(1500 / description.gmac)))


def model_path(given: Path) -> Path:
    """The file that a run folder or a file name stands for."""
    path = given / KERAS_NAME if given.is_dir() else given
    if not path.is_file():
        raise InputError(f"{path}: no such model" + ("; has the run finished?" if given.is_dir() else names_hint(path)))
    return path


def load_keras(path: Path) -> "tuple[keras.Model, Description]":
    load_tensorflow()  # Only here: scoring a .tflite needs none.
    import keras

    import ld_keras.models  # noqa: F401  It registers our own layers.

    if path.suffix != ".keras":
        raise InputError(f"{path}: a run or a .keras file is needed here")
    description = read_description(path)
    try:
        return keras.saving.load_model(path.resolve(), compile=False), description
    except (ValueError, OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: the network in it is damaged ({str(error).splitlines()[0]})") from None


def batch_network(model: "keras.Model") -> Callable[[np.ndarray], list[Output]]:
    """From a batch of uint8 pictures to the output for each."""
    import tensorflow as tf

    from ld_keras.models import accept_any_size, encoded_outputs

    encoded = encoded_outputs(model)
    accept_any_size(encoded)  # The description says which shapes it is given.
    run = tf.function(lambda batch: tf.nest.flatten(encoded(tf.cast(batch, tf.float32), training=False)))
    return lambda batch: list(map(Output, *(maps.numpy()[..., 0] for maps in run(batch))))


def keras_network(model: "keras.Model") -> Callable[[np.ndarray], Output]:
    network = batch_network(model)
    return lambda pixels: network(as_batch([pixels]))[0]


def read_mean_depth(path: Path) -> np.ndarray:
    try:
        with zipfile.ZipFile(path) as archive:
            return np.load(io.BytesIO(archive.read(_MEAN_DEPTH_MEMBER)))
    except (KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: its mean depth map is damaged ({error})") from None


def open_model(given: Given) -> TrainedModel:
    """A run, a `.keras`, a `.tflite`, or a bundled model's name, which stands for its `.tflite`."""
    path = model_path(find_model(given) if means_bundled(given) else Path(given))
    if path.suffix == ".keras":
        model, description = load_keras(path)
        return TrainedModel(keras_network(model), description, read_mean_depth(path))
    graph, description = read_model(path)
    return TrainedModel(Network(graph), description, read_mean_depth(path))
