"""A Raspberry Pi camera module, through picamera2."""

import logging
from typing import Any

from pi_runtime.calibration import CAMERA_MODULES, Lens, as_lens
from pi_runtime.camera import Camera
from pi_runtime.capture.live import CameraError, Capture

logger = logging.getLogger(__name__)

FRAME_WIDTH = 768  # The camera's hardware does the scaling, at no cost to the CPU.
_FRAME_TIMEOUT_S = 4
_SENSORS = {"ov5647": "module1", "imx219": "module2", "imx708": "module3", "imx708_wide": "module3-wide"}


class PiCamera:
    """`camera` describes the sensor's whole view, at any resolution. An official module is recognised without it."""

    def __init__(self, camera: Camera | Lens | None = None, number: int = 0) -> None:
        try:
            from picamera2 import Picamera2

            self._device = Picamera2(number)
        except (ImportError, ValueError, IndexError, RuntimeError) as error:
            raise CameraError(f"the Pi camera cannot be opened ({error}). Run `python -m pi_runtime.doctor`") from None
        try:
            self._start(as_lens(camera) or self._recognised_lens())
        except BaseException:
            self._device.close()
            raise

    def read(self) -> Capture:
        try:
            request = self._device.wait(self._device.capture_request(wait=False), timeout=_FRAME_TIMEOUT_S)
        except TimeoutError:
            self._device.cancel_all_and_flush()  # Or closing would queue behind the request, for ever.
            raise CameraError("the Pi camera stopped giving frames; check its ribbon cable") from None
        try:
            rgb, metadata = request.make_array("main"), request.get_metadata()
        finally:
            request.release()
        camera = self._sensor and self._sensor.cropped(*metadata["ScalerCrop"]).resized(rgb.shape[1], rgb.shape[0])
        return Capture(rgb, camera, metadata["SensorTimestamp"] / 1e9)

    def close(self) -> None:
        self._device.close()

    def _start(self, lens: Lens | None) -> None:
        # Left to itself, picamera2 meets a small size with a cropped sensor mode, which is another focal length.
        mode = min(self._device.sensor_modes, key=_narrowness)
        sensor_width, sensor_height = self._device.camera_properties["PixelArraySize"]
        size = (FRAME_WIDTH, 2 * round(FRAME_WIDTH * sensor_height / sensor_width / 2))
        self._sensor = lens(*size).resized(sensor_width, sensor_height) if lens else None
        configuration = self._device.create_video_configuration(
            main={"size": size, "format": "BGR888"},  # Its name is by byte significance: the array is R, G, B.
            sensor={"output_size": mode["size"], "bit_depth": mode["bit_depth"]},
            queue=False,
        )
        self._device.configure(configuration)
        self._device.start()

    def _recognised_lens(self) -> Lens | None:
        sensor = self._device.camera_properties["Model"]
        module = _SENSORS.get(sensor.removesuffix("_noir"))
        if module is None:
            return None
        camera = CAMERA_MODULES[module]
        logger.warning(
            "No camera given: taking the %s for a %s, with its %.1f degree lens.", sensor, module, camera.fov_deg
        )
        return camera.for_frame


def _narrowness(mode: dict[str, Any]) -> tuple[float, float]:
    """Orders sensor modes: the widest view first, and of those the fastest that has the pixels for our frame."""
    *_, width, height = mode["crop_limits"]
    return -width * height, -mode["fps"] if mode["size"][0] >= FRAME_WIDTH else 0
