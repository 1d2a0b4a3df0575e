"""From a network's output to metres in the frame's own pixels."""

from functools import cached_property

import cv2
import numpy as np

from pi_runtime.camera import Camera
from pi_runtime.description import Description
from pi_runtime.view import View, network_camera


class Decoder:
    """One model looking through one camera.

    Geometry is done on a `coarse` copy of the frame at the network's pixel scale. The only work at full size is a
    plain resize, which costs a fifteenth of a remap and needs no tables.
    """

    def __init__(self, description: Description, camera: Camera) -> None:
        self.description = description
        self.view = View(camera, network_camera(camera, description.reference, description.focal_range_px[0]))
        focal_px = self.view.network.fx
        self.coarse = camera.resized(
            min(camera.width, round(camera.width * focal_px / camera.fx)),
            min(camera.height, round(camera.height * focal_px / camera.fy)),
        )
        # An object that fills as many pixels through a longer lens is that much farther away.
        self._focal_ratio = np.float32(focal_px / description.reference.fx)
        self._output_maps: tuple[np.ndarray, np.ndarray] | None = None

    @cached_property
    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        """x / z and y / z for each coarse pixel."""
        return self.coarse.pixel_rays()

    @cached_property
    def in_view(self) -> np.ndarray:
        """Which coarse pixels the network sees."""
        return self.view.sees(self.coarse, *self.rays)

    @cached_property
    def trusted(self) -> np.ndarray:
        """Which coarse pixels get a depth."""
        return self.in_view & self.description.trusted.contains(*self.rays)

    def extended_metres(self, output: np.ndarray) -> np.ndarray:
        """Coarse depth for every pixel, the view's edges carried outwards. For scoring."""
        return self._metres(output, slice(None))

    def trusted_metres(self, output: np.ndarray) -> np.ndarray:
        """Coarse depth, NaN outside the view or the trusted region."""
        metres = self._one_or_nan.copy()
        if rows := self._trusted_rows:
            metres[rows] *= self._metres(output, rows)
        return metres

    def enlarge(self, coarse: np.ndarray) -> np.ndarray:
        """A coarse map at the frame's size. A pixel that touches a NaN becomes one."""
        return cv2.resize(coarse, (self.view.frame.width, self.view.frame.height), interpolation=cv2.INTER_LINEAR)

    @cached_property
    def _one_or_nan(self) -> np.ndarray:
        return np.where(self.trusted, 1, np.nan).astype(np.float32)

    @cached_property
    def _trusted_rows(self) -> slice | None:
        """Only these are worth resampling: a street model knows a third to two thirds of a frame's rows."""
        rows = np.flatnonzero(self.trusted.any(axis=1))
        return slice(rows[0], rows[-1] + 1) if rows.size else None

    def _metres(self, output: np.ndarray, rows: slice) -> np.ndarray:
        nearest_m, farthest_m = self.description.depth_range_m
        if self.description.encoding == "sigmoid":
            output = np.float32(np.log(farthest_m)) - np.logaddexp(np.float32(0), -output)
        whole, fraction = self._maps_into(output)
        log_depth = cv2.remap(output, whole[rows], fraction[rows], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        metres = np.exp(log_depth, out=log_depth)
        metres *= self._focal_ratio
        return np.clip(metres, nearest_m, farthest_m, out=metres)

    def _maps_into(self, output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._output_maps is None:
            grid = self.view.network.resized(output.shape[1], output.shape[0])
            self._output_maps = cv2.convertMaps(*View(self.coarse, grid).project(*self.rays), cv2.CV_16SC2)
        return self._output_maps
