"""A user's unlabelled images and videos."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ld_keras.data.sample import Dataset
from ld_keras.data.splitting import recording_of
from ld_keras.training.run import Run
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
    paths = list(dict.fromkeys(path for source in sources for path in _files(Path(source))))
    validated = {_recording(Path(frame.name)) for frame in dataset.val if os.path.isfile(frame.name)}
    for path in paths:
        if _recording(path) in validated:
            raise InputError(
                f"{path} lies among the validation frames, so training on it would flatter the score. "
                "Give only other footage as unlabelled: the teacher labels the training frames anyway"
            )
    camera_in = cache(_camera_in)
    return [Clip(path, camera_in(path.parent)) for path in paths]


def _files(source: Path) -> list[Path]:
    if not source.exists():
        raise InputError(f"{source}: no such file or folder of unlabelled footage")
    if not source.is_dir():
        return [source]
    # HEIC cannot be read, but phones write it, so it must be named rather than passed over.
    found = [*footage_in(source), *sorted(source.rglob("[!.]*.[hH][eE][iI][cCfF]"))]
    found = [
        path
        for path in found
        if not any(part.startswith(".") for part in path.relative_to(source).parts)
        and not Run(path.parent).recipe_file.exists()  # A run's pictures show validation frames.
    ]
    if not found:
        raise InputError(f"{source}: no images or videos in this folder")
    return found


def _recording(path: Path) -> str:
    return recording_of(path.resolve().parent.as_posix())


def _camera_in(folder: Path) -> Camera | None:
    return read_calibration(path) if (path := folder / CALIBRATION_NAME).is_file() else None
