"""A seeded street simulator with a 64-beam LiDAR: the data set that needs no download."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ld_keras.data.sample import Dataset, Sample
from ld_keras.data.simulator.render import render
from ld_keras.data.simulator.scene import random_scene
from pi_runtime import Camera, Mount
from pi_runtime.geometry.camera import ray_angles_deg

# KITTI's rig, at half its resolution: the camera's field of view and height, and a Velodyne HDL-64E.
CAMERA = Camera.from_fov(81.4, 620, 188)
MOUNT = Mount(height_m=1.65)
BEAMS_DEG = np.linspace(-24.8, 2.0, 64)
LIDAR_RANGE_M = 120.0
_RETURN_RATE = 0.6  # Share of a beam's pixels that get a return.

TRAIN_SCENES, VAL_SCENES = 400, 40
_FIRST_VAL_SEED = 1_000_000


def lidar_labels(depth_m: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """Exact depth where a beam of a LiDAR at the camera returns, and 0 elsewhere."""
    _, elevation = ray_angles_deg(*camera.pixel_rays())
    beams_above = len(BEAMS_DEG) - np.searchsorted(BEAMS_DEG, elevation)
    # A beam lands in the first row at or below its elevation.
    crossed = np.diff(beams_above, axis=0, prepend=beams_above[:1]) > 0
    returned = crossed & (depth_m < LIDAR_RANGE_M) & (rng.random(depth_m.shape) < _RETURN_RATE)
    return np.where(returned, depth_m, 0).astype(np.float32)


@dataclass(frozen=True)
class SimulatedFrame:
    seed: int
    camera: Camera = CAMERA
    mount: Mount = MOUNT

    @property
    def name(self) -> str:
        return f"simulated scene {self.seed}"

    @property
    def recording(self) -> str:
        return self.name

    def check(self) -> None:
        """It has no files."""

    def load(self) -> Sample:
        return _simulate(self)


@lru_cache(maxsize=TRAIN_SCENES + VAL_SCENES)
def _simulate(frame: SimulatedFrame) -> Sample:
    rgb, depth_m = render(random_scene(frame.seed), frame.camera, frame.mount)
    labels = lidar_labels(depth_m, frame.camera, np.random.default_rng(frame.seed))
    rgb.flags.writeable = labels.flags.writeable = False
    return Sample(rgb, labels, frame.camera, frame.recording)


def simulated_streets(train: int = TRAIN_SCENES, val: int = VAL_SCENES) -> Dataset:
    """Training and validation frames, each of its own scene."""
    return Dataset(
        name="simulated streets",
        layout="simulator",
        train=[SimulatedFrame(seed) for seed in range(train)],
        val=[SimulatedFrame(_FIRST_VAL_SEED + seed) for seed in range(val)],
        simulated=True,
        notes=("The data is simulated: a model trained on it shows that the tools work, and knows no real street.",),
    )
