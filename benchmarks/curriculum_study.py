"""Does LightDepth's curriculum help `pi`? Stop it at any time: the same command goes on.

python -m benchmarks.curriculum_study KITTI
"""

import csv
import statistics
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmarks.recording import record
from benchmarks.training import trained
from ld_keras.data.readers.sources import open_dataset
from ld_keras.data.sample import Dataset, Frame, Sample
from ld_keras.run.folder import Run
from pi_runtime.geometry.camera import ray_angles_deg

_SEEDS = 3
_SETTINGS = {"steps": 500, "validate_every": 50, "loss": "silog"}
_GOAL_ABS_REL = 0.20
# One degree apart, over the rows in which KITTI's camera sees its LiDAR.
_BANDS_DEG, _BAND_WIDTH_DEG = np.arange(-13, 3), 0.25


@dataclass(frozen=True)
class Thinned:
    """A frame as a 16-beam LiDAR would have labelled it, roughly."""

    frame: Frame
    name: str
    recording: str

    def check(self) -> None:
        self.frame.check()

    def load(self) -> Sample:
        sample = self.frame.load()
        rows, columns = np.nonzero(sample.depth_m)
        _, elevation_deg = ray_angles_deg(*sample.camera.rays(columns, rows))
        between = np.abs(elevation_deg[:, None] - _BANDS_DEG).min(axis=1) > _BAND_WIDTH_DEG / 2
        depth_m = sample.depth_m.copy()
        depth_m[rows[between], columns[between]] = 0
        return replace(sample, depth_m=depth_m)


def labelled_share(dataset: Dataset) -> float:
    return statistics.median(float(np.mean(frame.load().depth_m > 0)) for frame in dataset.train)


def steps_to_goal(run: Run) -> int | None:
    """The first validation that reached it."""
    with (run.folder / "history.csv").open() as file:
        validated = [row for row in csv.DictReader(file) if row["val_abs_rel"]]
    return next((int(row["step"]) for row in validated if float(row["val_abs_rel"]) <= _GOAL_ABS_REL), None)


def arm(data: str, labels: str, dataset: Dataset, curriculum: str, filling: str = "max") -> dict[str, Any]:
    keys = {"curriculum": curriculum, "filling": filling}
    folder = f"curriculum/{labels}-{curriculum}-{filling}"
    runs = [
        trained(f"{folder}-{seed}", "street", dataset, data=data, seed=seed, **keys, **_SETTINGS)
        for seed in range(_SEEDS)
    ]
    scores = {name: [run.report()[name] for run in runs] for name in ("abs_rel", "rmse", "delta1")}
    return {
        "labels": labels,
        **keys,
        **{
            name: {"mean": statistics.mean(each), "deviation": statistics.stdev(each), "seeds": each}
            for name, each in scores.items()
        },
        "steps_to_goal": [steps_to_goal(run) for run in runs],
    }


def main() -> None:
    (data,) = sys.argv[1:]
    whole = open_dataset(data)
    thinned = replace(whole, train=[Thinned(frame, frame.name, frame.recording) for frame in whole.train])

    def best() -> dict[str, Any]:
        return min(arms[1:], key=lambda each: each["abs_rel"]["mean"])

    arms = [arm(data, "all", whole, curriculum) for curriculum in ("none", "A", "B", "C")]
    curriculum = best()["curriculum"]
    arms += [arm(data, "all", whole, curriculum, filling) for filling in ("min", "mean", "gaussian")]
    arms += [arm(data, "thinned", thinned, "none"), arm(data, "thinned", thinned, curriculum, best()["filling"])]
    shares = {"all": labelled_share(whole), "thinned": labelled_share(thinned)}
    figures = {"data": whole.name, **_SETTINGS, "goal_abs_rel": _GOAL_ABS_REL, "labelled_share": shares, "arms": arms}
    record("curriculum-study", figures, {})


if __name__ == "__main__":
    main()
