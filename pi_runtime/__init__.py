"""Depth in metres from one camera, with NumPy, OpenCV and a TFLite interpreter. Never imports TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

from pi_runtime.errors import InputError

if TYPE_CHECKING:
    from pi_runtime.calibration import CAMERA_MODULES
    from pi_runtime.calibration_files import read_calibration
    from pi_runtime.camera import Camera
    from pi_runtime.capture.live import CameraError, stream
    from pi_runtime.capture.picamera import PiCamera
    from pi_runtime.capture.usb import UsbCamera
    from pi_runtime.estimator import Depth, DepthEstimator
    from pi_runtime.geometry import Mount, Obstacles
    from pi_runtime.images import read_rgb

# Imported on first use, so that `python -m pi_runtime.doctor` starts even where NumPy or OpenCV is broken.
_MODULES = {
    "CAMERA_MODULES": "calibration",
    "read_calibration": "calibration_files",
    "Camera": "camera",
    "CameraError": "capture.live",
    "stream": "capture.live",
    "PiCamera": "capture.picamera",
    "UsbCamera": "capture.usb",
    "Depth": "estimator",
    "DepthEstimator": "estimator",
    "Mount": "geometry",
    "Obstacles": "geometry",
    "read_rgb": "images",
}

__all__ = [
    "CAMERA_MODULES",
    "Camera",
    "CameraError",
    "Depth",
    "DepthEstimator",
    "InputError",
    "Mount",
    "Obstacles",
    "PiCamera",
    "UsbCamera",
    "read_calibration",
    "read_rgb",
    "stream",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'pi_runtime' has no attribute {name!r}")
    return getattr(importlib.import_module(f"pi_runtime.{_MODULES[name]}"), name)
