"""Checks that keep a data set from being misread."""

from collections import Counter

import numpy as np
from tqdm import tqdm

from ld_keras.data.sample import Dataset, Frame
from ld_keras.data.splitting import spread, without_leaks
from pi_runtime import InputError

NEAREST_PLAUSIBLE_M = 0.1
_RECORDINGS_READ, _FURTHER_FRAMES_READ = 300, 16


class RangeTally:
    """Counts labels out of range. A wrong unit puts most of them there, or nearly all of a recording's."""

    def __init__(self, max_depth_m: float) -> None:
        self._max_depth_m = max_depth_m
        self._labels, self._outside, self._examples = Counter[str](), Counter[str](), dict[str, str]()

    def add(self, frame: Frame, depths_m: np.ndarray) -> None:
        outside = int(((depths_m < NEAREST_PLAUSIBLE_M) | (depths_m > self._max_depth_m)).sum())
        self._labels[frame.recording] += depths_m.size
        self._outside[frame.recording] += outside
        if outside > depths_m.size / 2 and frame.recording not in self._examples:
            self._examples[frame.recording] = f"{frame.name}: its median label is {np.median(depths_m):.4g} m"

    def check(self) -> None:
        most = self._outside.total() > self._labels.total() / 2
        for recording, example in self._examples.items():
            if most or self._outside[recording] > 0.95 * self._labels[recording]:
                raise InputError(
                    f"{example}, and most labels of {'the data' if most else 'its recording'} are outside "
                    f"{NEAREST_PLAUSIBLE_M:g} to {self._max_depth_m:g} m. "
                    "The depth unit is wrong, or that range is for another kind of scene"
                )


def trainable(dataset: Dataset) -> Dataset:
    """The data set, if it has both parts and neither leaks into the other."""
    if not dataset.train or not dataset.val:
        raise InputError(
            f"{dataset.name}: {len(dataset.train)} frames to train on and {len(dataset.val)} to validate on, and both "
            "are needed. `ld-keras inspect` shows what was found"
        )
    return without_leaks(dataset)


def check_files(dataset: Dataset, max_depth_m: float) -> None:
    """Before the first step: look at the header of every file, and read a frame of each recording."""
    frames, problems = [*dataset.train, *dataset.val], []
    for frame in tqdm(frames, "checking files", delay=3, leave=False, disable=None):
        try:
            frame.check()
        except InputError as error:
            problems.append(error)
    if problems:
        others = f"\n{len(problems) - 1} more frames have problems; `ld-keras inspect` lists them" * (len(problems) > 1)
        raise InputError(f"{problems[0]}{others}")
    tally, one_of_each = RangeTally(max_depth_m), list({frame.recording: frame for frame in frames}.values())
    for frame in [*spread(one_of_each, _RECORDINGS_READ), *spread(frames, _FURTHER_FRAMES_READ)]:
        depth_m = frame.load().depth_m
        tally.add(frame, depth_m[depth_m > 0])
    tally.check()
