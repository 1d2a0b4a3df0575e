"""The folder that `predict` fills. No file in it is ever replaced, so neither an input nor a result can be lost."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from pi_runtime.estimator import Depth
from pi_runtime.files import written_whole
from pi_runtime.preview import Previewer

INDEX_FORMAT_VERSION = 1
MEASUREMENTS = {"npy": ".npy", "png": ".depth.png", "ply": ".ply", "error": ".error.npy", "raw": ".raw.png"}
_LARGEST_KEPT_BYTES = 40e6
_PREVIEW_PICTURE, _PREVIEW_VIDEO = ".preview.jpg", ".preview.mp4"


def is_output(path: Path) -> bool:
    """Whether `predict` wrote it, so that a second pass over a folder does not take results for photographs."""
    return path.name.endswith((MEASUREMENTS["png"], MEASUREMENTS["raw"], _PREVIEW_PICTURE, _PREVIEW_VIDEO))


def png_units_per_metre(farthest_m: float) -> float:
    """Millimetres, as in ROS, where the model's range fits in 16 bits; else KITTI's 256; else whatever does fit."""
    return next((units for units in (1000, 256) if units * farthest_m <= 65535), 65535 / farthest_m)


def write_png(path: Path, depth: Depth) -> None:
    units = png_units_per_metre(depth.decoder.description.depth_range_m[1])
    scale = PngImagePlugin.PngInfo()
    scale.add_text("units_per_metre", f"{units:g}")
    values = np.empty(depth.metres.shape, np.uint16)
    for rows, metres in zip(
        *(np.array_split(each, 1 + values.size // 10**6) for each in (values, depth.metres)), strict=True
    ):
        rows[:] = np.nan_to_num(
            np.clip(np.round(metres * np.float32(units)), 1, 65535), nan=0
        )  # In strips, for memory.
    Image.fromarray(values).save(path, "PNG", pnginfo=scale, compress_level=1)


def write_ply(path: Path, depth: Depth, rgb: np.ndarray) -> None:
    known = np.isfinite(depth.coarse_metres)
    vertices = np.empty(known.sum(), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"] = depth.points()
    vertices["colour"] = cv2.resize(rgb, known.shape[::-1], interpolation=cv2.INTER_AREA)[known]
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


class OutputFolder:
    def __init__(self, folder: Path, farthest_m: float, formats: Sequence[str] | None, previews: bool) -> None:
        self._folder, self._formats = folder, formats
        self._previewer = Previewer(farthest_m) if previews else None
        self.png_units_per_metre = png_units_per_metre(farthest_m)
        self.frames_written = 0

    def lightened(self, rgb: np.ndarray) -> np.ndarray:
        """As much of a frame as the results need. A 64-megapixel photo would hold 200 MB beside its metres."""
        if rgb.size <= _LARGEST_KEPT_BYTES or "raw" in (self._formats or ()):
            return rgb
        scale = (_LARGEST_KEPT_BYTES / rgb.size) ** 0.5
        return cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    def add_picture(self, source: str, name: Path, rgb: np.ndarray, depth: Depth) -> None:
        name = self._unused(name)
        self._measure(name, rgb, depth, self._formats or ("npy", "png"), {"input": source})
        if self._previewer:
            with written_whole(self._path(Path("preview") / name, _PREVIEW_PICTURE)) as scratch:
                scratch.write_bytes(cv2.imencode(".jpg", self._previewer(rgb, depth.coarse_metres))[1].tobytes())

    @contextmanager
    def video(self, source: str, name: Path) -> Iterator[Callable[..., None]]:
        """Gives a function of (rgb, depth, time_s, **facts) that adds the next frame."""
        from pi_runtime.capture.video import video_writer  # FFmpeg's libraries take time and memory to load.

        name, numbers = self._unused(name), itertools.count()
        with video_writer(self._folder / "preview" / f"{name}{_PREVIEW_VIDEO}") as write:

            def add(rgb: np.ndarray, depth: Depth, time_s: float, **facts: float) -> None:
                number = next(numbers)
                entry = {"input": source, "frame": number, "time_s": time_s, **facts}
                self._measure(name / f"{number:06d}", rgb, depth, self._formats or ("png",), entry)
                if self._previewer:
                    write(self._previewer(rgb, depth.coarse_metres), time_s)

            yield add

    def _measure(
        self, name: Path, rgb: np.ndarray, depth: Depth, formats: Sequence[str], entry: dict[str, Any]
    ) -> None:
        for kind in formats:
            with written_whole(self._path(name, MEASUREMENTS[kind])) as scratch:
                if kind == "npy":
                    np.save(scratch, depth.metres)
                elif kind == "error":
                    np.save(scratch, np.asarray(depth.relative_error))
                elif kind == "raw":
                    Image.fromarray(rgb).save(scratch, "PNG", compress_level=1)
                elif kind == "png":
                    write_png(scratch, depth)
                else:
                    write_ply(scratch, depth, rgb)
        entry |= {
            "files": [f"{name.as_posix()}{MEASUREMENTS[kind]}" for kind in formats],
            "png_units_per_metre": self.png_units_per_metre,
            "camera": asdict(depth.camera),
        }
        with (self._folder / "index.jsonl").open("a") as index:
            print(json.dumps({"format_version": INDEX_FORMAT_VERSION, **entry}), file=index)
        self.frames_written += 1

    def _path(self, name: Path, suffix: str) -> Path:
        path = self._folder / f"{name}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _unused(self, name: Path) -> Path:
        """The name, or the first of name-2, name-3, ... under which no kind of result exists."""
        kinds = [(self._folder, suffix) for suffix in ("", *MEASUREMENTS.values())]
        kinds += [(self._folder / "preview", suffix) for suffix in (_PREVIEW_PICTURE, _PREVIEW_VIDEO)]
        names = itertools.chain([name], (Path(f"{name}-{number}") for number in itertools.count(2)))
        return next(free for free in names if not any((folder / f"{free}{end}").exists() for folder, end in kinds))
