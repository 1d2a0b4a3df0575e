"""Depth as files that other programs read."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

_ROWS_AT_ONCE = 256


def png_units_per_metre(farthest_m: float) -> float:
    """Millimetres, as in ROS, where the model's range fits in 16 bits; else KITTI's 256; else whatever does fit."""
    return next((units for units in (1000, 256) if units * farthest_m <= 65535), 65535 / farthest_m)


def write_png(path: Path, metres: np.ndarray, farthest_m: float) -> None:
    units, scale, values = png_units_per_metre(farthest_m), PngImagePlugin.PngInfo(), np.empty(metres.shape, np.uint16)
    scale.add_text("units_per_metre", f"{units:g}")
    for top in range(0, len(metres), _ROWS_AT_ONCE):  # Whole, a large frame would be copied several times over.
        rows = slice(top, top + _ROWS_AT_ONCE)
        values[rows] = np.nan_to_num(np.clip(np.round(metres[rows] * np.float32(units)), 1, 65535), nan=0)
    Image.fromarray(values).save(path, "PNG", pnginfo=scale, compress_level=1)


def write_ply(path: Path, points: np.ndarray, known: np.ndarray, rgb: np.ndarray | None) -> None:
    """`known` marks the points' places in a map of the frame. Without the frame, they are grey."""
    vertices = np.empty(len(points), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"] = points
    vertices["colour"] = 128 if rgb is None else cv2.resize(rgb, known.shape[::-1], interpolation=cv2.INTER_AREA)[known]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment metres; x right, y down, z forward",
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        "end_header\n",
    ]
    path.write_bytes("\n".join(header).encode() + vertices.tobytes())
