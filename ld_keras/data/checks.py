"""Checks that keep a data set from being misread."""

import logging
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from ld_keras.data.sample import Dataset
from ld_keras.data.splitting import without_leaks
from pi_runtime import InputError

logger = logging.getLogger(__name__)

NEAREST_PLAUSIBLE_M = 0.1


@dataclass
class RangeTally:
    """Counts labels outside the range of depths: a wrong unit puts most of them there."""

    max_depth_m: float
    labels: int = 0
    outside: int = 0
    example: str = ""

    def add(self, name: str, depths_m: np.ndarray) -> None:
        outside = int(((depths_m < NEAREST_PLAUSIBLE_M) | (depths_m > self.max_depth_m)).sum())
        self.labels, self.outside = self.labels + depths_m.size, self.outside + outside
        if outside > depths_m.size / 2 and not self.example:
            self.example = f"{name}: its median label is {np.median(depths_m):.4g} m"

    def check(self) -> None:
        if self.outside > self.labels / 2:
            raise InputError(
                f"{self.example}, and {self.outside / self.labels:.0%} of all labels are outside "
                f"{NEAREST_PLAUSIBLE_M:g} to {self.max_depth_m:g} m. "
                "The depth unit is wrong, or that range is for another kind of scene"
            )


def ready_for_training(dataset: Dataset) -> Dataset:
    """Before the first step: refuse leaks, and look at the header of every file."""
    if not dataset.train or not dataset.val:
        raise InputError(
            f"{dataset.name}: {len(dataset.train)} frames to train on and {len(dataset.val)} to validate on, and both "
            "are needed. `ld-keras inspect` shows what was found"
        )
    dataset = without_leaks(dataset)
    problems = []
    for frame in tqdm([*dataset.train, *dataset.val], "checking files", delay=3, leave=False, disable=None):
        try:
            frame.check()
        except InputError as error:
            problems.append(error)
    if problems:
        others = f"\n{len(problems) - 1} more frames have problems; `ld-keras inspect` lists them" * (len(problems) > 1)
        raise InputError(f"{problems[0]}{others}")
    return dataset
