"""The pictures that training and `inspect` draw."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from ld_keras.backend import load_tensorflow
from ld_keras.data.sample import Frame, Sample
from ld_keras.data.splitting import spread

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
    figure = Figure(figsize=(14, 1.6 + 14 / columns * aspect * rows), layout="constrained")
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
    _metres_bar(figure, depths, axes[:, 1:3])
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
    loss_axis.set(xlabel="step", ylabel="loss on the syllabus's labels", ylim=(0, None))
    scored = [row for row in history if "val_abs_rel" in row]
    score_axis = loss_axis.twinx()
    score_axis.plot([row["step"] for row in scored], [row["val_abs_rel"] for row in scored], "o-C1", label="validation")
    score_axis.set(ylabel="AbsRel on the true labels", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def draw_inspection(folder: Path, frames: Sequence[Frame]) -> None:
    samples = {frame.name: frame.load() for frame in spread(frames, 4)}
    folder.mkdir(parents=True, exist_ok=True)
    draw_labels(folder / "labels.png", samples)
    draw_syllabuses(folder / "syllabuses.png", next(iter(samples.values())))


def draw_labels(path: Path, named: dict[str, Sample]) -> None:
    """Each image beside its labels laid over it: a wrong calibration shows as labels that miss their objects."""
    samples = list(named.values())
    figure, axes = panel_grid(samples[0], len(samples), 2)
    scale = depth_scale(samples)
    for (plain, labelled), (name, sample) in zip(axes, named.items(), strict=True):
        plain.set_title(name[-90:], fontsize=8, parse_math=False)
        plain.imshow(sample.rgb)
        labelled.imshow(sample.rgb.mean(axis=-1), "gray")
        labels = visible(sample.depth_m, sample.depth_m > 0)
        depths = labelled.imshow(labels, DEPTH_COLOURS, scale, alpha=0.6, interpolation="nearest")
    _metres_bar(figure, depths, axes)
    figure.savefig(path, dpi=100)


def draw_syllabuses(path: Path, sample: Sample) -> None:
    """One label through curriculum A."""
    load_tensorflow()
    from ld_keras import curriculum

    lessons = curriculum.lessons("A", (sample.camera.height, sample.camera.width), steps=1)
    figure, axes = panel_grid(sample, 4, 3)
    scale = depth_scale([sample])
    axes[0, 0].imshow(sample.rgb)
    for axis, lesson in zip(axes.flat[1:], lessons, strict=False):
        labels = curriculum.dilate(sample.depth_m[None, ..., None], lesson.syllabus.window).numpy()[0, ..., 0]
        depths = axis.imshow(visible(labels, labels > 0), DEPTH_COLOURS, scale, interpolation="nearest")
        axis.set_title(
            f"{lesson.syllabus}{' (rows x columns)' * (axis is axes[0, 1])}: {(labels > 0).mean():.0%} labelled"
        )
    _metres_bar(figure, depths, axes)
    figure.savefig(path, dpi=100)


def _metres_bar(figure: Figure, depths: AxesImage, axes: np.ndarray) -> None:
    nearest, farthest = depths.get_clim()
    ticks = [tick for tick in (0.2, 0.5, 1, 1.5, 2, 3, 5, 10, 20, 40, 80) if nearest <= tick <= farthest]
    figure.colorbar(
        depths, ax=axes, location="bottom", label="metres", aspect=60, ticks=ticks, format="%g"
    ).minorticks_off()
