"""Train a bundled recipe as a user would, export it to int8, and keep its time and scores.

python -m benchmarks.accuracy RECIPE [DATA]
"""

import subprocess
import sys
import time

from benchmarks.recording import record
from ld_keras import evaluate, load
from ld_keras.evaluation.scoring import score_summary
from ld_keras.recipes.resolving import dataset_of
from ld_keras.run.folder import latest_run
from pi_runtime.inference.locate import EXPORT_NAME

_TEACHER_TARGETS = {"teacher-indoor": 0.13, "teacher-street": 0.135}


def main() -> None:
    name, *data = sys.argv[1:]
    start = time.perf_counter()
    subprocess.run(["make", "train", f"RECIPE={name}", *(f"DATA={each}" for each in data)], check=True)
    minutes, run = (time.perf_counter() - start) / 60, latest_run()
    dataset = dataset_of(run.recipe())
    figures = {"training_minutes": minutes, "training_frames": len(dataset.train)}
    if target := _TEACHER_TARGETS.get(name):  # A teacher is not for the Pi, so it is scored in float.
        scores = score_summary(run.report())
        met = {f"AbsRel {target} or better": scores["abs_rel"] <= target, "20 minutes or less": minutes <= 20}
        return record(f"accuracy-{name}", figures | {"float32": scores}, met)
    subprocess.run(["make", "export-tflite"], check=True)
    model = load(run.folder / EXPORT_NAME)
    report = evaluate(model, dataset)
    baseline = report["mean_depth_baseline"]["abs_rel"]
    return record(
        f"accuracy-{name}",
        {
            **figures,
            "int8": score_summary(report),
            "float32_abs_rel": model.description.scores["float32"]["abs_rel"],
            "mean_depth_abs_rel": baseline,
        },
        {"AbsRel 0.20 or better": report["abs_rel"] <= 0.2, "0.7 of the baseline": report["abs_rel"] <= 0.7 * baseline},
    )


if __name__ == "__main__":
    main()
