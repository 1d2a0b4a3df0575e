"""Point clouds as labels: read a scan, and project what the camera can see of it."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ld_keras.data.files import naming
from ld_keras.data.labels import depth_buffer
from pi_runtime import Camera

CLOUD_SUFFIXES = frozenset({".bin", ".ply", ".pcd"})
MAX_CLOUD_BYTES = 200_000_000
_NEAREST_M = 0.05
_OCCLUSION_REACHES_DEG = (0.3, 0.6, 1.2, 2.4)  # Up to the beam spacing of a 16-beam LiDAR.


@dataclass(frozen=True, eq=False)
class Cloud:
    """Scans in units of `unit_m`, and the 3x4 [R|t] that takes them, in metres, to the camera's optical frame."""

    to_camera: np.ndarray
    unit_m: float = 1.0
    bin_columns: int = 4

    def header(self, path: str) -> None:
        with naming(path):
            size = Path(path).stat().st_size
            if not 0 < size <= MAX_CLOUD_BYTES:
                raise ValueError(f"a point cloud must have from 1 byte to {MAX_CLOUD_BYTES // 10**6} MB, not {size}")
            if path.lower().endswith(".bin") and size % (4 * self.bin_columns):
                raise ValueError(f"not whole rows of {self.bin_columns} float32: it is cut short, or set bin_columns")

    def read(self, path: str, camera: Camera) -> np.ndarray:
        with naming(path), np.errstate(all="ignore"):
            points = np.asarray(self._points(path), np.float64) * self.unit_m
        return project(points[np.isfinite(points).all(axis=1)], self.to_camera, camera)

    def _points(self, path: str) -> np.ndarray:
        if path.lower().endswith(".ply"):
            from trimesh.exchange.ply import load_ply

            with Path(path).open("rb") as file:
                ply = load_ply(file, skip_materials=True)
            return _whole(ply.get("vertices", np.empty((0, 3))), ply["metadata"]["_ply_raw"]["vertex"]["length"])
        if path.lower().endswith(".pcd"):
            from pypcd4 import PointCloud

            cloud = PointCloud.from_path(path)
            return _whole(cloud.numpy(("x", "y", "z")).reshape(-1, 3), cloud.metadata.points)
        values = np.fromfile(path, "<f4")
        _check_columns(values, self.bin_columns)
        return values.reshape(-1, self.bin_columns)[:, :3]


def _whole(points: np.ndarray, promised: int) -> np.ndarray:
    if len(points) != promised:
        raise ValueError(f"cut short: it has {len(points)} of {promised} points")
    return points


def _check_columns(values: np.ndarray, columns: int) -> None:
    """A .bin does not say how wide its rows are. But a scan is in order, so at the right width neighbours are close."""
    head = values[:6000]
    if head.size < 600 or not np.isfinite(head).all():
        return
    jumps = {width: np.median(np.abs(head[width:] - head[:-width])) for width in {3, 4, 5, 6, columns}}
    likeliest = min(jumps, key=jumps.__getitem__)
    if jumps[likeliest] < jumps[columns] / 10 and columns % likeliest:
        raise ValueError(f"its rows look {likeliest} values wide, not {columns}: set bin_columns")


def project(points: np.ndarray, to_camera: np.ndarray, camera: Camera) -> np.ndarray:
    """A label map from (N, 3) points in the sensor's frame, without those that something hides from the camera."""
    points = points @ to_camera[:, :3].T + to_camera[:, 3]
    points = points[(points[:, 2] > _NEAREST_M) & (points[:, 2] < 1e6)]
    rays = points[:, :2] / points[:, 2:]
    pixels = rays * (camera.fx, camera.fy) + (camera.cx, camera.cy)
    if camera.distortion and len(points):
        pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), camera.matrix, np.array(camera.distortion))[0][
            :, 0
        ]
        # A lens polynomial folds rays from far outside the view back into it. Those do not survive the way back.
        pixels = np.nan_to_num(pixels, nan=-1).clip(-1e6, 1e6)
        returns = np.abs(np.stack(camera.rays(*pixels.T), axis=1) - rays).max(axis=1) < 1 / camera.fx
        points, pixels = points[returns], pixels[returns]
    depth_m = depth_buffer(pixels[:, 0], pixels[:, 1], points[:, 2], (camera.height, camera.width))
    depth_m[_hidden(depth_m, camera.fx, float(np.linalg.norm(to_camera[:, 3])))] = 0
    return depth_m


def _hidden(depth_m: np.ndarray, focal_px: float, baseline_m: float) -> np.ndarray:
    """Points that the sensor saw past an edge, and that show through the gaps between a nearer surface's points.

    Such a point has nearer ones on two opposite sides, and so much nearer that parallax could have moved it among
    them. A slope, such as the ground, is nearer on one side only.
    """
    parallax_px = np.divide(focal_px * baseline_m, depth_m, out=np.zeros_like(depth_m), where=depth_m > 0)
    hidden = np.zeros(depth_m.shape, bool)
    for reach in {max(2, round(focal_px * np.radians(angle))) for angle in _OCCLUSION_REACHES_DEG}:
        side = reach // 4
        along_row = np.ones((2 * side + 1, reach + 1), np.uint8)
        for kernel, anchors in ((along_row, ((0, side), (reach, side))), (along_row.T, ((side, 0), (side, reach)))):
            flanking = np.minimum(*(cv2.dilate(parallax_px, kernel, anchor=anchor) for anchor in anchors))
            hidden |= flanking > np.maximum(parallax_px + reach / 2, 1.15 * parallax_px)
    return hidden
