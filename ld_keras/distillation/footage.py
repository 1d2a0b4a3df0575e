"""A user's unlabelled images and videos."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ld_keras.data.sample import Dataset
from pi_runtime import Camera, InputError, read_calibration, read_rgb
from pi_runtime.capture.video import VIDEO_SUFFIXES, VideoFile
from pi_runtime.footage import footage_in
from pi_runtime.images import opened

CALIBRATION_NAME = "camera.yaml"
# Closer frames are near copies, and each costs the teacher as much as a new one.
VIDEO_FRAMES_PER_SECOND = 2

Picture = tuple[np.ndarray, Camera | None]


@dataclass(frozen=True)
class Clip:
    """One image or one video, and the camera of its folder, if that has one."""

    path: Path
    camera: Camera | None

    def pictures(self) -> Iterator[Picture]:
        for rgb in self._frames():
            yield rgb, self.camera.for_frame(rgb.shape[1], rgb.shape[0]) if self.camera else None

    def _frames(self) -> Iterator[np.ndarray]:
        if self.path.suffix.lower() in VIDEO_SUFFIXES:
            video = VideoFile(self.path)
            return itertools.islice(video, 0, None, max(1, round(video.fps / VIDEO_FRAMES_PER_SECOND)))
        with opened(self.path) as image:
            if image.mode.startswith("I"):
                raise ValueError("16-bit grey is taken for a depth map, not a picture")
        return iter([read_rgb(self.path)])


def find_clips(sources: Sequence[str], dataset: Dataset) -> list[Clip]:
    """All that the files and folders hold. Anything that lies among the validation frames is refused."""
    paths: list[Path] = []
    for source in map(Path, sources):
        if not source.exists():
            raise InputError(f"{source}: no such file or folder of unlabelled footage")
        if not (found := footage_in(source) if source.is_dir() else [source]):
            raise InputError(f"{source}: no images or videos in this folder")
        paths += found
    val_folders = {Path(frame.name).resolve().parent for frame in dataset.val}
    for path in paths:
        if path.resolve().parent in val_folders:
            raise InputError(
                f"{path} lies among the validation frames, so training on it would flatter the score. "
                "Give only other footage as unlabelled: the teacher labels the training frames anyway"
            )
    camera_in = cache(_camera_in)
    return [Clip(path, camera_in(path.parent)) for path in dict.fromkeys(paths)]


def _camera_in(folder: Path) -> Camera | None:
    return read_calibration(path) if (path := folder / CALIBRATION_NAME).is_file() else None
