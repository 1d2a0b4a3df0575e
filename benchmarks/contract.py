"""The contract that every model keeps: build, step, save, load in a fresh process, export.

    python -m benchmarks.contract [MODEL...]

This runs it at full size, from random weights. The tests run it on narrow versions.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from export.convert import convert
from export.equalise import equalise
from ld_keras import models
from ld_keras.training.devices import find_devices
from ld_keras.training.recipe import Recipe
from ld_keras.training.step import Stepper
from pi_runtime.network import Network

_LOAD = "import keras, numpy; numpy.save('loaded', keras.saving.load_model('model.keras')(numpy.load('rgb.npy')))"
_OF_PLAIN_LAYERS = ("pi", "lightdepth")  # These must load with none of our classes.


def check_contract(name: str, size: tuple[int, int], width: float) -> str:
    """Raises an AssertionError on a breach; gives a line of facts."""
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    rgb = rng.integers(0, 256, (2, *size, 3), np.uint8)
    labels = rng.uniform(2, 60, (2, *size, 1)) * (rng.random((2, *size, 1)) < 0.05)
    model = models.build(name, size, pretrained=False, width=width)

    before = [variable.numpy() for variable in model.trainable_variables]
    stepper = Stepper(model, Recipe(batch_size=2, weight_decay=0), find_devices(), lambda labels: labels)
    assert np.isfinite(stepper(0, (tf.cast(rgb, tf.float32), tf.cast(labels, tf.float32))).loss)
    moved = [(variable.numpy() != old).any() for variable, old in zip(model.trainable_variables, before, strict=True)]
    assert np.mean(moved) > 0.9, "a step must reach the whole network"

    models.measure_statistics(model, [rgb])
    frame = rgb[:1].astype(np.float32)
    metres = model(frame).numpy()
    assert metres.shape in ((1, size[0] // stride, size[1] // stride, 1) for stride in (1, 2, 4)) and (metres > 0).all()
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model.keras")
        np.save(Path(folder) / "rgb.npy", frame)
        load = _LOAD if name.startswith(_OF_PLAIN_LAYERS) else f"import ld_keras.models; {_LOAD}"
        subprocess.run(
            [sys.executable, "-c", load], cwd=folder, check=True, env={**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
        )
        np.testing.assert_allclose(np.load(Path(folder) / "loaded.npy"), metres, rtol=1e-4)

    encoded = models.encoded_output(model)
    expected = encoded(frame).numpy()[0, ..., 0]
    equalise(model, list(rgb))  # It must not change the function.
    np.testing.assert_allclose(Network(convert(encoded, "float32"))(rgb[0]), expected, rtol=1e-4, atol=1e-3)
    int8 = Network(convert(encoded, "int8", list(rgb)))
    assert int8(rgb[0]).shape == expected.shape
    partitions, outside = int8.delegation()
    assert name != "pi" or (partitions, outside) == (1, [])
    return (
        f"{name}: {models.parameter_count(model):,} parameters, {models.gmac(model):.2f} GMAC at {size[0]}x{size[1]}; "
        f"int8 has {partitions} XNNPACK partitions and {len(outside)} ops outside"
    )


if __name__ == "__main__":
    for model_name in sys.argv[1:] or models.MODELS:
        print(check_contract(model_name, (128, 416) if model_name == "pi" else (256, 512), width=1), flush=True)
