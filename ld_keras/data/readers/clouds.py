"""Point clouds as labels: read a scan, and project what the camera can see of it."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ld_keras.data.labels import depth_buffer
from ld_keras.data.readers.files import naming
from pi_runtime import Camera

CLOUD_SUFFIXES = frozenset({".bin", ".ply", ".pcd"})
MAX_CLOUD_BYTES = 200_000_000
_BIN_WIDTHS = range(3, 13)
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

            # PCL declares faces that have no properties, which trimesh cannot read.
            content = _with_header(
                path, b"end_header", lambda text: re.sub(r"element \w+ 0\r?\n(?!property)", "", text)
            )
            ply = load_ply(content, skip_materials=True)
            return _whole(ply.get("vertices", np.empty((0, 3))), ply["metadata"]["_ply_raw"]["vertex"]["length"])
        if path.lower().endswith(".pcd"):
            from pypcd4 import PointCloud

            cloud = PointCloud.from_fileobj(_with_header(path, b"\nDATA", _with_named_padding))
            return _whole(cloud.numpy(("x", "y", "z")).reshape(-1, 3), cloud.metadata.points)
        values = np.fromfile(path, "<f4")
        _check_columns(values, self.bin_columns)
        return values.reshape(-1, self.bin_columns)[:, :3]


def _whole(points: np.ndarray, promised: int) -> np.ndarray:
    if len(points) != promised:
        raise ValueError(f"cut short: it has {len(points)} of {promised} points")
    return points


def _with_header(path: str, end: bytes, mend: Callable[[str], str]) -> Any:
    header, marker, rest = Path(path).read_bytes().partition(end)
    return io.BytesIO(mend(header.decode("latin-1")).encode("latin-1") + marker + rest)


def _with_named_padding(header: str) -> str:
    """PCL calls each gap between fields `_`, and may give one a COUNT of 0. pypcd4 takes neither."""
    rows = {words[0]: words[1:] for words in map(str.split, header.splitlines()) if words}
    if "_" in rows.get("FIELDS", ()):
        rows["FIELDS"] = [f"gap{index}" if name == "_" else name for index, name in enumerate(rows["FIELDS"])]
        used = [count != "0" for count in rows.get("COUNT", rows["FIELDS"])]
        rows |= {key: list(compress(rows[key], used)) for key in rows.keys() & {"FIELDS", "SIZE", "TYPE", "COUNT"}}
    return "\n".join(" ".join([key, *words]) for key, words in rows.items())


def _check_columns(values: np.ndarray, columns: int) -> None:
    """A .bin does not say how wide its rows are. But a scan is in order, so at the right width neighbours are close."""
    values = np.where(np.isfinite(values) & (values != 0), values, np.nan)  # Both stand for a beam with no return.
    sizes = np.abs(values.reshape(-1, columns)[:, :3])
    if np.sum((sizes > 1e7) | (sizes < 1e-20)) > 0.02 * np.isfinite(sizes).sum():
        raise ValueError(f"its rows are not {columns} float32, x, y and z first. Set bin_columns, or save it as PCD")
    starts = np.flatnonzero(np.isfinite(values[: -max(*_BIN_WIDTHS, columns)]))
    if starts.size < 450:
        return
    starts = np.random.default_rng(0).choice(starts, 6000)
    jumps = {}
    for width in sorted({*_BIN_WIDTHS, columns}):
        steps = np.abs(values[starts + width] - values[starts])
        jumps[width] = np.nanmedian(steps) if np.isfinite(steps).sum() > 100 else np.inf
    likeliest = next(width for width, jump in jumps.items() if jump <= 3 * min(jumps.values()))
    # A LiDAR that fires high and low beams by turns also has every second row closer.
    margin = 10 if likeliest % columns else 100
    if jumps[likeliest] < jumps[columns] / margin and columns % likeliest:
        raise ValueError(f"its rows look {likeliest} values wide, not {columns}: set bin_columns")
    # For points in no order: at most wrong widths, the first and the third column are the same mixture of all.
    if values.size > 3000 * columns and _x_against_z(values, columns) < 0.03:
        for width in (width for width in _BIN_WIDTHS if _x_against_z(values, width) > 0.2):
            raise ValueError(f"its rows look {width} values wide, not {columns}: set bin_columns")


def _x_against_z(values: np.ndarray, width: int) -> float:
    """How unlike the first and third columns' distributions are, from 0 to 1, in rows of this width."""
    x, z = (column[np.isfinite(column)] for column in (values[start::width][:20_000] for start in (0, 2)))
    if not x.size or not z.size:
        return 1
    levels = np.quantile(x[::10], np.linspace(0.05, 0.95, 10))
    return float(np.abs((x[:, None] <= levels).mean(axis=0) - (z[:, None] <= levels).mean(axis=0)).max())


def project(points: np.ndarray, to_camera: np.ndarray, camera: Camera) -> np.ndarray:
    """A label map from (N, 3) points in the sensor's frame, without those that something hides from the camera."""
    points = points @ to_camera[:, :3].T + to_camera[:, 3]
    points = points[(points[:, 2] > _NEAREST_M) & (points[:, 2] < 1e6)]
    columns, rows = camera.pixels(*(points[:, :2] / points[:, 2:]).T)
    lands = np.isfinite(columns)
    depth_m = depth_buffer(columns[lands], rows[lands], points[lands, 2], (camera.height, camera.width))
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
