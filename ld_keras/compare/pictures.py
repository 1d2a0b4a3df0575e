"""The pictures of a comparison."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ld_keras.data.sample import Sample
from ld_keras.pictures import panel_grid, visible
from pi_runtime import Camera


def draw_disagreement(
    path: Path,
    samples: Sequence[Sample],
    predict: Callable[[Sample], np.ndarray],
    disagreement: Callable[[np.ndarray, Camera], np.ndarray],
) -> None:
    """Each image, where an ensemble's members disagree on it, and where the ensemble is wrong."""
    figure, axes = panel_grid(samples[0], len(samples), 3)
    for (image, doubt, error), sample in zip(axes, samples, strict=True):
        known = sample.depth_m > 0
        relative = np.abs(predict(sample) - sample.depth_m) / np.where(known, sample.depth_m, 1)
        image.imshow(sample.rgb)
        doubt.imshow(disagreement(sample.rgb, sample.camera), "magma", Normalize(0, 0.5))
        shares = error.imshow(visible(relative, known), "magma", Normalize(0, 0.5))
    for axis, title in zip(axes[0], ("image", "the members' disagreement", "error"), strict=True):
        axis.set_title(title)
    figure.colorbar(shares, ax=axes[:, 1:], location="bottom", label="share of the depth", aspect=60)
    figure.savefig(path, dpi=90)


def draw_sparsification(path: Path, by_seed: Sequence[dict]) -> None:
    """The error that is left as pixels are removed, averaged over the seeds."""
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axis, removed = figure.subplots(), by_seed[0]["removed_shares"]
    ours, best = (np.mean([each[key] for each in by_seed], axis=0) for key in ("by_disagreement", "by_error"))
    axis.axhline(ours[0], color="0.5", linestyle="dotted", label="at random")
    axis.plot(removed, ours, label="most disagreement first")
    axis.plot(removed, best, "--", label="largest error first (the limit)")
    axis.set(xlabel="share of each image's pixels removed", ylabel="AbsRel of the rest", ylim=(0, None))
    axis.legend(frameon=False)
    figure.savefig(path, dpi=110)
