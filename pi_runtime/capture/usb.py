"""A USB camera, through OpenCV."""

import logging
import time

import cv2

from pi_runtime.capture.source import CameraError, Capture
from pi_runtime.geometry.calibration import FocalLength, Lens, as_lens
from pi_runtime.geometry.calibration_files import Unsized
from pi_runtime.geometry.camera import Camera

logger = logging.getLogger(__name__)

_WIDTHS = (640, 800, 960, 1280, 1920)  # The first that the camera offers in its sensor's shape is taken.
_LARGER_THAN_ANY = 10_000  # A driver gives its mode nearest to what is asked.


class UsbCamera:
    """A camera by its number or device path.

    A calibration's resolution is asked for. A focal length in pixels is of the mode that the camera opens in. Otherwise
    the mode has the sensor's whole view, which a field of view describes: 640x480 would crop the sides of a 16:9 one.
    """

    def __init__(self, device: int | str = 0, camera: Camera | Lens | None = None) -> None:
        self._name, self._lens = f"USB camera {device}", as_lens(camera)
        self._video = cv2.VideoCapture(device)
        if not self._video.isOpened():
            raise CameraError(f"{self._name} cannot be opened. `python -m pi_runtime.doctor` lists the cameras")
        # Uncompressed, USB 2 carries only a few large frames a second. A camera without MJPG ignores this.
        self._video.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        if isinstance(camera, Camera):
            self._ask_for(camera.width, camera.height)
        elif isinstance(camera, Unsized):
            self._ask_for(*(round(2 * centre) for centre in camera.intrinsics[2:]))
        elif not isinstance(camera, FocalLength):
            self._ask_for_whole_view()
        logger.info("%s gives %dx%d frames.", self._name, *self._size)

    def read(self) -> Capture:
        grabbed, time_s = self._video.grab(), time.monotonic()
        bgr = self._video.retrieve()[1] if grabbed else None
        if bgr is None:
            raise CameraError(f"{self._name} stopped giving frames; was it unplugged?")
        camera = self._lens(bgr.shape[1], bgr.shape[0]) if self._lens else None
        return Capture(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), camera, time_s)

    def close(self) -> None:
        self._video.release()

    @property
    def _size(self) -> tuple[int, int]:
        return int(self._video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(self._video.get(cv2.CAP_PROP_FRAME_HEIGHT))

    def _ask_for(self, width: int, height: int) -> tuple[int, int]:
        self._video.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        self._video.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        return self._size

    def _ask_for_whole_view(self) -> None:
        full_width, full_height = self._ask_for(_LARGER_THAN_ANY, _LARGER_THAN_ANY)
        for asked in (width for width in _WIDTHS if width < full_width):
            width, height = self._ask_for(asked, round(asked * full_height / full_width))
            if abs(width * full_height / (height * full_width) - 1) < 0.01:
                return
        self._ask_for(full_width, full_height)
