"""A distilled `pi` against the same network, trained for as many steps without a teacher. Both are scored in int8.

    python -m benchmarks.distillation indoor|street DATA UNLABELLED

It trains the teacher too. Stop it at any time: the same command goes on.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.recording import record
from benchmarks.training import exported, student, trained
from ld_keras.data.sample import Sample
from ld_keras.recipes.resolving import dataset_of
from ld_keras.recipes.schema import Recipe
from pi_runtime import DepthEstimator

_TARGETS = {"indoor": (0.14, 0.82), "street": (0.15, 0.80)}  # AbsRel and delta1.
_NARROWER, _NEAR_M = 1.25, 8


def crop_shift(estimator: DepthEstimator, sample: Sample) -> float:
    """By what share the median metres of a frame's middle move, when it is given alone with its own camera."""
    width, height = round(sample.camera.width / _NARROWER), round(sample.camera.height / _NARROWER)
    left, top = (sample.camera.width - width) // 2, (sample.camera.height - height) // 2
    middle = np.s_[top : top + height, left : left + width]
    whole = estimator.predict(sample.rgb, sample.camera).metres[middle]
    alone = estimator.predict(np.ascontiguousarray(sample.rgb[middle]), sample.camera.cropped(left, top, width, height))
    known = np.isfinite(whole + alone.metres)
    return abs(float(np.median(alone.metres[known]) / np.median(whole[known])) - 1)


def sky(estimator: DepthEstimator, samples: Sequence[Sample]) -> dict[str, float]:
    """In the frames' middle columns: their upper third, and the ten highest pixels of each that have a depth."""
    maps = [np.array_split(estimator.predict(each.rgb, each.camera).metres, 3, axis=1)[1] for each in samples]
    upper = np.concatenate([each[: len(each) // 3].ravel() for each in maps])
    highest = np.concatenate([each[np.isfinite(each) & (np.isfinite(each).cumsum(axis=0) <= 10)] for each in maps])
    return {
        "near_share": float(np.mean(upper < _NEAR_M)),
        "share_with_a_depth": float(np.mean(np.isfinite(upper))),
        "near_share_of_highest": float(np.mean(highest < _NEAR_M)),
        "median_of_highest_m": float(np.median(highest)),
    }


def main() -> None:
    scene, data, unlabelled = sys.argv[1:]
    taught, recipe = student(scene, data, unlabelled), f"distil-{scene}"
    control = trained(f"{recipe}-control", recipe, data=data, teacher_share=Recipe().teacher_share)

    samples = [frame.load() for frame in dataset_of(taught.recipe()).val]
    figures: dict[str, Any] = {"steps": taught.recipe().steps, **taught.report()["distillation"]}
    for name, run in (("student", taught), ("control", control)):
        estimator = exported(run)
        figures[name] = {
            **estimator.description.scores,
            "median_crop_shift": float(np.median([crop_shift(estimator, sample) for sample in samples])),
            **({"sky": sky(estimator, samples)} if scene == "street" else {}),
        }
    ours, (abs_rel, delta1) = figures["student"], _TARGETS[scene]
    targets = {
        f"AbsRel {abs_rel} or better": ours["int8"]["abs_rel"] <= abs_rel,
        f"delta1 {delta1} or better": ours["int8"]["delta1"] >= delta1,
        "better than without a teacher": ours["int8"]["abs_rel"] < figures["control"]["int8"]["abs_rel"],
        "a narrower crop moves the metres by under 8 %": ours["median_crop_shift"] < 0.08,
    }
    if scene == "street":
        targets["under 5 % of the sky is near"] = ours["sky"]["near_share"] < 0.05
        targets["and of the highest pixels that have a depth"] = ours["sky"]["near_share_of_highest"] < 0.05
    record(f"distillation-{scene}", figures, targets)


if __name__ == "__main__":
    main()
