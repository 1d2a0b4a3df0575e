"""Video files and USB cameras, through OpenCV."""

import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from pi_runtime.calibration import Lens, as_lens
from pi_runtime.camera import Camera, check_frame_size
from pi_runtime.capture.live import CameraError, Capture
from pi_runtime.errors import InputError

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".h264", ".mjpeg", ".mpg"})


class VideoFile:
    """Every frame of a file, as RGB."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        if not self._video.isOpened():
            raise InputError(f"{path}: not a video that OpenCV can read, or damaged")
        check_frame_size(
            *(int(self._video.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        )
        self.fps = fps if 0 < (fps := self._video.get(cv2.CAP_PROP_FPS)) <= 1000 else 30.0

    def __iter__(self) -> Iterator[np.ndarray]:
        promised, count = self._video.get(cv2.CAP_PROP_FRAME_COUNT), 0
        try:
            while (bgr := self._video.read()[1]) is not None:
                count += 1
                yield cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        finally:
            self._video.release()
        # Some containers only estimate their length, so a small shortfall means nothing.
        if count < max(1, 0.9 * promised - 2):
            raise InputError(f"{self._path}: cut short or damaged; it ended after {count} of {promised:.0f} frames")


class UsbCamera:
    """A camera by its number or device path. Given a calibration, it is asked for that resolution."""

    def __init__(self, device: int | str = 0, camera: Camera | Lens | None = None) -> None:
        self._name, self._lens = f"USB camera {device}", as_lens(camera)
        self._video = cv2.VideoCapture(device)
        if not self._video.isOpened():
            raise CameraError(f"{self._name} cannot be opened. `python -m pi_runtime.doctor` lists the cameras")
        if isinstance(camera, Camera):
            self._video.set(cv2.CAP_PROP_FRAME_WIDTH, camera.width)
            self._video.set(cv2.CAP_PROP_FRAME_HEIGHT, camera.height)

    def read(self) -> Capture:
        grabbed, time_s = self._video.grab(), time.monotonic()
        bgr = self._video.retrieve()[1] if grabbed else None
        if bgr is None:
            raise CameraError(f"{self._name} stopped giving frames; was it unplugged?")
        camera = self._lens(bgr.shape[1], bgr.shape[0]) if self._lens else None
        return Capture(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), camera, time_s)

    def close(self) -> None:
        self._video.release()
