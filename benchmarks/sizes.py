"""int8 accuracy against frame time, for the bundled `street` and for its recipe on whole frames at three sizes.

    python -m benchmarks.sizes KITTI UNLABELLED

Stop it at any time: the same command goes on.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.recording import record
from benchmarks.training import exported, student
from pi_runtime import DepthEstimator
from pi_runtime.bench.measure import timed_frame

_SIZES = ([96, 320], [128, 416], [160, 544])
_WHOLE_FRAME: dict[str, Any] = {"horizon": None, "vertical_shift": 0.25}


def draw(rows: dict[str, dict[str, Any]]) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    frames = next(iter(rows.values()))["frames_scored"]
    figure.suptitle(f"pi in int8 on {frames} held-out KITTI frames; one seed each")
    times = [row["times_mobilenet_v2"] for row in rows.values()]
    metrics = {"abs_rel": "AbsRel (lower is better)", "delta1": "delta1 (higher is better)"}
    for axis, (metric, label) in zip(figure.subplots(1, 2), metrics.items(), strict=True):
        scores = [row[metric] for row in rows.values()]
        axis.plot(times[:-1], scores[:-1], "o-", label="whole frame")
        axis.plot(times[-1], scores[-1], "s", label="without the sky (bundled)")
        for name, *point in zip(rows, times, scores, strict=True):
            axis.annotate(
                name, (point[0], point[1]), (8, 6 if metric == "abs_rel" else -12), textcoords="offset points"
            )
        axis.set(xlabel="whole frame / MobileNetV2, on x86-64", ylabel=label, xlim=(0, 1.35 * max(times)))
        axis.margins(y=0.3)
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=2)
    figure.savefig(Path(__file__).parent.parent / "docs" / "sizes.png", dpi=100)


def main() -> None:
    data, unlabelled = sys.argv[1:]
    runs = [student("street", data, unlabelled, f"-{size[0]}", input_size=size, **_WHOLE_FRAME) for size in _SIZES]
    runs.append(student("street", data, unlabelled))
    estimators = [DepthEstimator(exported(run).path, threads=1) for run in runs]
    named = {"{}x{}".format(*each.description.input_size): each for each in estimators}

    from benchmarks.speed import KITTI, in_turns, mobilenet_v2, noise  # It loads TensorFlow, which training must do.

    frame = noise(KITTI.height, KITTI.width)
    cases = {name: partial(timed_frame, each, frame, KITTI) for name, each in named.items()}
    times = in_turns({"mobilenet": mobilenet_v2(), **cases})
    rows = {
        name: {
            **each.description.scores["int8"],
            "gmac": each.description.gmac,
            "times_mobilenet_v2": float(np.median(np.sum(times[name], axis=1)) / np.median(times["mobilenet"])),
        }
        for name, each in named.items()
    }
    draw(rows)
    record("sizes", {"steps": runs[0].recipe().steps, **rows}, {})


if __name__ == "__main__":
    main()
