"""Build TEDepth's six full-size members from random weights, take a training step with each, and count them.

python -m benchmarks.members
"""

import math

import keras
import numpy as np
import tensorflow as tf

from benchmarks.recording import record
from ld_keras import models
from ld_keras.recipes.resolving import resolve
from ld_keras.training.devices import find_devices
from ld_keras.training.step import Stepper

# Table IX, in millions.
PUBLISHED_PARAMETERS = {
    "bts-resnet101": 69,
    "bts-densenet161": 47,
    "bts-resnext101": 113,
    "bts-r50-vit": 152,
    "bts-conformer": 141,
    "bts-volo": 128,
}
_STEP_SIZE = (96, 128)  # Weights do not depend on the size, and the paper's crops would take minutes a step.


def measure(name: str) -> dict:
    keras.backend.clear_session()
    _, recipe = resolve("tedepth-nyu", {"batch_size": 2})
    model, rng = models.build(name, _STEP_SIZE, False, recipe.max_depth_m), np.random.default_rng(0)
    batch = [
        tf.constant(rng.uniform(1, high, (2, *_STEP_SIZE, depth)), tf.float32) for high, depth in ((255, 3), (4, 1))
    ]
    before = [weight.numpy() for weight in model.trainable_weights]
    loss = Stepper(model, recipe, find_devices(), lambda labels: labels)(0, (batch[0], batch[1])).loss
    moved = [(weight.numpy() != old).any() for weight, old in zip(model.trainable_weights, before, strict=True)]
    return {
        "million_parameters": models.parameter_count(model) / 1e6,
        "gmac_at_480x640": models.gmac(models.build(name, recipe.input_size, False)),
        "stepped": bool(math.isfinite(loss) and all(moved)),
    }


def main() -> None:
    figures = {name: measure(name) for name in PUBLISHED_PARAMETERS}
    cnns = [name for name in figures if models.MODELS[name].family == "CNN"]
    misses = [abs(figures[name]["million_parameters"] / PUBLISHED_PARAMETERS[name] - 1) for name in cnns]
    targets = {
        "a step moves every weight": all(each["stepped"] for each in figures.values()),
        "CNNs within 5 % of Table IX": max(misses) <= 0.05,
    }
    record("members", figures, targets)


if __name__ == "__main__":
    main()
