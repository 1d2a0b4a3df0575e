"""Sparse labels are resized by moving their points, never by interpolation, which would invent depths at edges."""

import numpy as np

from pi_runtime.geometry.view import View

# Dense labels that shrink by this much are halved first. That leaves a quarter of the points to project, and moves
# each by under a third of the network's pixel.
_HALVED_FROM_SHRINK = 1.75


def depth_buffer(columns: np.ndarray, rows: np.ndarray, depth_m: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A (height, width) label map from points. Where several land on one pixel, the nearest wins."""
    height, width = size
    # Points outside go to a border that is then cut off, which is much quicker than filtering them.
    column = np.clip(columns + np.float32(1.5), 0, width + 1).astype(np.int32)
    row = np.clip(rows + np.float32(1.5), 0, height + 1).astype(np.int32)
    buffer = np.full((height + 2, width + 2), np.inf, np.float32)
    np.minimum.at(buffer.ravel(), row * (width + 2) + column, depth_m.astype(np.float32, copy=False))
    buffer[buffer == np.inf] = 0
    return buffer[1:-1, 1:-1]


def label_points(depth_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column, row and depth of each label."""
    indices = np.flatnonzero(depth_m > 0).astype(np.int32)
    rows = indices // depth_m.shape[1]
    return (
        (indices - rows * depth_m.shape[1]).astype(np.float32),
        rows.astype(np.float32),
        depth_m.ravel().take(indices),
    )


def _nearest_of_each_four(depth_m: np.ndarray) -> np.ndarray:
    maps = np.where(depth_m > 0, depth_m, np.float32(np.inf))
    maps = np.minimum(maps[:-1:2], maps[1::2])
    maps = np.minimum(maps[:, :-1:2], maps[:, 1::2])
    return np.where(maps < np.inf, maps, np.float32(0))


def move_labels(depth_m: np.ndarray, view: View) -> np.ndarray:
    """A frame's labels in the network's pixels."""
    shrink = min(view.frame.fx, view.frame.fy) / view.network.fx
    if shrink >= _HALVED_FROM_SHRINK and np.mean(depth_m[::8, ::8] > 0) > 0.5:
        columns, rows, depths = label_points(_nearest_of_each_four(depth_m))
        columns, rows = 2 * columns + np.float32(0.5), 2 * rows + np.float32(0.5)
    else:
        columns, rows, depths = label_points(depth_m)
    x, y = view.frame.rays(columns, rows)
    return depth_buffer(*view.project(x, y), depths * view.depth_ratio(y), (view.network.height, view.network.width))
