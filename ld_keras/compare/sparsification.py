"""How well the members' disagreement foretells the ensemble's error."""

from typing import Any

import numpy as np
from scipy.optimize import nnls

from ld_keras.data.sample import Dataset
from ld_keras.ensemble.uncertainty import Members
from ld_keras.evaluation.protocols import PROTOCOLS
from ld_keras.evaluation.scoring import readable
from ld_keras.model_file import TrainedModel

REMOVED_SHARES = np.arange(20) / 20


def sparsification(errors: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
    """The mean error that is left when each of REMOVED_SHARES of the pixels is removed, most uncertain first."""
    kept = np.maximum(np.round((1 - REMOVED_SHARES) * errors.size).astype(int), 1)
    return np.cumsum(errors[np.argsort(uncertainty, kind="stable")], dtype=np.float64)[kept - 1] / kept


def examine(members: Members, ensemble: TrainedModel, dataset: Dataset) -> dict[str, Any]:
    """On `dataset.val`: the images' mean sparsification curves, and how alike the members' errors are."""
    rules = PROTOCOLS[dataset.protocol]
    curves, means, products = [], [], []
    for _, sample in readable(dataset.val, []):
        mask = rules.scored(sample.depth_m, rules.max_depth_m or ensemble.description.depth_range_m[1])
        if mask.any():
            labels = sample.depth_m[mask]
            log_errors = np.log(members.metres(sample.rgb, sample.camera)[:, mask] / labels)
            errors = np.abs(ensemble.infer(sample.rgb, sample.camera).extended()[0][mask] - labels) / labels
            curves.append([sparsification(errors, log_errors.std(axis=0)), sparsification(errors, errors)])
            means.append(log_errors.mean(axis=1))
            products.append(log_errors @ log_errors.T / labels.size)
    by_disagreement, by_error = np.mean(curves, axis=0)
    mean, moments = np.mean(means, axis=0), np.mean(products, axis=0)
    covariance = moments - np.outer(mean, mean)
    deviation = np.sqrt(np.diag(covariance))
    return {
        "removed_shares": REMOVED_SHARES.tolist(),
        "by_disagreement": by_disagreement.tolist(),
        "by_error": by_error.tolist(),
        "ause": float(np.mean(by_disagreement - by_error)),
        "aurg": float(np.mean(by_disagreement[0] - by_disagreement)),
        "error_correlation": (covariance / np.outer(deviation, deviation)).tolist(),
        "best_blend": best_blend(moments),
    }


def best_blend(moments: np.ndarray) -> dict[str, Any]:
    """The fixed mix of the members' log depths that does best in hindsight: how much there is for a mixer to gain.

    `moments` holds the mean products of their log errors. The weights add up to 1, and none is negative.
    """
    # Non-negative least squares on [root; 1] w = [0; 1] gives the minimum of w' moments w on the simplex, up to scale.
    values, vectors = np.linalg.eigh(moments)
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    weights, _ = nnls(np.vstack([root, np.ones(len(root))]), np.append(np.zeros(len(root)), 1))
    weights /= weights.sum()
    return {
        "weights": weights.tolist(),
        "rms_log_error": float(np.sqrt(weights @ moments @ weights)),
        "best_members_rms_log_error": float(np.sqrt(np.diag(moments).min())),
    }
