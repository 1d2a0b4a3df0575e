"""The error measures of both papers."""

import numpy as np

HEADINGS = {
    "abs_rel": "AbsRel",
    "sq_rel": "SqRel",
    "rmse": "RMSE",
    "rmse_log": "RMSE log",
    "log10": "log10",
    "delta1": "delta1",
    "delta2": "delta2",
    "delta3": "delta3",
}


def depth_metrics(labels_m: np.ndarray, predicted_m: np.ndarray) -> dict[str, float]:
    """Every metric over one image's labelled pixels. Both papers misprint one; these are the field's definitions."""
    labels_m, predicted_m = labels_m.astype(np.float64), predicted_m.astype(np.float64)
    error, ratio = predicted_m - labels_m, np.maximum(predicted_m / labels_m, labels_m / predicted_m)
    log_error = np.log(ratio)
    return {
        "abs_rel": float(np.mean(np.abs(error) / labels_m)),
        "sq_rel": float(np.mean(error**2 / labels_m)),
        "rmse": float(np.sqrt(np.mean(error**2))),
        "rmse_log": float(np.sqrt(np.mean(log_error**2))),
        "log10": float(np.mean(log_error) / np.log(10)),
        **{f"delta{power}": float(np.mean(ratio < 1.25**power)) for power in (1, 2, 3)},
    }


def averaged(per_image: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([scores[name] for scores in per_image])) for name in HEADINGS}
