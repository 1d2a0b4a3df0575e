"""The ways that a user can say which camera took a frame."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pi_runtime.camera import Camera
from pi_runtime.errors import InputError
from pi_runtime.files import read_text
from pi_runtime.yaml_text import read_mapping

# The camera of a frame of a given width and height.
Lens = Callable[[int, int], Camera]

# The whole sensor, from Raspberry Pi's published fields of view. A calibration is better: these have no distortion.
CAMERA_MODULES = {
    "module1": Camera.from_fov(53.5, 2592, 1944),
    "module2": Camera.from_fov(62.2, 3280, 2464),
    "module3": Camera.from_fov(66, 4608, 2592),
    "module3-wide": Camera.from_fov(102, 4608, 2592),
}


def read_calibration(path: str | os.PathLike[str], rectified: bool = False) -> Camera:
    """The camera in a ROS or OpenCV calibration file. `rectified` is for frames that ROS has undistorted already."""
    path = Path(path)
    fields = _read_xml(path) if path.suffix.lower() == ".xml" else read_mapping(path)
    try:
        return _camera({key.lower().replace("_", ""): value for key, value in fields.items()}, rectified)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_xml(path: Path) -> dict[str, Any]:
    try:
        root = ElementTree.fromstring(read_text(path).lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not XML ({error})") from None
    return {node.tag: (node.findtext("data") or node.text or "").split() for node in root}


def _camera(fields: dict[str, Any], rectified: bool) -> Camera:
    width, height = _size(fields)
    if rectified:
        fx, _, cx, _, _, fy, cy, *_ = _numbers(fields, ("projection_matrix", "P"), 12)
        distortion = []
    else:
        fx, _, cx, _, fy, cy, *last_row = _numbers(fields, ("camera_matrix", "K"), 9)
        if fx and last_row != [0, 0, 1]:
            raise InputError(f"camera_matrix must be given row by row and end with 0, 0, 1, not {last_row}")
        distortion = _numbers(fields, ("distortion_coefficients", "dist_coeffs", "dist_coeff", "D"))
        model = fields.get("distortionmodel")
        if not model and len(distortion) == 4 and any(distortion):
            raise InputError("four coefficients may be a fisheye's. If they are k1, k2, p1, p2, add a fifth of 0")
        if (model or "plumb_bob") not in ("plumb_bob", "rational_polynomial") or fields.get("fisheyemodel") in (
            1,
            ["1"],
        ):
            raise InputError("its lens model is not plumb_bob or rational_polynomial; undistort fisheye frames first")
    roi = fields.get("roi")
    if isinstance(roi, dict) and (roi.get("width"), roi.get("height")) not in ((0, 0), (width, height)):
        raise InputError("its `roi` crops the frames; give a calibration of the cropped frame")
    if fx == 0:
        raise InputError("its focal length is 0, which is how ROS marks a camera that was never calibrated")
    # A principal point this far out belongs to frames of another size than the one stated.
    if not (0.2 < cx / width < 0.8 and 0.2 < cy / height < 0.8):
        raise InputError(f"its principal point ({cx:g}, {cy:g}) does not fit its {width}x{height} frame")
    return Camera(fx, fy, cx, cy, width, height, tuple(distortion))


def _size(fields: dict[str, Any]) -> tuple[int, int]:
    if fields.keys() & {"imagesize", "cameraresolution"}:
        size = _numbers(fields, ("image_size", "camera_resolution"), 2)
    else:
        size = [_numbers(fields, (f"image_{side}", side), 1)[0] for side in ("width", "height")]
    if not all(side >= 1 and side.is_integer() for side in size):
        raise InputError(f"the frame's size must be whole pixels, not {size}")
    return int(size[0]), int(size[1])


def _numbers(fields: dict[str, Any], names: tuple[str, ...], count: int | None = None) -> list[float]:
    """The entry under the first of `names` that is there: a number, a list, a list of rows, or a matrix's `data`."""
    keys = [key for name in names if (key := name.lower().replace("_", "")) in fields]
    if not keys:
        raise InputError(f"it has no {names[0]}; is it a ROS or OpenCV camera calibration?")
    entry = fields[keys[0]]
    entry = entry.get("data") if isinstance(entry, dict) else entry
    rows: list[Any] = entry if isinstance(entry, list) else [entry]
    try:
        numbers = [float(value) for row in rows[:20] for value in (row if isinstance(row, list) else [row])]
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{names[0]} must hold numbers") from None
    if count is not None and len(numbers) != count:
        raise InputError(f"{names[0]} must hold {count} numbers, not {len(numbers)}")
    return numbers


def as_lens(camera: Camera | Lens | None) -> Lens | None:
    return camera.for_frame if isinstance(camera, Camera) else camera


def add_camera_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the camera (without one, the training camera's view is assumed)")
    one = group.add_mutually_exclusive_group()
    one.add_argument("--calibration", type=Path, metavar="FILE", help="a ROS or OpenCV calibration file")
    one.add_argument("--fov", type=float, metavar="DEGREES", help="the horizontal field of view")
    one.add_argument("--focal-px", type=float, metavar="PIXELS", help="the focal length, in the frame's pixels")
    one.add_argument("--camera-module", choices=CAMERA_MODULES, help="a Raspberry Pi camera, at its full view")
    group.add_argument("--rectified", action="store_true", help="ROS has undistorted the frames: use the file's P")


def camera_from_options(options: argparse.Namespace) -> Camera | Lens | None:
    if options.calibration:
        return read_calibration(options.calibration, options.rectified)
    if options.rectified:
        raise InputError("--rectified goes with --calibration")
    if options.fov is not None:
        Camera.from_fov(options.fov, 640, 480)  # A bad angle is refused once, not for every frame.
        return partial(Camera.from_fov, options.fov)
    if options.focal_px is not None:
        return partial(Camera.from_focal, options.focal_px)
    return CAMERA_MODULES.get(options.camera_module)
