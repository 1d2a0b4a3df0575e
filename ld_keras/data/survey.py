"""What a model must know of its training frames: their cameras, where they had labels, and their mean depth."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ld_keras.data.labels import label_points
from ld_keras.data.sample import Dataset, Sample, Window
from ld_keras.data.sampling import Sampler
from ld_keras.data.splitting import spread
from pi_runtime import Camera, InputError
from pi_runtime.geometry.camera import ray_angles_deg
from pi_runtime.inference.description import TrustedRegion

SURVEYED_FRAMES = 256
_MEAN_MAP_SIZE = (48, 64)
_POINTS_PER_FRAME = 40_000
# A direction is trusted when at least this share of the frames had labels that far out, so strays do not widen it.
_TRUSTED_SHARE = 0.1


@dataclass(frozen=True)
class Survey:
    cameras: list[Camera]  # One for each frame with labels.
    trusted: TrustedRegion
    # Over the frame, whatever its size: the baseline to beat. Averaged in log depth, which makes it the harder one.
    mean_depth_m: np.ndarray
    typical_depth_m: float  # The geometric mean.
    nearest_m: float  # Strays aside.


def survey_of(dataset: Dataset, max_depth_m: float, sampler: Sampler | None = None) -> Survey:
    """Of evenly spaced training frames. The `sampler` counts those that cannot be read."""
    samples = (sampler or Sampler(dataset.train)).readable(spread(dataset.train, SURVEYED_FRAMES))
    return survey(samples, max_depth_m, dataset.label_window)


def survey(samples: Iterable[Sample], max_depth_m: float, label_window: Window | None) -> Survey:
    cameras, extents, log_means, nearest = [], [], [], []
    totals, counts = np.zeros((2, _MEAN_MAP_SIZE[0] * _MEAN_MAP_SIZE[1]))
    for sample in samples:
        columns, rows, depths = label_points(label_window.keep(sample.depth_m) if label_window else sample.depth_m)
        kept = np.flatnonzero(depths <= max_depth_m)
        if not kept.size:
            continue
        if kept.size > _POINTS_PER_FRAME:
            kept = kept[np.random.default_rng(0).integers(kept.size, size=_POINTS_PER_FRAME)]
        columns, rows, depths, camera = columns[kept], rows[kept], depths[kept], sample.camera
        azimuth, elevation = ray_angles_deg(*camera.rays(columns, rows))
        cameras.append(camera)
        extents.append((-azimuth.min(), azimuth.max(), -elevation.min(), elevation.max()))
        log_means.append(np.log(depths).mean())
        nearest.append(np.quantile(depths, 0.01))
        cell_row = ((rows + 0.5) * _MEAN_MAP_SIZE[0] / camera.height).astype(int)
        cells = cell_row * _MEAN_MAP_SIZE[1] + ((columns + 0.5) * _MEAN_MAP_SIZE[1] / camera.width).astype(int)
        totals += np.bincount(cells, np.log(depths), totals.size)
        counts += np.bincount(cells, minlength=counts.size)
    if not cameras:
        raise InputError("no training frame has a label; `ld-keras inspect` shows what was read")
    left, right, bottom, top = np.quantile(extents, 1 - _TRUSTED_SHARE, axis=0).tolist()
    mean = np.divide(totals, counts, out=np.full_like(totals, totals.sum() / counts.sum()), where=counts > 0)
    return Survey(
        cameras=cameras,
        trusted=TrustedRegion((-left, right), (-bottom, top)),
        mean_depth_m=np.exp(mean).reshape(_MEAN_MAP_SIZE).astype(np.float32),
        typical_depth_m=float(np.exp(np.mean(log_means))),
        nearest_m=float(min(nearest)),
    )
