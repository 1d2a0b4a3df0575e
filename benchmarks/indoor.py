"""The bundled `indoor` at each size, in int8 and in float: its scores, and how true its stated error is.

python -m benchmarks.indoor NYU SUNRGBD
"""

import sys
from dataclasses import replace

from benchmarks.recording import record
from ld_keras import evaluate, load
from ld_keras.data.readers.sources import open_dataset
from ld_keras.evaluation.scoring import score_summary
from ld_keras.model_file import BUNDLED_WEIGHTS
from pi_runtime.geometry.shapes import SIZES


def main() -> None:
    nyu, sun = map(open_dataset, sys.argv[1:])
    int8, exact = load("indoor"), load(BUNDLED_WEIGHTS / "indoor.keras")
    figures = {}
    for name, dataset in (("nyu", nyu), ("sunrgbd", replace(sun, train=[], val=sun.frames))):
        for size in SIZES:
            report = evaluate(int8, dataset, size=size)
            figures[f"{name}, {size}"] = {
                **score_summary(report),
                "float32_abs_rel": evaluate(exact, dataset, size=size)["abs_rel"],
                "relative_error": report["relative_error"],
                "by_distance": report["by_distance"],
            }
    medium = figures["nyu, medium"]
    errors = medium["relative_error"]
    targets = {
        "AbsRel 0.11 or better": medium["abs_rel"] <= 0.11,
        "delta1 0.89 or better": medium["delta1"] >= 0.89,
        "within 2 % of float": abs(medium["abs_rel"] / medium["float32_abs_rel"] - 1) <= 0.02,
        "the real error within a quarter of the stated": abs(errors["real"] / errors["stated"] - 1) <= 0.25,
        "the worst fifth at 3 times the best": errors["real_by_fifth"][-1] >= 3 * errors["real_by_fifth"][0],
    }
    record("indoor", figures, targets)


if __name__ == "__main__":
    main()
