"""What a model must know of its training frames: their cameras, where they had labels, and their mean depth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ld_keras.data.labels import label_points
from ld_keras.data.sample import Sample
from pi_runtime import Camera, InputError
from pi_runtime.camera import ray_angles_deg
from pi_runtime.description import TrustedRegion

SURVEYED_FRAMES = 256
_MEAN_MAP_SIZE = (48, 64)
_POINTS_PER_FRAME = 40_000
# A direction is trusted when at least this share of the frames had labels that far out, so strays do not widen it.
_TRUSTED_SHARE = 0.1

Item = TypeVar("Item")


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items, evenly spaced."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


@dataclass(frozen=True)
class Survey:
    cameras: list[Camera]  # One for each frame with labels.
    trusted: TrustedRegion
    mean_depth_m: np.ndarray  # Over the frame, whatever its size: the baseline that a model has to beat.
    typical_depth_m: float  # The geometric mean.


def survey(samples: Iterable[Sample], max_depth_m: float) -> Survey:
    cameras, extents, log_means = [], [], []
    totals, counts = np.zeros((2, _MEAN_MAP_SIZE[0] * _MEAN_MAP_SIZE[1]))
    labels_seen = labels_in_range = 0
    for sample in samples:
        columns, rows, depths = label_points(sample.depth_m)
        kept = np.flatnonzero(depths <= max_depth_m)
        labels_seen, labels_in_range = labels_seen + depths.size, labels_in_range + kept.size
        if not kept.size:
            continue
        if kept.size > _POINTS_PER_FRAME:
            kept = kept[np.random.default_rng(0).integers(kept.size, size=_POINTS_PER_FRAME)]
        columns, rows, depths, camera = columns[kept], rows[kept], depths[kept], sample.camera
        azimuth, elevation = ray_angles_deg(*camera.rays(columns, rows))
        cameras.append(camera)
        extents.append((-azimuth.min(), azimuth.max(), -elevation.min(), elevation.max()))
        log_means.append(np.log(depths).mean())
        cell_row = ((rows + 0.5) * _MEAN_MAP_SIZE[0] / camera.height).astype(int)
        cells = cell_row * _MEAN_MAP_SIZE[1] + ((columns + 0.5) * _MEAN_MAP_SIZE[1] / camera.width).astype(int)
        totals += np.bincount(cells, depths, totals.size)
        counts += np.bincount(cells, minlength=counts.size)
    if not labels_seen:
        raise InputError("no training frame has a label")
    if labels_in_range < labels_seen / 2:
        raise InputError(
            f"{1 - labels_in_range / labels_seen:.0%} of the training labels lie beyond max_depth_m = {max_depth_m:g}. "
            "The depth unit is wrong, or the recipe is for another kind of scene"
        )
    left, right, bottom, top = np.quantile(extents, 1 - _TRUSTED_SHARE, axis=0).tolist()
    mean = np.divide(totals, counts, out=np.full_like(totals, totals.sum() / counts.sum()), where=counts > 0)
    return Survey(
        cameras=cameras,
        trusted=TrustedRegion((-left, right), (-bottom, top)),
        mean_depth_m=mean.reshape(_MEAN_MAP_SIZE).astype(np.float32),
        typical_depth_m=float(np.exp(np.mean(log_means))),
    )
