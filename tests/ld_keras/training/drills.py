"""Watching and comparing runs in other processes."""

import csv
import time
from pathlib import Path

import keras
import numpy as np


def weights(run):
    return np.concatenate(
        [np.ravel(weight) for weight in keras.saving.load_model(Path(run, "model.keras")).get_weights()]
    )


def history(run):
    with Path(run, "history.csv").open() as file:
        return list(csv.DictReader(file))


def saved_step(run):
    return max((int(path.stem[5:]) for path in Path(run).glob("checkpoints/step-*.npz")), default=0)


def wait_for_checkpoint(process, run, step):
    deadline = time.monotonic() + 240
    while saved_step(run) < step:
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise AssertionError(process.communicate()[0])
        time.sleep(0.005)
