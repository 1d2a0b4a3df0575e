"""A distilled `pi` against the same network, trained for as many steps without a teacher. Both are scored in int8.

    python -m benchmarks.distillation indoor|street DATA UNLABELLED

It trains the teacher too. Stop it at any time: the same command goes on.
"""

import subprocess
import sys
from typing import Any

import numpy as np

from benchmarks.recording import record
from ld_keras.data.sample import Sample
from ld_keras.training.run import Run
from pi_runtime import DepthEstimator
from pi_runtime.locate import EXPORT_NAME, RUNS

_TARGETS = {"indoor": (0.14, 0.82), "street": (0.15, 0.80)}  # AbsRel and delta1.
_NARROWER, _NEAR_M = 1.25, 8


def trained(folder: str, recipe: str, *options: str) -> Run:
    run = Run(RUNS / folder)
    if not run.finished:
        subprocess.run([sys.executable, "-m", "ld_keras", "train", recipe, "--run", run.folder, *options], check=True)
    return run


def exported(run: Run) -> DepthEstimator:
    if not (run.folder / EXPORT_NAME).exists():
        subprocess.run([sys.executable, "-m", "export", run.folder], check=True)
    return DepthEstimator(run.folder / EXPORT_NAME)


def crop_shift(estimator: DepthEstimator, sample: Sample) -> float:
    """By what share the median metres of a frame's middle move, when it is given alone with its own camera."""
    width, height = round(sample.camera.width / _NARROWER), round(sample.camera.height / _NARROWER)
    left, top = (sample.camera.width - width) // 2, (sample.camera.height - height) // 2
    middle = np.s_[top : top + height, left : left + width]
    whole = estimator.predict(sample.rgb, sample.camera).metres[middle]
    alone = estimator.predict(np.ascontiguousarray(sample.rgb[middle]), sample.camera.cropped(left, top, width, height))
    known = np.isfinite(whole + alone.metres)
    return abs(float(np.median(alone.metres[known]) / np.median(whole[known])) - 1)


def near_share_overhead(estimator: DepthEstimator, sample: Sample) -> float:
    """Of the middle third of the frame's upper third. NaN is not near."""
    metres = estimator.predict(sample.rgb, sample.camera).metres
    height, width = metres.shape
    return float(np.mean(metres[: height // 3, width // 3 : 2 * width // 3] < _NEAR_M))


def main() -> None:
    scene, data, unlabelled = sys.argv[1:]
    teacher, recipe = trained(f"teacher-{scene}", f"teacher-{scene}", "--data", data), f"distil-{scene}"
    student = trained(recipe, recipe, "--data", data, "--teacher", str(teacher.folder), "--unlabelled", unlabelled)
    untaught = ("--set", "teacher_share=0.5", "splice_chance=0")  # Their defaults, which need no teacher.
    control = trained(f"{recipe}-control", recipe, "--data", data, *untaught)

    figures: dict[str, Any] = {"steps": student.recipe().steps, **student.report()["distillation"]}
    for name, run in (("student", student), ("control", control)):
        figures[name] = {"minutes_of_steps": run.report()["training_seconds"] / 60, **exported(run).description.scores}
    estimator, samples = exported(student), [frame.load() for frame in student.recipe().dataset().val]
    figures["median_crop_shift"] = float(np.median([crop_shift(estimator, sample) for sample in samples]))
    scores, (abs_rel, delta1) = figures["student"]["int8"], _TARGETS[scene]
    targets = {
        f"AbsRel {abs_rel} or better": scores["abs_rel"] <= abs_rel,
        f"delta1 {delta1} or better": scores["delta1"] >= delta1,
        "better than without a teacher": scores["abs_rel"] < figures["control"]["int8"]["abs_rel"],
        "a narrower crop moves the metres by under 8 %": figures["median_crop_shift"] < 0.08,
    }
    if scene == "street":
        figures["near_share_overhead"] = float(np.mean([near_share_overhead(estimator, sample) for sample in samples]))
        targets["under 5 % of the sky is near"] = figures["near_share_overhead"] < 0.05
    record(f"distillation-{scene}", figures, targets)


if __name__ == "__main__":
    main()
