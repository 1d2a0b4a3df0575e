"""The one camera geometry, shared by training and the Pi.

Conventions are OpenCV's and ROS's: x right, y down, z forward, and pixel centres at whole coordinates.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from pi_runtime.errors import InputError

# No rectilinear lens is wider. A focal length given in millimetres lands far beyond it.
WIDEST_FOV_DEG = 140.0
# Enough for a 64-megapixel sensor. The metres of such a frame take 260 MB.
MAX_PIXELS = 65_000_000
MIN_SIDE = 16
DISTORTION_LENGTHS = (0, 4, 5, 8, 12, 14)
# OpenCV's default of five rounds leaves errors of several pixels in the corners of a wide lens.
_UNDISTORT_ROUNDS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.01)


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels of a `width` x `height` frame, with OpenCV's distortion (k1, k2, p1, p2, k3, ...)."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        coefficients = tuple(float(value) for value in np.ravel(self.distortion))
        if len(coefficients) not in DISTORTION_LENGTHS:
            raise InputError(f"distortion must have 4, 5, 8, 12 or 14 coefficients, not {len(coefficients)}")
        object.__setattr__(self, "distortion", coefficients if any(coefficients) else ())
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, self.width, self.height, *coefficients))):
            raise InputError(f"a camera's values must be finite: {self}")
        if min(self.fx, self.fy, self.width, self.height) <= 0:
            raise InputError(f"a camera's focal length and size must be positive: {self}")
        if not 1 / 3 < self.fx / self.fy < 3:
            raise InputError(f"fx = {self.fx:g} and fy = {self.fy:g} cannot both be pixels; is one in millimetres?")
        for side in ("width", "height"):
            object.__setattr__(self, side, round(getattr(self, side)))
        if self.fov_deg > WIDEST_FOV_DEG:
            raise InputError(
                f"a focal length of {self.fx:g} across {self.width} pixels is a {self.fov_deg:.0f} degree view, so it "
                "looks like millimetres. Give it in pixels: millimetres x frame width / sensor width in millimetres"
            )

    @classmethod
    def from_focal(cls, focal_px: float, width: int, height: int) -> Self:
        """A camera whose principal point is the frame's centre."""
        return cls(focal_px, focal_px, (width - 1) / 2, (height - 1) / 2, width, height)

    @classmethod
    def from_fov(cls, fov_deg: float, width: int, height: int) -> Self:
        """A centred camera with this horizontal field of view. In a portrait frame, that is the longer side's."""
        if not 4 <= fov_deg < WIDEST_FOV_DEG:
            raise InputError(f"a field of view is in degrees, from 4 to under {WIDEST_FOV_DEG:g}, not {fov_deg:g}")
        return cls.from_focal(max(width, height) / 2 / math.tan(math.radians(fov_deg) / 2), width, height)

    @property
    def fov_deg(self) -> float:
        """Field of view across the longer side, without distortion."""
        return math.degrees(2 * math.atan(max(self.width / self.fx, self.height / self.fy) / 2))

    @property
    def horizon(self) -> float:
        """How far down the frame the optical axis lies, as a share of its height."""
        return (self.cy + 0.5) / self.height

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float64)

    def cropped(self, left: float, top: float, width: int, height: int) -> Self:
        return replace(self, cx=self.cx - left, cy=self.cy - top, width=width, height=height)

    def resized(self, width: int, height: int) -> Self:
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(self, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy, width=width, height=height)

    def for_frame(self, width: int, height: int) -> Self:
        """This camera for a frame of the same view at another resolution. Another shape is another view."""
        if (width, height) == (self.width, self.height):
            return self
        if abs(width * self.height / (height * self.width) - 1) > 0.01:
            raise InputError(
                f"the camera describes {self.width}x{self.height} frames, but the frame is {width}x{height}. "
                "Another shape is a cropped or turned view: calibrate in the mode that you capture in"
            )
        return self.resized(width, height)

    def rays(self, columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x / z and y / z of the rays through these pixels."""
        columns, rows = np.broadcast_arrays(np.asarray(columns, np.float32), np.asarray(rows, np.float32))
        if not self.distortion or not columns.size:
            fx, fy, cx, cy = np.array([self.fx, self.fy, self.cx, self.cy], np.float32)
            return (columns - cx) / fx, (rows - cy) / fy
        pixels = np.stack([columns, rows], axis=-1).reshape(-1, 1, 2)
        rays = cv2.undistortPointsIter(pixels, self.matrix, np.array(self.distortion), None, None, _UNDISTORT_ROUNDS)
        return rays[..., 0].reshape(columns.shape), rays[..., 1].reshape(columns.shape)

    def pixel_rays(self) -> tuple[np.ndarray, np.ndarray]:
        """`rays` for every pixel, each of shape (height, width)."""
        return self.rays(np.arange(self.width)[None], np.arange(self.height)[:, None])


def ray_angles_deg(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Azimuth (right is positive) and elevation (up is positive) of the rays (x, y, 1)."""
    return np.degrees(np.arctan(x)), np.degrees(np.arctan2(-y, np.hypot(x, 1)))


def check_frame_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
    if min(width, height) < MIN_SIDE or max(width, height) > 16 * min(width, height):
        raise InputError(f"{width}x{height} is too small or too thin: each side needs {MIN_SIDE} pixels, within 16:1")
