"""One frame's depth."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from pi_runtime.capture.frames import Frame, rgb_of
from pi_runtime.errors import InputError
from pi_runtime.files import written_whole
from pi_runtime.geometry.camera import Camera
from pi_runtime.geometry.obstacles import Mount, Obstacles, nearest_obstacles, point_cloud
from pi_runtime.inference.decoding import Decoder
from pi_runtime.inference.network import Output
from pi_runtime.results.files import write_ply, write_png
from pi_runtime.results.preview import previewer


@dataclass(frozen=True, eq=False, repr=False)
class Depth:
    """One frame's result. Each property is computed when first read."""

    output: Output
    decoder: Decoder

    @property
    def camera(self) -> Camera:
        """The camera of the frame, and so of `metres`."""
        return self.decoder.view.frame

    @cached_property
    def metres(self) -> np.ndarray:
        """float32 depth along the optical axis for each pixel of the frame, NaN where it is not to be trusted."""
        return self.decoder.enlarge(self.coarse_metres)

    @cached_property
    def coarse_metres(self) -> np.ndarray:
        """`metres` at the network's pixel scale: all that the network knows, in far fewer pixels."""
        return self.decoder.trusted_metres(self.output.encoded)

    @cached_property
    def relative_error(self) -> np.ndarray | None:
        """Like `metres`: the expected |error| / distance. None from a model that has no such output."""
        log_spread = self.output.log_spread
        return None if log_spread is None else self.decoder.enlarge(self.decoder.trusted_error(log_spread))

    @property
    def coarse_camera(self) -> Camera:
        return self.decoder.coarse

    def points(self) -> np.ndarray:
        """(N, 3) metres in the optical frame, one point for each finite pixel of `coarse_metres`, row by row."""
        return point_cloud(self.coarse_metres, self.decoder.rays)

    def obstacles(
        self, mount: Mount, step_deg: float = 2.0, min_height_m: float | None = None, max_height_m: float | None = None
    ) -> Obstacles:
        """The nearest obstacle by bearing, with the ground removed; see `geometry.obstacles.nearest_obstacles`."""
        return nearest_obstacles(self.points(), mount, step_deg, min_height_m, max_height_m)

    def extended(self) -> tuple[np.ndarray, np.ndarray | None]:
        """`metres` and `relative_error` with no NaN, the view's edges carried outwards. For scoring only."""
        decoder, (encoded, log_spread) = self.decoder, self.output
        error = None if log_spread is None else decoder.enlarge(decoder.extended_error(log_spread))
        return decoder.enlarge(decoder.extended_metres(encoded)), error

    def picture(self, frame: Frame | None = None) -> Image.Image:
        """The metres in colours, 640 pixels wide, above their legend and below the `frame` if that is given."""
        rgb = None if frame is None else rgb_of(frame)
        return Image.fromarray(previewer(self.decoder.description.depth_range_m[1])(self.coarse_metres, rgb))

    def save(self, path: str | os.PathLike[str], frame: Frame | None = None) -> None:
        """Write what the name's ending says: .npy metres, a 16-bit .png of them, a .ply of points, or a .jpg picture.

        The `frame` colours the points, and is shown in the picture.
        """
        path, rgb = Path(path), None if frame is None else rgb_of(frame)
        if (kind := path.suffix.lower()) not in (".npy", ".png", ".ply", ".jpg", ".jpeg"):
            raise InputError(f"{path}: depth is saved as .npy, .png, .ply or .jpg")
        with written_whole(path) as scratch:
            if kind == ".npy":
                with scratch.open("wb") as file:
                    np.save(file, self.metres)
            elif kind == ".png":
                write_png(scratch, self.metres, self.decoder.description.depth_range_m[1])
            elif kind == ".ply":
                write_ply(scratch, self.points(), np.isfinite(self.coarse_metres), rgb)
            else:
                self.picture(rgb).save(scratch, quality=95)
