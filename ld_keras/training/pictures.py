"""The pictures in a run's folder."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from ld_keras.data.sample import Sample

DEPTH_COLOURS = "turbo_r"


def visible(values: np.ndarray, known: np.ndarray) -> np.ma.MaskedArray:
    """A map masked where it is unknown. Sparse points are thickened, or they would vanish in a small picture."""
    size = 1 if known.mean() > 0.5 else max(2, values.shape[1] // 250)
    thick = cv2.dilate(np.where(known, values, -1).astype(np.float32), np.ones((size, size), np.uint8))
    return np.ma.masked_less(np.where(known, values, thick), 0)


def depth_scale(samples: Sequence[Sample]) -> LogNorm:
    depths = np.concatenate([sample.depth_m[sample.depth_m > 0] for sample in samples])
    return LogNorm(*np.percentile(depths, [0.5, 99.9]) * [0.95, 1.05]) if depths.size else LogNorm(1, 80)


def panel_grid(sample: Sample, rows: int, columns: int) -> tuple[Figure, np.ndarray]:
    """A figure of bare axes, each shaped like the sample."""
    aspect = sample.camera.height / sample.camera.width
    figure = Figure(figsize=(14, 1.2 + 14 / columns * aspect * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False)
    for axis in axes.flat:
        axis.set(xticks=[], yticks=[], facecolor="0.15")
    return figure, axes


def draw_panels(path: Path, samples: Sequence[Sample], predict: Callable[[Sample], np.ndarray]) -> None:
    """Image, label, prediction and relative error for each sample."""
    figure, axes = panel_grid(samples[0], len(samples), 4)
    scale = depth_scale(samples)
    for (image, label, prediction, error), sample in zip(axes, samples, strict=True):
        predicted, known = predict(sample), sample.depth_m > 0
        relative = np.abs(predicted - sample.depth_m) / np.where(known, sample.depth_m, 1)
        image.imshow(sample.rgb)
        label.imshow(visible(sample.depth_m, known), DEPTH_COLOURS, scale, interpolation="nearest")
        depths = prediction.imshow(predicted, DEPTH_COLOURS, scale)
        errors = error.imshow(visible(relative, known & np.isfinite(relative)), "magma", Normalize(0, 0.5))
    for axis, title in zip(axes[0], ("image", "label", "prediction, where trusted", "error"), strict=True):
        axis.set_title(title)
    ticks = [tick for tick in (0.5, 1, 2, 3, 5, 10, 20, 40, 80) if scale.vmin <= tick <= scale.vmax]
    bar = figure.colorbar(
        depths, ax=axes[:, 1:3], location="bottom", label="metres", aspect=60, ticks=ticks, format="%g"
    )
    bar.minorticks_off()
    figure.colorbar(errors, ax=axes[:, 3], location="bottom", label="relative error", aspect=30)
    figure.savefig(path, dpi=90)


def draw_loss(path: Path, history: list[dict]) -> None:
    """The training loss, the validation score, and a line at each change of syllabus."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    loss_axis = figure.subplots()
    loss_axis.plot([row["step"] for row in history], [row["loss"] for row in history], linewidth=0.6, label="loss")
    changes = [now["step"] for before, now in itertools.pairwise(history) if now["syllabus"] != before["syllabus"]]
    if changes:
        across = loss_axis.get_xaxis_transform()
        loss_axis.vlines(changes, 0, 1, "0.5", "dotted", transform=across, label="new syllabus")
    loss_axis.set(xlabel="step", ylabel="SILog on the syllabus's labels", ylim=(0, None))
    scored = [row for row in history if "val_abs_rel" in row]
    score_axis = loss_axis.twinx()
    score_axis.plot([row["step"] for row in scored], [row["val_abs_rel"] for row in scored], "o-C1", label="validation")
    score_axis.set(ylabel="AbsRel on the true labels", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
