"""From depth to points, and from points to the nearest obstacle in each direction."""

import math
from dataclasses import dataclass

import numpy as np

from pi_runtime.errors import InputError

# A ground pixel whose depth is off by some share seems off the ground by that share of the mount's height, at any
# distance. So the default clearance is a share of that height, a little above the networks' typical error.
CLEARANCE_SHARE = 0.3


@dataclass(frozen=True)
class Mount:
    """Where the camera is: its height above flat ground, and how far it tilts down."""

    height_m: float
    pitch_down_deg: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.height_m < math.inf or not abs(self.pitch_down_deg) < 90:
            raise InputError(f"a mount needs a positive height and a pitch between -90 and 90 degrees: {self}")


@dataclass(frozen=True)
class Obstacles:
    """A planar scan, like ROS's LaserScan: bearings rise to the left, and ranges are along the ground.

    A range is infinite where the camera saw only ground or things overhead, and NaN where it saw nothing.
    """

    bearings_deg: np.ndarray
    ranges_m: np.ndarray


def point_cloud(metres: np.ndarray, rays: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """(N, 3) points in the optical frame (x right, y down, z forward), one for each finite pixel, row by row."""
    known = np.isfinite(metres)
    z = metres[known]
    return np.stack([rays[0][known] * z, rays[1][known] * z, z], axis=-1)


def nearest_obstacles(
    points: np.ndarray,
    mount: Mount,
    step_deg: float = 2.0,
    min_height_m: float | None = None,
    max_height_m: float | None = None,
) -> Obstacles:
    """The nearest point at each bearing from -90 to 90 degrees that stands between two heights above the ground.

    The heights default to 0.3 of the mount's, and to 1 m above the camera.
    """
    lowest = CLEARANCE_SHARE * mount.height_m if min_height_m is None else min_height_m
    highest = mount.height_m + 1 if max_height_m is None else max_height_m
    if not step_deg > 0 or not lowest < highest:
        raise InputError(f"need step_deg > 0 and min_height_m < max_height_m, not {step_deg}, {lowest} and {highest}")
    right, y, z = points.T
    cos, sin = math.cos(math.radians(mount.pitch_down_deg)), math.sin(math.radians(mount.pitch_down_deg))
    forward, height = z * cos - y * sin, mount.height_m - (y * cos + z * sin)
    side = math.floor(90 / step_deg)
    sector = np.round(np.degrees(np.arctan2(-right, forward)) / step_deg).astype(np.intp) + side
    ahead = (sector >= 0) & (sector <= 2 * side)
    blocks = ahead & (lowest <= height) & (height <= highest)
    ranges = np.full(2 * side + 1, np.nan, np.float32)
    ranges[sector[ahead]] = np.inf
    np.minimum.at(ranges, sector[blocks], np.hypot(right[blocks], forward[blocks]))
    return Obstacles(np.arange(-side, side + 1) * step_deg, ranges)
